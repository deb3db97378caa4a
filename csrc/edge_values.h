// Readies the times and weights of an indexed relation for drawing.
#pragma once

#include <cstdint>

#include "csr.h"

namespace metapath {

// Reorders each row by `time`, which moves with it. Equal times keep their
// order. Requires edge ids.
void order_by_time(const Csr& csr, int64_t* time, int num_threads);

// Writes the running sums of `weight`, starting afresh in each row.
void sum_within_rows(const int64_t* rowptr, int64_t num_rows, const double* weight,
                     double* sum, int num_threads);

}  // namespace metapath
