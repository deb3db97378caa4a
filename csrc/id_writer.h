// Writes int64 ids, through the cache or past it.
#pragma once

#include <cstdint>
#include <span>

namespace metapath {

// Consecutive runs of ids. Run i has `width * (ptr[i + 1] - ptr[i])` of them. A
// vector's worth past the last must be readable.
template <typename T>
struct Runs {
  const T* ids;
  std::span<const int64_t> ptr;
  int64_t width;
};

// Writes one run after another, each filled up with -1 to `size` ids. `total`
// is the size of the whole array that `out` points into.
void write_runs(const Runs<int32_t>& runs, int64_t size, int64_t* out,
                int64_t total) noexcept;
void write_runs(const Runs<int64_t>& runs, int64_t size, int64_t* out,
                int64_t total) noexcept;

}  // namespace metapath
