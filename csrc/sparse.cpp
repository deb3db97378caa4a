#include "sparse.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "parallel.h"
#include "simd.h"

namespace metapath {
namespace {

constexpr int64_t kValuesPerTask = 1 << 16;

int64_t rows_per_task(const DenseRows& x) {
  return ceil_div(kValuesPerTask, x.width + 1);
}

VECTORIZED int32_t count_row(const float* row, int64_t width) noexcept {
  int32_t count = 0;
#pragma omp simd reduction(+ : count)
  for (int64_t c = 0; c < width; ++c) count += row[c] != 0;
  return count;
}

// Writes exactly the entries [begin, end), even if another thread has changed
// the row since it was counted.
VECTORIZED void copy_row(const float* row, int64_t width, int64_t begin, int64_t end,
                         const SparseRows& out) noexcept {
  for (int64_t first = 0; first < width && begin < end; first += 32) {
    const uint32_t size = std::min<int64_t>(32, width - first);
    uint32_t marks = 0;
    if (size == 32) {
#pragma omp simd reduction(| : marks)
      for (uint32_t i = 0; i < 32; ++i) marks |= uint32_t{row[first + i] != 0} << i;
    } else {
      for (uint32_t i = 0; i < size; ++i) marks |= uint32_t{row[first + i] != 0} << i;
    }
    for (; marks && begin < end; marks &= marks - 1, ++begin) {
      out.col[begin] = first + std::countr_zero(marks);
      out.value[begin] = row[out.col[begin]];
    }
  }
  for (; begin < end; ++begin) out.col[begin] = out.value[begin] = 0;
}

// A thread reads all entries and serves the columns [begin, end).
VECTORIZED void serve_columns(const SparseRows& x, int64_t begin, int64_t end,
                              const DenseRows& y, float* out) noexcept {
  const int64_t width = y.width;
  std::fill(out + begin * width, out + end * width, 0);
  for (int64_t r = 0; r < x.num_rows; ++r) {
    const int64_t *first = x.col + x.ptr[r], *last = x.col + x.ptr[r + 1];
    const float* from = y.values + r * width;
    for (const int64_t* at = first; at < last; ++at) {
      if (*at < begin || *at >= end) continue;
      const float value = x.value[at - x.col];
      float* to = out + *at * width;
#pragma omp simd
      for (int64_t c = 0; c < width; ++c) to[c] += value * from[c];
    }
  }
}

}  // namespace

void count_entries(const DenseRows& x, int64_t* ptr, int num_threads) {
  ptr[0] = 0;
  parallel_ranges(x.num_rows, rows_per_task(x), num_threads,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t r = begin; r < end; ++r) {
                      ptr[r + 1] = count_row(x.values + r * x.width, x.width);
                    }
                  });
  std::partial_sum(ptr, ptr + x.num_rows + 1, ptr);
}

void copy_entries(const DenseRows& x, const SparseRows& out, int num_threads) {
  parallel_ranges(
      x.num_rows, rows_per_task(x), num_threads, [&](int64_t begin, int64_t end) {
        for (int64_t r = begin; r < end; ++r) {
          copy_row(x.values + r * x.width, x.width, out.ptr[r], out.ptr[r + 1], out);
        }
      });
}

int64_t most_entries(const SparseRows& x, int64_t num_cols, const Bags& bags) {
  int64_t total = 0;
  for (int64_t b = 0; b < bags.size; ++b) {
    int64_t own = 0;
    for (int64_t n = bags.ptr[b]; n < bags.ptr[b + 1] && own < num_cols; ++n) {
      own += x.ptr[bags.nodes[n] + 1] - x.ptr[bags.nodes[n]];
    }
    total += std::min(own, num_cols);
  }
  return total + 1;
}

void sum_bags(const SparseRows& x, int64_t num_cols, const Bags& bags,
              int64_t block_size, const SparseRows& out) {
  std::vector<float> sum(num_cols);
  std::vector<int64_t> last_bag(num_cols, -1);
  int64_t size = out.ptr[0] = 0;
  for (int64_t b = 0; b < bags.size; ++b) {
    for (int64_t n = bags.ptr[b], end = bags.ptr[b + 1]; n < end;) {
      const int64_t node = bags.nodes[n], first = n;
      while (n < end && bags.nodes[n] == node) ++n;
      const float times = n - first;
      for (int64_t e = x.ptr[node], stop = x.ptr[node + 1]; e < stop; ++e) {
        const int64_t col = out.col[size] = x.col[e];  // Stays if it is new.
        size += last_bag[col] != b;
        last_bag[col] = b;
        sum[col] += times * x.value[e];
      }
    }
    const int64_t shift = b / block_size * num_cols;
    for (int64_t e = out.ptr[b]; e < size; ++e) {
      out.value[e] = std::exchange(sum[out.col[e]], 0);
      out.col[e] += shift;
    }
    out.ptr[b + 1] = size;
  }
}

void transposed_product(const SparseRows& x, int64_t num_cols, const DenseRows& y,
                        float* out, int num_threads) {
  const int64_t share = std::max<int64_t>(1, ceil_div(num_cols, num_threads));
  parallel_ranges(num_cols, share, num_threads, [&](int64_t begin, int64_t end) {
    serve_columns(x, begin, end, y, out);
  });
}

}  // namespace metapath
