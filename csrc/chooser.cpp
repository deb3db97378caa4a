#include "chooser.h"

#include <algorithm>
#include <cmath>

#include "random.h"

namespace metapath {
namespace {

// Running sums cannot resolve a stretch with a smaller share of them than this.
constexpr double kMinResolvedShare = 1e-6;
constexpr int64_t kProposals = 16;  // The most that are made at once.

// Maps 64 random bits to (0, 1).
double random_fraction(uint64_t bits) { return ((bits >> 12) + 0.5) * 0x1p-52; }

}  // namespace

class Chooser::Row {
 public:
  Row(const Hop& hop, const Parent& parent)
      : size(parent.degree), hop_(hop), parent_(parent) {}

  bool is_weighted() const { return hop_.csr.weight; }
  double weight(int32_t offset) const { return hop_.csr.weight[parent_.row + offset]; }

  bool is_eligible(int32_t offset) const {
    const int32_t node = hop_.csr.col[parent_.row + offset];
    for (const int position : hop_.banned) {
      if (parent_.nodes[position] == node) return false;
    }
    return !std::ranges::binary_search(parent_.excluded, node, {}, &Step::to) &&
           (!is_weighted() || weight(offset) > 0);
  }

  bool can_propose() const {
    return !is_weighted() || high() - low() > kMinResolvedShare * high();
  }

  // Draws an edge, eligible or not, for each of the numbers from `first` on.
  // Rounding may make one `size`.
  void propose(uint64_t key, int64_t first, std::span<int32_t> offsets) const {
    if (!is_weighted()) {
      for (int32_t& offset : offsets)
        offset = random_below(random_at(key, first++), size);
      return;
    }
    // Binary searches side by side and without a branch, so that their cache
    // misses overlap.
    const double start = low(), length = high() - start;
    const double* sums = hop_.csr.weight_sum + parent_.row;
    double points[kProposals];
    for (size_t i = 0; i < offsets.size(); ++i) {
      points[i] = start + random_fraction(random_at(key, first + i)) * length;
      offsets[i] = 0;
    }
    for (int32_t left = size; left > 0; left /= 2) {
      const int32_t step = left - left / 2;
      for (size_t i = 0; i < offsets.size(); ++i) {
        offsets[i] += step & -int32_t{sums[offsets[i] + step - 1] <= points[i]};
      }
    }
    for (const int32_t offset : offsets) {
      __builtin_prefetch(hop_.csr.col + parent_.row + offset);
      __builtin_prefetch(hop_.csr.weight + parent_.row + offset);
    }
  }

  const int32_t size;

 private:
  // The running sums of the weights before its edges, and after them.
  double low() const {
    const bool is_first = parent_.row == hop_.csr.rowptr[parent_.nodes[hop_.depth - 1]];
    return is_first ? 0 : hop_.csr.weight_sum[parent_.row - 1];
  }
  double high() const { return hop_.csr.weight_sum[parent_.row + size - 1]; }

  const Hop& hop_;
  const Parent& parent_;
};

std::span<const int32_t> Chooser::choose(const Hop& hop, const Parent& parent) {
  const Row row(hop, parent);
  const int32_t k = hop.num_neighbors;
  chosen_.reset(parent.degree);
  if (hop.latest_first || row.size <= k) {
    take_latest(row, k);
  } else {
    // On a short row most tries would repeat an edge.
    if (row.size > int64_t{2} * k && row.can_propose()) {
      try_at_random(row, k, random_at(parent.key, 0));
    }
    if (chosen_.size() < k) draw_the_rest(row, k, random_at(parent.key, 1));
  }
  return chosen_.members();
}

void Chooser::take_latest(const Row& row, int32_t k) {
  for (int32_t i = row.size - 1; i >= 0 && chosen_.size() < k; --i) {
    if (row.is_eligible(i)) chosen_.insert(i);
  }
}

// Gives up when it has cost about as much as `draw_the_rest` will.
void Chooser::try_at_random(const Row& row, int32_t k, uint64_t key) {
  const int64_t num_tries = int64_t{2} * k + row.size / 4;
  int32_t proposals[kProposals];
  for (int64_t tried = 0; tried < num_tries && chosen_.size() < k;) {
    const std::span offsets(
        proposals, std::min({kProposals, k - chosen_.size(), num_tries - tried}));
    row.propose(key, tried, offsets);
    tried += offsets.size();
    for (const int32_t offset : offsets) {
      if (offset < row.size && row.is_eligible(offset)) chosen_.insert(offset);
    }
  }
}

// Uniform draws are a partial shuffle. Weighted ones are a race, in which each
// edge takes an exponential time with its weight as the rate (Efraimidis and
// Spirakis, 2006).
void Chooser::draw_the_rest(const Row& row, int32_t k, uint64_t key) {
  Entrant* entrants = entrants_.reset(row.size, budget_);
  int32_t size = 0;
  for (int32_t i = 0; i < row.size; ++i) {
    entrants[size].offset = i;
    size += !chosen_.contains(i) && row.is_eligible(i);
  }
  const int32_t count = std::min<int32_t>(k - chosen_.size(), size);
  if (row.is_weighted()) {
    for (int32_t i = 0; i < size; ++i) {
      const double time = -std::log(random_fraction(random_at(key, i)));
      entrants[i].score = time / row.weight(entrants[i].offset);
    }
    std::ranges::partial_sort(entrants, entrants + count, entrants + size, {},
                              &Entrant::score);
  } else {
    for (int32_t i = 0; i < count; ++i) {
      const int32_t other = i + random_below(random_at(key, i), size - i);
      std::swap(entrants[i].offset, entrants[other].offset);
    }
  }
  for (int32_t i = 0; i < count; ++i) chosen_.insert(entrants[i].offset);
}

}  // namespace metapath
