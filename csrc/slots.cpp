// A loop over one parent's few slots would end on a mispredicted branch. These
// write whole vectors instead, and let the next write cover the excess.
#include "slots.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "random.h"
#include "simd.h"

namespace metapath {
namespace {

// Wide stores that overlap are slow, so a few slots get a narrow one.
constexpr int kFewLanes = 4;
constexpr int64_t kAny = INT64_MAX;  // As the most slots of an owner.
constexpr int64_t kRowsAhead = 128;  // Tuned with benchmarks/samplers.

// Calls `write(p, slot, rank)` for each run of kWidth slots of each owner.
// `most` bounds the slots of one.
template <int kWidth, typename Write>
[[gnu::always_inline]] inline void for_each_run(std::span<const int32_t> first,
                                                int64_t most, Write write) {
  const int64_t size = first.size() - 1;
  if (most <= kWidth) {
#pragma GCC unroll 4
    for (int64_t p = 0; p < size; ++p) write(p, first[p], 0);
    return;
  }
  for (int64_t p = 0; p < size; ++p) {
    const int64_t begin = first[p], end = first[p + 1];
    int64_t slot = begin;
    do {
      write(p, slot, slot - begin);
    } while ((slot += kWidth) < end);
  }
}

// Sets the i-th slot of owner p to `base(p) + step * i`.
template <int kWidth = kLanes, typename T, typename Base>
[[gnu::always_inline]] inline void fill_slots(std::span<const int32_t> first,
                                              int64_t most, T* out, T step, Base base) {
  const auto fill = [=](int64_t p, int64_t slot, T rank) ALWAYS_INLINE {
    const T value = base(p) + step * rank;
#pragma omp simd
    for (int i = 0; i < kWidth; ++i) out[slot + i] = value + step * i;
  };
  for_each_run<kWidth>(first, most, fill);
}

// Copies the items from source[p] on to the slots of owner p.
template <int kWidth, bool kPrefetch>
[[gnu::always_inline]] inline void copy_each(std::span<const int32_t> first,
                                             int32_t most, const Items items,
                                             const int64_t* source, int32_t* node) {
  const int64_t last = first.size() - 2, last_whole = items.size - kWidth;
  const auto prefetch = [=](int64_t p) ALWAYS_INLINE {
    __builtin_prefetch(items.data + source[p]);
    __builtin_prefetch(items.data + source[p] + kWidth - 1);
  };
  for (int64_t p = 0; kPrefetch && p <= std::min(kRowsAhead, last); ++p) prefetch(p);
  const auto copy = [=](int64_t p, int64_t slot, int64_t rank) ALWAYS_INLINE {
    if (kPrefetch) prefetch(std::min(p + kRowsAhead, last));
    const int64_t from = source[p] + rank;
    if (from <= last_whole) [[likely]] {
      std::memcpy(node + slot, items.data + from, kWidth * sizeof(int32_t));
    } else {
      std::copy(items.data + from, items.data + items.size, node + slot);
    }
  };
  for_each_run<kWidth>(first, most, copy);
}

// Copies whole vectors of each prefix; a constant width makes that one move.
[[gnu::always_inline]] inline int32_t* copy_rows(const int32_t* prefixes, int64_t width,
                                                 const int32_t* parent,
                                                 std::span<const int32_t> node,
                                                 bool may_be_struck, int32_t* row) {
  const int64_t num_copied = width <= 8 ? std::bit_ceil<uint64_t>(width) : width;
  const auto copy = [&](int32_t last) {
    std::memcpy(row, prefixes + *parent++ * width, num_copied * sizeof(int32_t));
    row[width] = last;
  };
  if (may_be_struck) {
#pragma GCC unroll 4
    for (const int32_t last : node) {
      copy(last);
      row += (width + 1) & ~int64_t{last >> 31};
    }
  } else {
#pragma GCC unroll 4
    for (const int32_t last : node) {
      copy(last);
      row += width + 1;
    }
  }
  return row;
}

}  // namespace

VECTORIZED void nest_streams(std::span<const uint64_t> streams, uint64_t number,
                             uint64_t* keys) noexcept {
#pragma omp simd
  for (size_t i = 0; i < streams.size(); ++i) {
    keys[i] = random_at(streams[i], number);
  }
}

VECTORIZED void key_slots(std::span<const int32_t> first, const uint64_t* streams,
                          uint64_t* keys) noexcept {
  const auto stream = [=](int32_t p) { return delayed(streams[p], first[p]); };
  if (first.back() < kFewLanes * std::ssize(first)) {
    fill_slots<kFewLanes>(first, kAny, keys, uint64_t{0}, stream);
  } else {
    fill_slots(first, kAny, keys, uint64_t{0}, stream);
  }
  const int64_t num_slots = first.back();
#pragma omp simd
  for (int64_t s = 0; s < num_slots; ++s) keys[s] = random_at(keys[s], s);
}

VECTORIZED void rank_slots(std::span<const int32_t> first, int32_t* offset) noexcept {
  fill_slots(first, kAny, offset, /*step=*/1, [](int32_t) { return 0; });
}

VECTORIZED std::pair<int64_t, int32_t> allot_slots(const int64_t* bounds, int32_t size,
                                                   Quota quota, int64_t* row,
                                                   int32_t* degree, int32_t* first,
                                                   int32_t* choosing) noexcept {
  const int32_t enough = quota.reuses ? 1 : quota.most;
  int64_t total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t p = 0; p < size; ++p) {
    row[p] = bounds[2 * p];
    degree[p] = bounds[2 * p + 1] - bounds[2 * p];
    total += first[p] = degree[p] >= enough ? quota.most : degree[p];
    choosing[p] = degree[p] > quota.bound;
  }
  uint32_t slot = 0;
  int64_t num_choosing = 0;
#pragma GCC unroll 4
  for (int64_t p = 0; p < size; ++p) {
    slot += std::exchange(first[p], slot);
    const uint32_t chooses = choosing[p];
    choosing[num_choosing] = p;
    num_choosing += chooses;
  }
  return {total, num_choosing};
}

VECTORIZED void own_slots(std::span<const int32_t> first, int32_t most,
                          int32_t* owner) noexcept {
  const auto self = [](int32_t p) { return p; };
  if (most <= kFewLanes) return fill_slots<kFewLanes>(first, most, owner, 0, self);
  fill_slots(first, most, owner, /*step=*/0, self);
}

VECTORIZED void copy_short_rows(std::span<const int32_t> first, const int32_t* degree,
                                int32_t bound, const Items& items, int64_t* work,
                                int32_t* node) noexcept {
  // Long rows all read the first line of the items, which costs no cache miss.
  const int64_t* row = items.row;
#pragma omp simd
  for (size_t p = 0; p < first.size() - 1; ++p)
    work[p] = row[p] & -int64_t{degree[p] <= bound};
  if (bound <= kFewLanes) {
    if (items.is_cached)
      return copy_each<kFewLanes, false>(first, bound, items, work, node);
    return copy_each<kFewLanes, true>(first, bound, items, work, node);
  }
  if (items.is_cached) return copy_each<kLanes, false>(first, bound, items, work, node);
  copy_each<kLanes, true>(first, bound, items, work, node);
}

VECTORIZED void strike_visited(std::span<const int32_t> first, const int32_t* visited,
                               int64_t stride, int32_t* work, int32_t* node) noexcept {
  fill_slots(first, kAny, work, /*step=*/0,
             [=](int32_t p) { return visited[p * stride]; });
  const int32_t num_slots = first.back();
#pragma omp simd
  for (int32_t s = 0; s < num_slots; ++s) {
    node[s] |= -int32_t{node[s] == work[s]};
  }
}

VECTORIZED int32_t count_struck(const int32_t* node, int32_t size) noexcept {
  int32_t count = 0;
  for (int32_t done = 0; done < size; done += kLanes) {
#pragma omp simd reduction(+ : count)
    for (int lane = 0; lane < kLanes; ++lane) {
      count += (node[done + lane] < 0) & (done + lane < size);
    }
  }
  return count;
}

VECTORIZED int32_t* write_rows(const int32_t* prefixes, int64_t width,
                               const int32_t* parent, std::span<const int32_t> node,
                               bool may_be_struck, int32_t* rows) noexcept {
  const auto copy = [&](int64_t own_width) ALWAYS_INLINE {
    return copy_rows(prefixes, own_width, parent, node, may_be_struck, rows);
  };
  switch (width) {
    case 1: return copy(1);
    case 2: return copy(2);
    case 3: return copy(3);
    case 4: return copy(4);
    case 5: return copy(5);
    case 6: return copy(6);
    default: return copy(width);
  }
}

}  // namespace metapath
