#include "hop.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "parallel.h"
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
// So small an index needs none of it.
constexpr int64_t kCachedBytes = 1 << 19;

// Calls `use(i, address(i))` for each i. It prefetches `ahead` calls early the
// `kRead` values that a call reads there, which may straddle two cache lines.
template <int kRead, typename Address, typename Use>
void visit_scattered(int64_t size, int64_t ahead, Address address, Use use) {
  const auto prefetch = [=](int64_t i) ALWAYS_INLINE {
    __builtin_prefetch(address(i));
    if (kRead > 1) __builtin_prefetch(address(i) + kRead - 1);
  };
  int64_t i = 0;
  if (ahead > 0) {
    for (int64_t j = 0; j < std::min(ahead, size); ++j) prefetch(j);
#pragma GCC unroll 2
    for (; i < size - ahead; ++i) {
      prefetch(i + ahead);
      use(i, address(i));
    }
  }
#pragma GCC unroll 4
  for (; i < size; ++i) use(i, address(i));
}

// λ, and a spare to stand in for a revisit.
int32_t slots_per_parent(const Hop& hop) {
  return hop.num_neighbors + (hop.num_neighbors > 0 && !hop.banned.empty());
}

void prefetch_edge(const Csr& csr, int64_t edge) {
  __builtin_prefetch(csr.col + edge);
  if (!csr.weight) return;
  __builtin_prefetch(csr.weight + edge);
  __builtin_prefetch(csr.weight_sum + edge);
}

bool is_cached(const Csr& csr) {
  return 8 * csr.num_rows + 4 * csr.num_edges() <= kCachedBytes;
}

bool is_uniform(const Hop& hop) { return !hop.latest_first && !hop.csr.weight; }

}  // namespace

void Expander::expand(const Hop& hop, int number, const Group& group,
                      const Frontier& from, Frontier& to, Arena* arena) {
  uint64_t* streams = streams_.reset(group.keys.size(), budget_);
  nest_streams(group.keys, hop.key, streams);
  key_slots(from.ptr, streams, key_.reset(from.size(), budget_));
  find_rows(hop, group, from);
  pacer_.count(num_slots_);
  own_slots(slot_bounds(from), slots_per_parent(hop), parent_.data());

  const bool is_conditional = !is_uniform(hop) || conditions_.exclusions.affect(number);
  if (hop.with_replacement) {
    draw_with_replacement(hop, from);
  } else if (is_uniform(hop)) {
    draw_uniformly(hop, from);
  }
  if (is_conditional) draw_conditionally(hop, number, group, from);
  append_nodes(hop, from, is_conditional || !hop.banned.empty(), to, arena);
  if (hop.csr.edge_id) append_edges(hop, from, to);
}

Items Expander::neighbors(const Hop& hop) const {
  return {hop.csr.col, hop.csr.num_edges(), row_.data(), is_cached(hop.csr)};
}

void Expander::draw_uniformly(const Hop& hop, const Frontier& from) {
  // 1. Follow edges as if all were eligible.
  const int32_t k = slots_per_parent(hop);
  if (k == 0) return;
  pacer_.count(num_slots_);
  copy_short_rows(slot_bounds(from), degree_.data(), hop.num_neighbors, neighbors(hop),
                  bounds_.data(), node_.data());
  pacer_.count(num_slots_);
  const Draws draws{choosing_, key_.data(), degree_.data(), first_.data()};
  drawer_.draw(draws, k, node_.data(), budget_, neighbors(hop));
  if (hop.csr.edge_id) {
    rank_slots(slot_bounds(from), offset_.data());
    drawer_.draw(draws, k, offset_.data(), budget_);
  }
  if (hop.banned.empty()) return;

  // 2. Strike out revisits, and bring each draw to its exact size.
  for (const int position : hop.banned) {
    pacer_.count(num_slots_);
    strike_visited(slot_bounds(from), from.nodes + position, hop.depth,
                   visited_.reset(num_slots_, budget_), node_.data());
  }
  const std::span<int32_t> failed = drop_spares(hop, draws);
  if (hop.csr.time) {  // Its rows are not in order of neighbour.
    for (const int32_t p : failed) {
      choose_for(hop, from, p, random_at(key_[p], k + 1), /*excluded=*/{});
    }
  } else if (!failed.empty()) {
    drop_spares(hop, redraw(hop, from, failed));
  }
}

void Expander::draw_with_replacement(const Hop& hop, const Frontier& from) {
  const int32_t *parent = parent_.data(), *col = hop.csr.col;
  const int64_t* row = row_.data();
  int32_t *offset = offset_.data(), *node = node_.data();
  for (size_t r = 0; r + 1 < from.ptr.size(); ++r) {
    const int32_t begin = first_[from.ptr[r]], end = first_[from.ptr[r + 1]];
    for (int32_t s = begin; s < end; ++s) {
      offset[s] = random_below(random_at(streams_[r], s - begin), degree_[parent[s]]);
    }
  }
  visit_scattered<1>(
      num_slots_, is_cached(hop.csr) ? 0 : kEdgesAhead,
      [=](int32_t s) { return col + row[parent[s]] + offset[s]; },
      [=](int32_t s, const int32_t* neighbor) { node[s] = *neighbor; });
}

// On a uniform hop, redraws only the parents that an excluded link leaves.
void Expander::draw_conditionally(const Hop& hop, int number, const Group& group,
                                  const Frontier& from) {
  for (size_t r = 0; r < group.keys.size(); ++r) {
    for (int32_t p = from.ptr[r]; p < from.ptr[r + 1]; ++p) {
      const std::span<const Step> excluded = conditions_.exclusions.leaving(
          number, group.first_root + r, from.nodes[(p + int64_t{1}) * hop.depth - 1]);
      if (is_uniform(hop) && excluded.empty()) continue;
      const int32_t coming = std::min(p + kParentsAhead, from.size() - 1);
      prefetch_edge(hop.csr, row_[coming]);
      prefetch_edge(hop.csr, row_[coming] + degree_[coming] - 1);
      choose_for(hop, from, p, key_[p], excluded);
    }
  }
}

void Expander::choose_for(const Hop& hop, const Frontier& from, int32_t p, uint64_t key,
                          std::span<const Step> excluded) {
  const Parent parent{from.nodes + int64_t{p} * hop.depth, row_[p], degree_[p], key,
                      excluded};
  int32_t s = first_[p];
  for (const int32_t offset : chooser_.choose(hop, parent)) {
    offset_[s] = offset;
    node_[s++] = hop.csr.col[parent.row + offset];
  }
  std::fill(&node_[s], &node_[first_[p + 1]], -1);
  pacer_.count(degree_[p] + 1);
}

void Expander::find_rows(const Hop& hop, const Group& group, const Frontier& from) {
  const int32_t size = from.size();
  const int64_t width = hop.depth;
  const int32_t* last = from.nodes + width - 1;
  const int64_t* rowptr = hop.csr.rowptr;
  int64_t* bounds = bounds_.reset(2 * int64_t{size}, budget_);
  visit_scattered<2>(
      size, is_cached(hop.csr) ? 0 : kRowsAhead,
      [=](int64_t p) { return rowptr + last[p * width]; },
      [=](int64_t p, const int64_t* own) {
        std::memcpy(bounds + 2 * p, own, 2 * sizeof(int64_t));
      });
  if (hop.csr.time) {
    time_filter_.narrow(hop, &conditions_.time[group.first_root], from.ptr, bounds,
                        budget_);
  }

  const Quota quota{hop.num_neighbors, slots_per_parent(hop), hop.with_replacement};
  int32_t* first = first_.reset(size + 1, budget_);
  int32_t* choosing = listed_.reset(size, budget_);
  const auto [total, num_choosing] =
      allot_slots(bounds, size, quota, row_.reset(size, budget_),
                  degree_.reset(size, budget_), first, choosing);
  choosing_ = {choosing, choosing + num_choosing};
  budget_.expect(1.0 * total * sizeof(int32_t) * (width + 4));  // Slots and rows.
  if (total > kUnbounded - kLanes) {
    throw std::length_error("a root has 2^31 or more instances; lower 'num_neighbors'");
  }
  parent_.reset(total, budget_);
  offset_.reset(total, budget_);
  node_.reset(total, budget_);
  first[size] = num_slots_ = static_cast<int32_t>(total);
}

// Strikes out a random slot of each draw that met no revisit. Returns the draws
// that met several, and so are left short.
std::span<int32_t> Expander::drop_spares(const Hop& hop, const Draws& draws) {
  const int32_t k = slots_per_parent(hop);
  size_t num_failed = 0;
  for (const int32_t p : draws.which) {
    int32_t* node = node_.data() + draws.slot[p];
    int32_t num_struck = 0;
    for (int32_t i = 0; i < k; ++i) num_struck += node[i] < 0;
    node[random_below(random_at(draws.key[p], k), k)] |= -int32_t{num_struck == 0};
    draws.which[num_failed] = p;
    num_failed += num_struck > 1;
  }
  return draws.which.first(num_failed);
}

// Repeats draws among the eligible edges alone.
Draws Expander::redraw(const Hop& hop, const Frontier& from,
                       std::span<int32_t> parents) {
  const int32_t k = slots_per_parent(hop);
  const size_t num_gaps = hop.banned.size();

  // 1. Find the gaps in their rows. The nodes of an instance differ, so its
  //    gaps do not overlap. With under k edges left, draw all and some beyond.
  Gap* gaps = gaps_.reset(parents.size() * num_gaps, budget_);
  uint64_t* key = second_key_.reset(from.size(), budget_);
  int32_t* size = num_eligible_.reset(from.size(), budget_);
  for (const int64_t p : parents) {
    size[p] = degree_[p];
    const std::span row(hop.csr.col + row_[p], degree_[p]);
    for (const int position : hop.banned) {
      const auto [begin, end] = std::equal_range(row.begin(), row.end(),
                                                 from.nodes[p * hop.depth + position]);
      *gaps++ = {static_cast<int32_t>(begin - row.begin()),
                 static_cast<int32_t>(end - begin)};
      size[p] -= end - begin;
    }
    std::ranges::sort(gaps - num_gaps, gaps, {}, &Gap::begin);
    size[p] = std::max(size[p], k);
    key[p] = random_at(key_[p], k + 1);  // The first number not yet used.
  }

  // 2. Draw among the eligible edges, then step over the gaps.
  const Draws draws{parents, key, size, first_.data()};
  drawer_.draw(draws, k, offset_.data(), budget_);
  gaps = gaps_.data();
  for (const int32_t p : parents) {
    for (int32_t s = first_[p]; s < first_[p + 1]; ++s) {
      int64_t offset = offset_[s];
      for (const Gap& gap : std::span(gaps, num_gaps)) {
        offset += offset >= gap.begin ? gap.size : 0;
      }
      offset_[s] = static_cast<int32_t>(offset);
      node_[s] = offset < degree_[p] ? hop.csr.col[row_[p] + offset] : -1;
    }
    gaps += num_gaps;
  }
  return draws;
}

void Expander::append_nodes(const Hop& hop, const Frontier& from, bool may_be_struck,
                            Frontier& to, Arena* arena) const {
  const int64_t width = hop.depth, size = num_slots_ * (width + 1);
  to.nodes =
      arena ? arena->allocate<int32_t>(size, budget_) : to.storage.reset(size, budget_);
  int32_t* end = to.nodes;
  in_slices(num_slots_, [&](int64_t begin, int64_t stop) {
    end = write_rows(from.nodes, width, &parent_[begin], {&node_[begin], &node_[stop]},
                     may_be_struck, end);
  });
  to.ptr = {to.offsets.data(), from.ptr.size()};
  if (end == to.nodes + size) {
    std::ranges::transform(from.ptr, to.ptr.begin(),
                           [&](int32_t p) { return first_[p]; });
    return;
  }
  int32_t begin = 0, num_struck = 0;
  for (size_t r = 0; r < from.ptr.size(); ++r) {
    const int32_t stop = first_[from.ptr[r]];
    num_struck += count_struck(&node_[begin], stop - begin);
    to.ptr[r] = stop - num_struck;
    begin = stop;
  }
}

void Expander::append_edges(const Hop& hop, const Frontier& from, Frontier& to) const {
  const int64_t width = hop.depth - 1;
  int64_t* out = to.edges.reset(to.size() * (width + 1), budget_);
  in_slices(num_slots_, [&](int64_t begin, int64_t end) {
    for (int64_t s = begin; s < end; ++s) {
      if (node_[s] < 0) continue;
      out = std::copy_n(from.edges.data() + parent_[s] * width, width, out);
      *out++ = hop.csr.edge_id[row_[parent_[s]] + offset_[s]];
    }
  });
}

}  // namespace metapath
