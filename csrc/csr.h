// One relation in compressed sparse rows. Each row is ordered by neighbour and
// then by edge id, so the layout does not depend on how the edges were given,
// and all edges to one neighbour form a run that binary search can find. A
// relation with times is ordered by those first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace metapath {

constexpr int64_t kRowsPerTask = 1 << 10;

// A vector of int32 or int64 with any stride, read where it lies.
struct Ids {
  const char* data;
  int64_t size;
  ptrdiff_t stride;  // In bytes.
  bool is_64_bit;

  int64_t operator[](int64_t i) const {
    return is_64_bit ? load<int64_t>(i) : load<int32_t>(i);
  }

 private:
  template <typename T>
  T load(int64_t i) const {
    T value;
    std::memcpy(&value, data + i * stride, sizeof(T));
    return value;
  }
};

struct Csr {
  int64_t num_rows;
  int64_t* rowptr;   // [num_rows + 1]
  int32_t* col;      // [num_edges]
  int64_t* edge_id;  // [num_edges]: positions in the input. Null if unwanted.

  // [num_edges] each, or null.
  const int64_t* time = nullptr;
  const double* weight = nullptr;
  const double* weight_sum = nullptr;  // Up to this edge, within its row.
};

// Throws std::out_of_range unless all ids lie in [0, bound). `what` names them.
void check_ids(const Ids& ids, int64_t bound, const char* what,
               int num_threads);

// Fills `out` from an edge list, whose ids it checks. Returns the largest
// degree.
int64_t build_csr(const Ids& row, const Ids& col, int64_t num_cols,
                  const Csr& out, int num_threads);

}  // namespace metapath
