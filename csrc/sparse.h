// Products with features that are mostly zeros, such as bags of words. torch's
// embedding_bag serves the forward pass, but its backward pass sorts.
#pragma once

#include <cstdint>

namespace metapath {

struct DenseRows {
  int64_t num_rows, width;
  const float* values;
};

struct SparseRows {
  int64_t num_rows;
  int64_t* ptr;  // [num_rows + 1]
  int64_t* col;
  float* value;
};

// Fills `ptr` for the values that are not zero.
void count_entries(const DenseRows& x, int64_t* ptr, int num_threads);

// Then fills the rest.
void copy_entries(const DenseRows& x, const SparseRows& out, int num_threads);

// Bag b holds the rows nodes[ptr[b]:ptr[b + 1]] of a matrix.
struct Bags {
  int64_t size;
  const int64_t* ptr;
  const int64_t* nodes;
};

// Returns how many entries `sum_bags` can write at most.
int64_t most_entries(const SparseRows& x, int64_t num_cols, const Bags& bags);

// Writes a row for each bag, the sum of its rows in `x`. Each `block_size` bags
// get `num_cols` columns of their own, so the result is block diagonal.
void sum_bags(const SparseRows& x, int64_t num_cols, const Bags& bags,
              int64_t block_size, const SparseRows& out);

// Sets `out`, of `num_cols` rows, to the transpose of `x` times `y`.
void transposed_product(const SparseRows& x, int64_t num_cols, const DenseRows& y,
                        float* out, int num_threads);

}  // namespace metapath
