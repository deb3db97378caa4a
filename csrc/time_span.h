// Narrows the rows of a timed relation to the edges that a root may see.
//
// One binary search waits for a cache miss at each step. So all searches take a
// step in turn, and each prefetches its next.
#pragma once

#include <cstdint>
#include <span>

#include "budget.h"
#include "plan.h"

namespace metapath {

// Owns the work array of one thread.
class TimeFilter {
 public:
  // Root r has the time `time[r]`, and the parents from ptr[r] up to ptr[r +
  // 1]. `bounds` holds where the row of each parent begins and ends.
  void narrow(const Hop& hop, const int64_t* time, std::span<const int32_t> ptr,
              int64_t* bounds, Budget& budget);

 private:
  // Moves `*at` past the edges up to `time`, among the next `size`.
  struct Search {
    int64_t* at;
    int64_t size;
    int64_t time;
  };

  static void run(const int64_t* times, std::span<Search> searches);

  Scratch<Search> searches_;
};

}  // namespace metapath
