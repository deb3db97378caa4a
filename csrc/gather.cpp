#include "gather.h"

#include <cstring>

#include "parallel.h"

namespace metapath {
namespace {

// Tuned with benchmarks/loader. The CPU fetches the rest of a long row
// itself.
constexpr int64_t kBytesPerTask = 1 << 17;
constexpr int64_t kRowsAhead = 8, kPrefetchedBytes = 512, kCacheLine = 64;

}  // namespace

void gather_rows(const uint8_t* matrix, int64_t row_bytes, std::span<const int64_t> ids,
                 uint8_t* out, int num_threads) {
  const int64_t fetched = std::min(row_bytes, kPrefetchedBytes);
  const auto copy = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const uint8_t* next = matrix + ids[std::min(i + kRowsAhead, end - 1)] * row_bytes;
      for (int64_t at = 0; at < fetched; at += kCacheLine)
        __builtin_prefetch(next + at);
      std::memcpy(out + i * row_bytes, matrix + ids[i] * row_bytes, row_bytes);
    }
  };
  parallel_ranges(ids.size(), ceil_div(kBytesPerTask, row_bytes + 1), num_threads,
                  copy);
}

}  // namespace metapath
