// One relation in compressed sparse rows. Each row is ordered by neighbour and
// then by edge id, so the layout does not depend on how the edges were given,
// and all edges to one neighbour form a run that binary search can find. A
// relation with times is ordered by those first.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ids.h"
#include "parallel.h"

namespace metapath {

// Cuts the rows into runs of about equally many edges, so that a few long rows
// are divided too, and calls `body(first_row, last_row)` for each.
template <typename Body>
void parallel_rows(const int64_t* rowptr, int64_t num_rows, int num_threads,
                   const Body& body) {
  constexpr int64_t kEdgesPerTask = 1 << 14;
  const auto row_from = [=](int64_t edge) {
    return std::lower_bound(rowptr, rowptr + num_rows, edge) - rowptr;
  };
  parallel_ranges(
      rowptr[num_rows], kEdgesPerTask, num_threads,
      [&](int64_t begin, int64_t end) { body(row_from(begin), row_from(end)); });
}

struct Csr {
  int64_t num_rows;
  int64_t* rowptr;   // [num_rows + 1]
  int32_t* col;      // [num_edges]
  int64_t* edge_id;  // [num_edges]: positions in the input. Null if unwanted.

  // [num_edges] each, or null.
  const int64_t* time = nullptr;
  const double* weight = nullptr;
  const double* weight_sum = nullptr;  // Up to this edge, within its row.

  int64_t num_edges() const { return rowptr[num_rows]; }
};

// Fills `out` from an edge list, whose ids it checks. Returns the largest
// degree.
int64_t build_csr(const Ids& row, const Ids& col, int64_t num_cols, const Csr& out,
                  int num_threads);

}  // namespace metapath
