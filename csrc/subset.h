// Uniform subsets by Floyd's algorithm (Bentley and Floyd, 1987). To choose k
// of n: for j = n - k, ..., n - 1 draw t from [0, j], and take t unless it is
// taken already, in which case take j. The cost does not depend on n.
#pragma once

#include <cstdint>
#include <span>

#include "budget.h"

namespace metapath {

struct Draw {
  uint64_t key;  // Its random stream.
  int32_t size;  // Chooses from [0, size).
  int32_t slot;  // Writes to out[slot, slot + k).
};

class SubsetDrawer {
 public:
  // Chooses k distinct numbers for each draw. Requires 0 <= k <= draw.size.
  void draw(std::span<const Draw> draws, int32_t k, int32_t* out,
            Budget& budget);

 private:
  Scratch<int32_t> table_;
};

}  // namespace metapath
