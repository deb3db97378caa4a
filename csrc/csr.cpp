// Groups the edges by row with a stable sort, then orders each row. Either step
// is skipped where the input is in order already.
#include "csr.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "parallel.h"
#include "row_sorter.h"

namespace metapath {
namespace {

constexpr int64_t kEdgesPerTask = 1 << 16;
// Few enough buckets that the cache holds the end of each while they fill.
constexpr int kBucketBits = 9;

struct Edge {
  int32_t row;
  int32_t col;
  int64_t id;
};

bool is_sorted(const Ids& ids, int num_threads) {
  std::atomic<bool> sorted = true;
  parallel_ranges(
      ids.size, kEdgesPerTask, num_threads, [&](int64_t begin, int64_t end) {
        for (int64_t e = std::max<int64_t>(begin, 1); e < end && sorted; ++e) {
          if (ids[e] < ids[e - 1]) sorted = false;
        }
      });
  return sorted;
}

void copy_grouped(const Ids& row, const Ids& col, const Csr& out, int num_threads) {
  parallel_ranges(row.size, kEdgesPerTask, num_threads,
                  [&](int64_t begin, int64_t end) {
                    int64_t started = begin == 0 ? -1 : row[begin - 1];
                    for (int64_t e = begin; e < end; ++e) {
                      while (started < row[e]) out.rowptr[++started] = e;
                      out.col[e] = static_cast<int32_t>(col[e]);
                      if (out.edge_id) out.edge_id[e] = e;
                    }
                  });
  const int64_t next = row.size == 0 ? 0 : row[row.size - 1] + 1;
  std::fill(out.rowptr + next, out.rowptr + out.num_rows + 1, row.size);
}

// Two counting sorts, so that neither scatters across all of memory: first into
// buckets of neighbouring rows, then within each bucket.
void group_by_row(const Ids& row, const Ids& col, const Csr& out, int num_threads) {
  const int row_bits = std::bit_width(static_cast<uint64_t>(out.num_rows));
  const int shift = std::max(0, row_bits - kBucketBits);
  const int64_t num_buckets = ceil_div(out.num_rows, int64_t{1} << shift);
  const int64_t grain = std::max(kEdgesPerTask, row.size / (4 * num_threads));

  // 1. Give each run of the input its own stretch of each bucket.
  std::vector<std::vector<int64_t>> cursors(ceil_div(row.size, grain));
  parallel_ranges(row.size, grain, num_threads, [&](int64_t begin, int64_t end) {
    auto& counts = cursors[begin / grain];
    counts.resize(num_buckets);
    for (int64_t e = begin; e < end; ++e) ++counts[row[e] >> shift];
  });
  std::vector<int64_t> bucket_ptr(num_buckets + 1);
  for (int64_t bucket = 0, next = 0; bucket < num_buckets; ++bucket) {
    for (auto& cursor : cursors) next += std::exchange(cursor[bucket], next);
    bucket_ptr[bucket + 1] = next;
  }

  // 2. Move the edges there.
  const auto edges = std::make_unique_for_overwrite<Edge[]>(row.size);
  parallel_ranges(row.size, grain, num_threads, [&](int64_t begin, int64_t end) {
    auto& cursor = cursors[begin / grain];
    for (int64_t e = begin; e < end; ++e) {
      const int32_t r = static_cast<int32_t>(row[e]);
      edges[cursor[r >> shift]++] = {r, static_cast<int32_t>(col[e]), e};
    }
  });

  // 3. Sort each bucket. Filling rows from their ends turns the ends into the
  //    starts that `rowptr` must hold.
  parallel_ranges(out.num_rows, int64_t{1} << shift, num_threads,
                  [&](int64_t first_row, int64_t last_row) {
                    const int64_t begin = bucket_ptr[first_row >> shift];
                    const int64_t end = bucket_ptr[(first_row >> shift) + 1];
                    std::fill(out.rowptr + first_row, out.rowptr + last_row, 0);
                    for (int64_t e = begin; e < end; ++e) ++out.rowptr[edges[e].row];
                    out.rowptr[first_row] += begin;
                    std::partial_sum(out.rowptr + first_row, out.rowptr + last_row,
                                     out.rowptr + first_row);
                    for (int64_t e = end - 1; e >= begin; --e) {
                      const int64_t at = --out.rowptr[edges[e].row];
                      out.col[at] = edges[e].col;
                      if (out.edge_id) out.edge_id[at] = edges[e].id;
                    }
                  });
  out.rowptr[out.num_rows] = row.size;
}

void sort_rows(const Csr& out, int64_t num_cols, int num_threads) {
  const auto sort_range = [&](int64_t first, int64_t last) {
    RowSorter sorter(num_cols);
    for (int64_t r = first; r < last; ++r) {
      const int64_t begin = out.rowptr[r], end = out.rowptr[r + 1];
      sorter.sort({out.col + begin, out.col + end},
                  out.edge_id ? out.edge_id + begin : nullptr);
    }
  };
  parallel_rows(out.rowptr, out.num_rows, num_threads, sort_range);
}

}  // namespace

int64_t build_csr(const Ids& row, const Ids& col, int64_t num_cols, const Csr& out,
                  int num_threads) {
  check_ids(row, out.num_rows, "node", num_threads);
  check_ids(col, num_cols, "node", num_threads);
  if (is_sorted(row, num_threads)) {
    copy_grouped(row, col, out, num_threads);
  } else {
    group_by_row(row, col, out, num_threads);
  }

  int64_t max_degree = 0;
  for (int64_t r = 0; r < out.num_rows; ++r) {
    max_degree = std::max(max_degree, out.rowptr[r + 1] - out.rowptr[r]);
  }
  // The caller refuses a longer row.
  if (max_degree <= INT32_MAX) sort_rows(out, num_cols, num_threads);
  return max_degree;
}

}  // namespace metapath
