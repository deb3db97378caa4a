// Writes a sample as the int64 arrays that torch indexes with. Every byte of
// the output is written exactly once.
#pragma once

#include <cstdint>
#include <vector>

#include "buffer.h"
#include "plan.h"
#include "request.h"

namespace metapath {

// Both arrays are [num_roots, K, columns] if padded, with -1 in unused slots,
// and [rows, columns] if packed.
struct Output {
  int64_t num_rows;  // Counting unused slots.
  Buffer nodes;      // One column for each node type in the spec.
  Buffer edges;      // One column fewer, if edge ids are wanted.
};

// Returns one output for each metapath.
std::vector<Output> lay_out(const OutputSpec& spec, const Sample& sample,
                            Layout layout);

}  // namespace metapath
