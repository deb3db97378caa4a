#include "ids.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "parallel.h"
#include "simd.h"

namespace metapath {
namespace {

constexpr int64_t kIdsPerTask = 1 << 16;

// Returns the largest as an unsigned number, which is huge if any is negative.
VECTORIZED uint64_t copy_ids(const Ids ids, int64_t* out) noexcept {
  if (ids.is_64_bit && ids.stride == sizeof(int64_t)) {
    std::copy_n(ids.data, ids.size * ids.stride, reinterpret_cast<char*>(out));
  } else {
    for (int64_t i = 0; i < ids.size; ++i) out[i] = ids[i];
  }
  uint64_t largest = 0;
  for (int64_t i = 0; i < ids.size; ++i) largest = std::max<uint64_t>(largest, out[i]);
  return largest;
}

}  // namespace

void check_ids(const Ids& ids, int64_t bound, const char* what, int num_threads) {
  parallel_ranges(ids.size, kIdsPerTask, num_threads, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (ids[i] >= 0 && ids[i] < bound) continue;
      throw std::out_of_range(std::string(what) + " " + std::to_string(ids[i]) +
                              " at position " + std::to_string(i) +
                              " is outside the range [0, " + std::to_string(bound) +
                              ")");
    }
  });
}

void copy_checked(const Ids& ids, int64_t bound, const char* what, int64_t* out) {
  if (copy_ids(ids, out) < static_cast<uint64_t>(bound)) return;
  check_ids({reinterpret_cast<char*>(out), ids.size, sizeof(int64_t), true}, bound,
            what, /*num_threads=*/1);
}

}  // namespace metapath
