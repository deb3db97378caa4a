// Two ways to ask "is t taken?", which give the same subsets.
#include "subset.h"

#include <algorithm>
#include <bit>

#include "interrupt.h"
#include "parallel.h"
#include "random.h"
#include "simd.h"

namespace metapath {
namespace {

// Scanning costs k / (2 * kLanes) vector comparisons per number; a hash table
// costs a constant, with a branch that is hard to predict.
constexpr int32_t kMaxScanned = 128;

// So many numbers of each lane are drawn and prefetched before the first is
// used. Tuned with benchmarks/samplers.
constexpr int32_t kNumbersAhead = 32;

// Not a `vector_size` type, which GCC keeps in memory where vectors are narrower.
using Lanes = int32_t[kLanes];

// Runs the kLanes draws in `which` side by side, one in each lane, without a
// branch.
[[gnu::always_inline]] inline void scan(const Draws& draws, const int32_t* which,
                                        int32_t k, Lanes* taken) {
  alignas(64) uint64_t key[kLanes];
  alignas(64) Lanes first;
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) {
    key[lane] = draws.key[which[lane]];
    first[lane] = draws.size[which[lane]];
  }
  for (int32_t i = 0; i < k; ++i) {
    alignas(64) Lanes drawn;
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      drawn[lane] = random_below(random_at(key[lane], i), first[lane] - k + i + 1);
    }
    alignas(64) Lanes clash = {};  // Negative once a number equals an earlier one.
    for (int32_t earlier = 0; earlier < i; ++earlier) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        clash[lane] |= (taken[earlier][lane] ^ drawn[lane]) - 1;
      }
    }
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      taken[i][lane] = clash[lane] < 0 ? first[lane] - k + i : drawn[lane];
    }
  }
}

// Reads the items of a block of draws some blocks after it was scanned, so that
// they arrive while the arithmetic goes on.
[[gnu::always_inline]] inline void scan_blocks(const Draws draws, int32_t k,
                                               const Items items, int32_t* out) {
  static_assert(3 * kNumbersAhead <= kMaxScanned);  // So the ring holds any lag.
  alignas(64) Lanes ring[2 * kMaxScanned];
  const int64_t size = draws.which.size(), num_blocks = ceil_div(size, kLanes);
  const int64_t lag = items.is_cached ? 0 : ceil_div(kNumbersAhead, k);
  const int64_t mask = std::bit_ceil<uint32_t>(lag + 1) - 1;
  const auto for_each_draw = [&](int64_t block, auto body) ALWAYS_INLINE {
    const Lanes* taken = ring + (block & mask) * k;
    const int32_t* which = &draws.which[block * kLanes];
    const int64_t count = std::min<int64_t>(kLanes, size - block * kLanes);
#pragma GCC unroll 2
    for (int64_t lane = 0; lane < count; ++lane) {
      const int64_t d = which[lane];
      int32_t* slots = out + draws.slot[d];
      const int32_t* row = items.data ? items.data + items.row[d] : nullptr;
      // Without this, GCC adds the offsets anew for each number.
      asm("" : "+r"(row), "+r"(slots));
      int64_t i = 0;
      for (; i + 4 <= k; i += 4) {
        for (int j = 0; j < 4; ++j) body(row, taken[i + j][lane], slots[i + j]);
      }
      if (k & 2) {
        for (int j = 0; j < 2; ++j) body(row, taken[i + j][lane], slots[i + j]);
      }
      if (k & 1) body(row, taken[k - 1][lane], slots[k - 1]);
    }
  };
  using Row = const int32_t*;
  const auto prefetch = [](Row row, uint32_t t, int32_t&)
                            ALWAYS_INLINE { __builtin_prefetch(row + t); };
  const auto read = [](Row row, uint32_t t, int32_t& slot) { slot = row[t]; };
  const auto keep = [](Row, uint32_t t, int32_t& slot) { slot = t; };

  for (int64_t b = 0; b < num_blocks + lag; ++b) {
    if (b < num_blocks) {
      const int32_t* which = &draws.which[b * kLanes];
      int32_t last[kLanes];
      if (b + 1 == num_blocks) {
        for (int lane = 0; lane < kLanes; ++lane)
          last[lane] = which[std::min<int64_t>(lane, (size - 1) % kLanes)];
        which = last;
      }
      scan(draws, which, k, ring + (b & mask) * k);
      if (lag > 0) for_each_draw(b, prefetch);
    }
    if (b >= lag && items.data) for_each_draw(b - lag, read);
    if (b >= lag && !items.data) for_each_draw(b - lag, keep);
  }
}

VECTORIZED void draw_by_scan(const Draws& draws, int32_t k, const Items& items,
                             int32_t* out) noexcept {
  switch (k) {  // Loops this short cost more than their bodies.
    case 1: return scan_blocks(draws, 1, items, out);
    case 2: return scan_blocks(draws, 2, items, out);
    case 3: return scan_blocks(draws, 3, items, out);
    default: return scan_blocks(draws, k, items, out);
  }
}

void draw_by_table(uint64_t key, int32_t size, std::span<int32_t> table,
                   std::span<int32_t> out, Pacer& pacer) {
  std::ranges::fill(table, -1);
  const int shift = 64 - std::countr_zero(table.size());
  const auto take = [&](int32_t value) {
    size_t at = (value * kGoldenStep) >> shift;
    for (; table[at] >= 0; at = (at + 1) & (table.size() - 1)) {
      if (table[at] == value) return false;
    }
    table[at] = value;
    return true;
  };
  const int32_t k = out.size();
  for (int32_t i = 0; i < k; ++i) {
    const int32_t j = size - k + i;
    int32_t t = random_below(random_at(key, i), j + 1);
    if (!take(t)) take(t = j);
    out[i] = t;
    pacer.count(1);
  }
}

}  // namespace

void SubsetDrawer::draw(const Draws& draws, int32_t k, int32_t* out, Budget& budget,
                        const Items& items) {
  if (k == 0 || draws.which.empty()) return;
  if (k <= kMaxScanned) {
    const auto draw_some = [&](int64_t begin, int64_t end) {
      Draws some = draws;
      some.which = draws.which.subspan(begin, end - begin);
      draw_by_scan(some, k, items, out);
    };
    return in_slices(draws.which.size(), draw_some, k);
  }
  Pacer pacer;
  const size_t size = std::bit_ceil(size_t{4} * k);
  for (const int32_t d : draws.which) {
    const std::span slots(out + draws.slot[d], k);
    draw_by_table(draws.key[d], draws.size[d], {table_.reset(size, budget), size},
                  slots, pacer);
    if (!items.data) continue;
    for (int32_t& t : slots) t = items.data[items.row[d] + t];
  }
}

}  // namespace metapath
