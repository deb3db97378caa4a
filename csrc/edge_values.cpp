#include "edge_values.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

namespace metapath {

void order_by_time(const Csr& csr, int64_t* time, int num_threads) {
  const auto order_rows = [&](int64_t first, int64_t last) {
    std::vector<std::tuple<int64_t, int32_t, int64_t>> edges;
    for (int64_t r = first; r < last; ++r) {
      const int64_t begin = csr.rowptr[r], end = csr.rowptr[r + 1];
      if (std::is_sorted(time + begin, time + end)) continue;
      edges.clear();
      for (int64_t e = begin; e < end; ++e) {
        edges.emplace_back(time[e], csr.col[e], csr.edge_id[e]);
      }
      std::ranges::sort(edges);
      for (int64_t e = begin; e < end; ++e) {
        std::tie(time[e], csr.col[e], csr.edge_id[e]) = edges[e - begin];
      }
    }
  };
  parallel_rows(csr.rowptr, csr.num_rows, num_threads, order_rows);
}

void sum_within_rows(const int64_t* rowptr, int64_t num_rows, const double* weight,
                     double* sum, int num_threads) {
  const auto sum_rows = [&](int64_t first, int64_t last) {
    for (int64_t r = first; r < last; ++r) {
      std::partial_sum(weight + rowptr[r], weight + rowptr[r + 1], sum + rowptr[r]);
    }
  };
  parallel_rows(rowptr, num_rows, num_threads, sum_rows);
}

}  // namespace metapath
