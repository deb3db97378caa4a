#include "hop.h"

#include <algorithm>
#include <stdexcept>

#include "random.h"
#include "simd.h"
#include "slots.h"

namespace metapath {
namespace {

// How far loads run ahead of their use: enough to keep about a hundred cache
// misses in flight. Tuned with benchmarks/samplers.
constexpr int32_t kRowsAhead = 128;
constexpr int32_t kEdgesAhead = 512;
constexpr int32_t kParentsAhead = 8;  // For the slower, conditional draws.
constexpr int64_t kCachedBytes = 1
                                 << 19;  // So small an index needs none of it.

// Calls `use(i, address(i))` for each i, and prefetches `ahead` items early.
template <typename Address, typename Use>
void visit_scattered(int32_t size, int32_t ahead, Address address, Use use) {
  if (ahead == 0) {
    for (int32_t i = 0; i < size; ++i) use(i, address(i));
    return;
  }
  ahead = std::min(ahead, size);
  for (int32_t i = 0; i < ahead; ++i) __builtin_prefetch(address(i));
  for (int32_t i = 0; i < size - ahead; ++i) {
    __builtin_prefetch(address(i + ahead));
    use(i, address(i));
  }
  for (int32_t i = size - ahead; i < size; ++i) use(i, address(i));
}

// λ, and a spare to stand in for a revisit.
int32_t slots_per_parent(const Hop& hop) {
  return hop.num_neighbors + (hop.num_neighbors > 0 && !hop.banned.empty());
}

void prefetch_row(const Csr& csr, int64_t row) {
  __builtin_prefetch(csr.col + row);
  if (csr.time) __builtin_prefetch(csr.time + row);
  if (csr.weight) __builtin_prefetch(csr.weight + row);
}

bool is_cached(const Csr& csr) {
  return 8 * csr.num_rows + 4 * csr.rowptr[csr.num_rows] <= kCachedBytes;
}

bool is_plain(const Hop& hop) { return !hop.csr.time && !hop.csr.weight; }

}  // namespace

void Expander::expand(const Hop& hop, int number, const Group& group,
                      const Frontier& from, Frontier& to, Arena* arena) {
  find_rows(hop, from);
  take_leading_edges(slot_bounds(from), parent_.data(), offset_.data());
  if (is_plain(hop)) draw_plainly(hop, group, from);
  if (!is_plain(hop) || conditions_.exclusions.affect(number)) {
    draw_conditionally(hop, number, group, from);
  }
  append_nodes(hop, from, to, arena);
  if (hop.csr.edge_id) append_edges(hop, from, to);
}

void Expander::draw_plainly(const Hop& hop, const Group& group,
                            const Frontier& from) {
  // 1. Choose edges as if all were eligible, and follow them.
  std::span<Draw> draws;
  if (hop.with_replacement) {
    choose_with_replacement(hop, group, from);
  } else {
    draws = choose_edges(hop, group, from);
  }
  const int32_t num_slots = num_slots_;
  const int32_t* parent = parent_.data();
  int32_t* node = node_.data();
  const int32_t *col = hop.csr.col, *offset = offset_.data();
  const int64_t* row = row_.data();
  visit_scattered(
      num_slots, is_cached(hop.csr) ? 0 : kEdgesAhead,
      [=](int32_t s) { return col + row[parent[s]] + offset[s]; },
      [=](int32_t s, const int32_t* neighbor) { node[s] = *neighbor; });

  // 2. Strike out revisits, and bring each draw to its exact size.
  for (const int position : hop.banned) {
    strike_visited(slot_bounds(from), from.nodes + position, hop.depth,
                   visited_.reset(num_slots, budget_), node);
  }
  if (!hop.banned.empty()) {
    const std::span<Draw> failed = drop_spares(hop, draws);
    redraw(hop, from, failed);
    drop_spares(hop, failed);
  }
}

// On a plain hop, redraws only the parents that an excluded link leaves.
void Expander::draw_conditionally(const Hop& hop, int number,
                                  const Group& group, const Frontier& from) {
  const Csr& csr = hop.csr;
  for (size_t r = 0; r < group.keys.size(); ++r) {
    const int64_t root = group.first_root + r;
    const uint64_t key = random_at(group.keys[r], hop.key);
    const int64_t time = csr.time ? conditions_.time[root] : 0;
    for (int32_t p = from.ptr[r]; p < from.ptr[r + 1]; ++p) {
      const int32_t* nodes = &from.nodes[int64_t{p} * hop.depth];
      const std::span<const Step> excluded =
          conditions_.exclusions.leaving(number, root, nodes[hop.depth - 1]);
      if (is_plain(hop) && excluded.empty()) continue;
      prefetch_row(csr, row_[std::min(p + kParentsAhead, from.size() - 1)]);

      const Parent parent{nodes,      row_[p],
                          degree_[p], random_at(key, p - from.ptr[r]),
                          time,       excluded};
      int32_t s = first_[p];
      for (const int32_t offset : chooser_.choose(hop, parent)) {
        offset_[s] = offset;
        node_[s++] = csr.col[parent.row + offset];
      }
      std::fill(&node_[s], &node_[first_[p + 1]], -1);
    }
  }
}

void Expander::find_rows(const Hop& hop, const Frontier& from) {
  const int32_t size = from.size(), limit = slots_per_parent(hop);
  const int32_t least_for_all = hop.with_replacement ? 1 : limit;
  const int64_t width = hop.depth;
  const int32_t* last = from.nodes + width - 1;
  const int64_t* rowptr = hop.csr.rowptr;
  int64_t* row = row_.reset(size, budget_);
  int32_t* degree = degree_.reset(size, budget_);
  int32_t* first = first_.reset(size + 1, budget_);

  int64_t total = 0;
  visit_scattered(
      size, is_cached(hop.csr) ? 0 : kRowsAhead,
      [=](int32_t p) { return rowptr + last[p * width]; },
      [&](int32_t p, const int64_t* bounds) {
        const int64_t begin = bounds[0];
        const int32_t own = static_cast<int32_t>(bounds[1] - begin);
        row[p] = begin;
        degree[p] = own;
        first[p] = static_cast<int32_t>(total);
        total += own >= least_for_all ? limit : own;
      });
  // Reserved first, so that the budget gets to refuse an absurd total.
  parent_.reset(total, budget_);
  offset_.reset(total, budget_);
  node_.reset(total, budget_);
  if (total > kUnbounded - kLanes) {
    throw std::length_error(
        "a root has 2^31 or more instances; lower 'num_neighbors'");
  }
  first[size] = num_slots_ = static_cast<int32_t>(total);
}

// Returns the draws of those parents that had to choose.
std::span<Draw> Expander::choose_edges(const Hop& hop, const Group& group,
                                       const Frontier& from) {
  const int32_t limit = slots_per_parent(hop);
  if (limit == 0) return {};

  Draw* draws = draws_.reset(from.size(), budget_);
  size_t num_draws = 0;
  for (size_t r = 0; r < group.keys.size(); ++r) {
    const uint64_t key = random_at(group.keys[r], hop.key);
    const int32_t begin = from.ptr[r], end = from.ptr[r + 1];
    for (int32_t p = begin; p < end; ++p) {
      draws[num_draws] = {random_at(key, p - begin), degree_[p], first_[p]};
      num_draws += degree_[p] > hop.num_neighbors;
    }
  }
  drawer_.draw({draws, num_draws}, limit, offset_.data(), budget_);
  return {draws, num_draws};
}

void Expander::choose_with_replacement(const Hop& hop, const Group& group,
                                       const Frontier& from) {
  for (size_t r = 0; r < group.keys.size(); ++r) {
    const uint64_t key = random_at(group.keys[r], hop.key);
    const int32_t begin = first_[from.ptr[r]], end = first_[from.ptr[r + 1]];
    for (int32_t s = begin; s < end; ++s) {
      offset_[s] = random_below(random_at(key, s - begin), degree_[parent_[s]]);
    }
  }
}

// Strikes out a random slot of each draw that met no revisit. Returns the draws
// that met several, and so are left short.
std::span<Draw> Expander::drop_spares(const Hop& hop, std::span<Draw> draws) {
  const int32_t k = slots_per_parent(hop);
  size_t num_failed = 0;
  for (const Draw draw : draws) {
    int32_t* node = node_.data() + draw.slot;
    int32_t num_struck = 0;
    for (int32_t i = 0; i < k; ++i) num_struck += node[i] < 0;
    node[random_below(random_at(draw.key, k), k)] |= -int32_t{num_struck == 0};
    draws[num_failed] = draw;
    num_failed += num_struck > 1;
  }
  return draws.first(num_failed);
}

// Repeats draws among the eligible edges alone.
void Expander::redraw(const Hop& hop, const Frontier& from,
                      std::span<Draw> draws) {
  const int32_t k = slots_per_parent(hop);
  const size_t num_gaps = hop.banned.size();

  // 1. Find the gaps in their rows. The nodes of an instance differ, so its
  //    gaps do not overlap. With under k edges left, draw all and some beyond.
  Gap* gaps = gaps_.reset(draws.size() * num_gaps, budget_);
  for (Draw& draw : draws) {
    const int64_t p = parent_[draw.slot];
    const std::span row(hop.csr.col + row_[p], degree_[p]);
    for (const int position : hop.banned) {
      const auto run =
          std::ranges::equal_range(row, from.nodes[p * hop.depth + position]);
      *gaps++ = {static_cast<int32_t>(run.begin() - row.begin()),
                 static_cast<int32_t>(run.size())};
      draw.size -= run.size();
    }
    std::ranges::sort(gaps - num_gaps, gaps, {}, &Gap::begin);
    draw.size = std::max(draw.size, k);
    draw.key = random_at(draw.key, k + 1);  // The first number not yet used.
  }

  // 2. Draw among the eligible edges, then step over the gaps.
  drawer_.draw(draws, k, offset_.data(), budget_);
  gaps = gaps_.data();
  for (const Draw& draw : draws) {
    const int32_t p = parent_[draw.slot];
    for (int32_t s = draw.slot; s < draw.slot + k; ++s) {
      int64_t offset = offset_[s];
      for (const Gap& gap : std::span(gaps, num_gaps)) {
        offset += offset >= gap.begin ? gap.size : 0;
      }
      offset_[s] = static_cast<int32_t>(offset);
      node_[s] = offset < degree_[p] ? hop.csr.col[row_[p] + offset] : -1;
    }
    gaps += num_gaps;
  }
}

void Expander::append_nodes(const Hop& hop, const Frontier& from, Frontier& to,
                            Arena* arena) const {
  const int64_t width = hop.depth, size = num_slots_ * (width + 1);
  int32_t* const rows = to.nodes =
      arena ? arena->allocate<int32_t>(size + kLanes, budget_)
            : to.storage.reset(size, budget_);
  const std::span nodes(node_.data(), num_slots_);
  const int32_t* end =
      write_rows(from.nodes, width, parent_.data(), nodes, rows);
  const bool is_whole = end == rows + size;
  to.ptr.resize(from.ptr.size());
  int32_t begin = 0, num_struck = 0;
  for (size_t r = 0; r < from.ptr.size(); ++r) {
    const int32_t stop = first_[from.ptr[r]];
    if (!is_whole) num_struck += count_struck(&node_[begin], stop - begin);
    to.ptr[r] = stop - num_struck;
    begin = stop;
  }
}

void Expander::append_edges(const Hop& hop, const Frontier& from,
                            Frontier& to) const {
  const int64_t width = hop.depth - 1;
  int64_t* out = to.edges.reset(to.size() * (width + 1), budget_);
  for (int32_t s = 0; s < num_slots_; ++s) {
    if (node_[s] < 0) continue;
    out = std::copy_n(from.edges.data() + parent_[s] * width, width, out);
    *out++ = hop.csr.edge_id[row_[parent_[s]] + offset_[s]];
  }
}

}  // namespace metapath
