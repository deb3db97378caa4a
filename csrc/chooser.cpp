#include "chooser.h"

#include <algorithm>
#include <cmath>

#include "random.h"

namespace metapath {
namespace {

// Running sums cannot resolve a stretch with a smaller share of them than this.
constexpr double kMinResolvedShare = 1e-6;

// Maps 64 random bits to (0, 1).
double random_fraction(uint64_t bits) { return ((bits >> 12) + 0.5) * 0x1p-52; }

}  // namespace

// The edges at offsets [begin, end) of a parent's row are in its time span.
class Chooser::Row {
 public:
  Row(const Hop& hop, const Parent& parent)
      : end(parent.degree), hop_(hop), parent_(parent) {
    if (!hop.csr.time) return;
    const int64_t* time = hop.csr.time + parent.row;
    end = std::upper_bound(time, time + end, parent.time) - time;
    if (int64_t earliest;
        hop.window >= 0 &&
        !__builtin_sub_overflow(parent.time, hop.window, &earliest)) {
      begin = std::lower_bound(time, time + end, earliest) - time;
    }
  }

  bool is_weighted() const { return hop_.csr.weight; }
  double weight(int32_t offset) const {
    return hop_.csr.weight[parent_.row + offset];
  }

  bool is_eligible(int32_t offset) const {
    const int32_t node = hop_.csr.col[parent_.row + offset];
    for (const int position : hop_.banned) {
      if (parent_.nodes[position] == node) return false;
    }
    return !std::ranges::binary_search(parent_.excluded, node, {}, &Step::to) &&
           (!is_weighted() || weight(offset) > 0);
  }

  bool can_propose() const {
    return !is_weighted() || weight_before(end) - weight_before(begin) >
                                 kMinResolvedShare * weight_before(end);
  }

  // Draws one edge, eligible or not. Rounding may make it `end`.
  int32_t propose(uint64_t bits) const {
    if (!is_weighted()) return begin + random_below(bits, end - begin);
    const double* sums = hop_.csr.weight_sum + parent_.row;
    const double low = weight_before(begin), high = weight_before(end);
    const double point = low + random_fraction(bits) * (high - low);
    return std::upper_bound(sums + begin, sums + end, point) - sums;
  }

  int32_t begin = 0, end;

 private:
  double weight_before(int32_t offset) const {
    return offset == 0 ? 0 : hop_.csr.weight_sum[parent_.row + offset - 1];
  }

  const Hop& hop_;
  const Parent& parent_;
};

std::span<const int32_t> Chooser::choose(const Hop& hop, const Parent& parent) {
  const Row row(hop, parent);
  const int32_t k = hop.num_neighbors;
  chosen_.reset(parent.degree);
  if (hop.latest_first || row.end - row.begin <= k) {
    take_latest(row, k);
  } else {
    // On a short row most tries would repeat an edge.
    if (row.end - row.begin > int64_t{2} * k && row.can_propose()) {
      try_at_random(row, k, random_at(parent.key, 0));
    }
    if (chosen_.size() < k) draw_the_rest(row, k, random_at(parent.key, 1));
  }
  return chosen_.members();
}

void Chooser::take_latest(const Row& row, int32_t k) {
  for (int32_t i = row.end - 1; i >= row.begin && chosen_.size() < k; --i) {
    if (row.is_eligible(i)) chosen_.insert(i);
  }
}

// Gives up when it has cost about as much as `draw_the_rest` will.
void Chooser::try_at_random(const Row& row, int32_t k, uint64_t key) {
  const int64_t num_tries = int64_t{2} * k + (row.end - row.begin) / 4;
  for (int64_t i = 0; i < num_tries && chosen_.size() < k; ++i) {
    const int32_t offset = row.propose(random_at(key, i));
    if (offset < row.end && row.is_eligible(offset)) chosen_.insert(offset);
  }
}

// Uniform draws are a partial shuffle. Weighted ones are a race, in which each
// edge takes an exponential time with its weight as the rate (Efraimidis and
// Spirakis, 2006).
void Chooser::draw_the_rest(const Row& row, int32_t k, uint64_t key) {
  Entrant* entrants = entrants_.reset(row.end - row.begin, budget_);
  int32_t size = 0;
  for (int32_t i = row.begin; i < row.end; ++i) {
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
