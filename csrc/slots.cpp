// A loop over one parent's few slots would end on a mispredicted branch. These
// write whole vectors instead, and let the next write cover the excess.
#include "slots.h"

#include <cstring>

#include "simd.h"

namespace metapath {
namespace {

// Sets the i-th slot of parent p to `base(p) + step * i`.
template <typename Base>
[[gnu::always_inline]] inline void fill_slots(std::span<const int32_t> first,
                                              int32_t* out, int32_t step,
                                              Base base) {
  for (size_t p = 0; p + 1 < first.size(); ++p) {
    const int32_t begin = first[p], end = first[p + 1], value = base(p);
    int32_t done = 0;
    do {
      int32_t* slots = out + begin + done;
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        slots[lane] = value + step * (done + lane);
      }
      done += kLanes;
    } while (begin + done < end);
  }
}

// Copies `num_copied >= width` nodes of each prefix; a constant makes that one
// move.
[[gnu::always_inline]] inline int32_t* copy_rows(
    const int32_t* prefixes, int64_t width, int64_t num_copied,
    const int32_t* parent, std::span<const int32_t> node, int32_t* row) {
  for (const int32_t last : node) {
    std::memcpy(row, prefixes + *parent++ * width,
                num_copied * sizeof(int32_t));
    row[width] = last;
    row += (width + 1) & ~int64_t{last >> 31};
  }
  return row;
}

}  // namespace

VECTORIZED void take_leading_edges(std::span<const int32_t> first,
                                   int32_t* parent, int32_t* offset) noexcept {
  fill_slots(first, parent, /*step=*/0, [](int32_t p) { return p; });
  fill_slots(first, offset, /*step=*/1, [](int32_t) { return 0; });
}

VECTORIZED void strike_visited(std::span<const int32_t> first,
                               const int32_t* visited, int64_t stride,
                               int32_t* work, int32_t* node) noexcept {
  fill_slots(first, work, /*step=*/0,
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

int32_t* write_rows(const int32_t* prefixes, int64_t width,
                    const int32_t* parent, std::span<const int32_t> node,
                    int32_t* rows) noexcept {
  if (width <= 4) return copy_rows(prefixes, width, 4, parent, node, rows);
  if (width <= 8) return copy_rows(prefixes, width, 8, parent, node, rows);
  return copy_rows(prefixes, width, width, parent, node, rows);
}

}  // namespace metapath
