// Uniform subsets by Floyd's algorithm (Bentley and Floyd, 1987). To choose k
// of n: for j = n - k, ..., n - 1 draw t from [0, j], and take t unless it is
// taken already, in which case take j. The cost does not depend on n.
#pragma once

#include <cstdint>
#include <span>

#include "budget.h"

namespace metapath {

// Draw d chooses from [0, size[d]) by the stream key[d], and writes to the
// places from slot[d] on.
struct Draws {
  std::span<int32_t> which;  // The values of d.
  const uint64_t* key;
  const int32_t* size;
  const int32_t* slot;
};

// What draws choose from: number t of draw d stands for data[row[d] + t].
struct Items {
  const int32_t* data = nullptr;
  int64_t size = 0;
  const int64_t* row = nullptr;
  bool is_cached = true;  // Otherwise they are worth prefetching.
};

class SubsetDrawer {
 public:
  // Writes k distinct numbers for each draw, or the items that they stand for.
  // Requires 0 <= k <= size[d].
  void draw(const Draws& draws, int32_t k, int32_t* out, Budget& budget,
            const Items& items = {});

 private:
  Scratch<int32_t> table_;
};

}  // namespace metapath
