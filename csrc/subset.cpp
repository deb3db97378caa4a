// Two ways to ask "is t taken?", which give the same subsets.
#include "subset.h"

#include <algorithm>
#include <bit>

#include "random.h"
#include "simd.h"

namespace metapath {
namespace {

// Scanning costs k / (2 * kLanes) vector comparisons per number; a hash table
// costs a constant, with a branch that is hard to predict.
constexpr int32_t kMaxScanned = 128;

// Runs up to kLanes draws side by side, one in each lane, without a branch.
VECTORIZED void draw_by_scan(const Draw* draws, int count, int32_t k,
                             int32_t* out) noexcept {
  alignas(64) uint64_t key[kLanes];
  alignas(64) int32_t first[kLanes];
  alignas(64) int32_t taken[kMaxScanned][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const Draw& draw = draws[std::min(lane, count - 1)];
    key[lane] = draw.key;
    first[lane] = draw.size - k;
  }
  for (int32_t i = 0; i < k; ++i) {
    int32_t* t = taken[i];
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      t[lane] = random_below(random_at(key[lane], i), first[lane] + i + 1);
    }
    alignas(64) int32_t clash[kLanes] = {};
    for (int32_t earlier = 0; earlier < i; ++earlier) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        clash[lane] |= taken[earlier][lane] == t[lane];
      }
    }
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      t[lane] = clash[lane] ? first[lane] + i : t[lane];
    }
  }
  for (int lane = 0; lane < count; ++lane) {
    int32_t* subset = out + draws[lane].slot;
    for (int32_t i = 0; i < k; ++i) subset[i] = taken[i][lane];
  }
}

void draw_by_table(const Draw& draw, int32_t k, std::span<int32_t> table,
                   int32_t* out) {
  std::ranges::fill(table, -1);
  const int shift = 64 - std::countr_zero(table.size());
  const auto take = [&](int32_t value) {
    size_t at = (value * 0x9E3779B97F4A7C15) >> shift;
    for (; table[at] >= 0; at = (at + 1) & (table.size() - 1)) {
      if (table[at] == value) return false;
    }
    table[at] = value;
    return true;
  };
  for (int32_t i = 0; i < k; ++i) {
    const int32_t j = draw.size - k + i;
    int32_t t = random_below(random_at(draw.key, i), j + 1);
    if (!take(t)) take(t = j);
    out[draw.slot + i] = t;
  }
}

}  // namespace

void SubsetDrawer::draw(std::span<const Draw> draws, int32_t k, int32_t* out,
                        Budget& budget) {
  if (k <= kMaxScanned) {
    for (size_t i = 0; i < draws.size(); i += kLanes) {
      draw_by_scan(&draws[i], std::min<size_t>(kLanes, draws.size() - i), k,
                   out);
    }
    return;
  }
  const size_t size = std::bit_ceil(size_t{4} * k);
  for (const Draw& draw : draws) {
    draw_by_table(draw, k, {table_.reset(size, budget), size}, out);
  }
}

}  // namespace metapath
