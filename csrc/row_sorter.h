// Orders one row by neighbour. Parallel edges keep their order.
//
// A comparison sort would mispredict a branch at almost every step. So a short
// row counts, in vectors, how many entries go before each, and a long one is
// sorted by radix.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace metapath {

// Owns the work arrays of one thread.
class RowSorter {
 public:
  explicit RowSorter(int64_t num_cols);

  // `edge_id` moves with `col`, unless it is null.
  void sort(std::span<int32_t> col, int64_t* edge_id);

 private:
  void rank_by_digit(std::span<const int32_t> col, int shift);
  void move_to_ranks(std::span<int32_t> col, int64_t* edge_id);

  int num_bits_;
  std::vector<uint32_t> rank_;
  std::vector<int32_t> old_col_;
  std::vector<int64_t> old_edge_id_;
};

}  // namespace metapath
