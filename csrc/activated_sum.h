// GraphMSE's hidden layer, fused: for each path and root, the sum over its
// instances of act(bias + one row of a table for each position). Nothing is
// stored for an instance, and no result depends on the thread count.
//
// Consecutive instances mostly differ in their last node alone, so the sum of
// the other rows is kept until one of them changes.
//
// pyg_metapath/nn/encoders/hidden.py has the plain definition.
#pragma once

#include <cstdint>

namespace metapath {

struct ActivatedSum {
  int64_t num_rows, channels, num_entries, num_paths, width, num_roots;
  const float* table;    // [num_rows, channels]
  const float* bias;     // [num_paths, channels]
  const int64_t* rows;   // [num_entries]
  const int64_t* start;  // [num_paths, width]: in `rows`. Trailing ones are -1.
  const int64_t* ptr;    // [num_paths, num_roots + 1]
  bool is_sigmoid;       // Or else a ReLU.
};

// Tells whether `start` and `ptr` stay within `rows`.
bool is_sound(const ActivatedSum& in);

// Fills `out`, of shape [num_paths, num_roots, channels].
void activate_and_sum(const ActivatedSum& in, float* out, int num_threads);

void activate_and_sum_backward(const ActivatedSum& in, const float* grad_out,
                               float* grad_table, float* grad_bias, int num_threads);

}  // namespace metapath
