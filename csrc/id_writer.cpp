#include "id_writer.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <bit>

#include "simd.h"

namespace metapath {
namespace {

// An array this large leaves the cache before it is read. Streaming stores
// spare reading each line first, and leave the cache to the graph. Tuned with
// benchmarks/samplers, as is the next.
constexpr int64_t kMinStreamedIds = 1 << 20;
// Up to this size, a run costs less than a mispredicted end of its ids.
constexpr int64_t kMaxMaskedIds = 128;

// Sets out[i] = value(i) for i < size.
template <typename Value>
[[gnu::always_inline]] inline void store(int64_t* out, int64_t size,
                                         [[maybe_unused]] bool stream, Value value) {
#ifdef __x86_64__
  if (stream && size > 0) {
    auto* words = reinterpret_cast<long long*>(out);
    int64_t i = reinterpret_cast<uintptr_t>(out) % 16 != 0;
    if (i > 0) _mm_stream_si64(words, value(0));
#pragma GCC unroll 4
    for (; i + 2 <= size; i += 2) {
      const int64_t pair[] = {value(i), value(i + 1)};
      _mm_stream_si128(reinterpret_cast<__m128i*>(out + i),
                       std::bit_cast<__m128i>(pair));
    }
    if (i < size) _mm_stream_si64(words + i, value(i));
    return;
  }
#endif
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) out[i] = value(i);
}

// Writes short runs in whole vectors, the excess of which the next run covers.
// It stops before one would pass the end of `out`, and returns how many runs it
// wrote.
template <int kWidth, typename T>
[[gnu::always_inline]] inline int64_t write_short(const Runs<T> runs, int64_t size,
                                                  int64_t* out) {
  const int64_t num_runs = std::ssize(runs.ptr) - 1 - (kWidth - 1 + size - 1) / size;
  for (int64_t r = 0; r < num_runs; ++r, out += size) {
    const T* ids = runs.ids + (runs.ptr[r] - runs.ptr[0]) * runs.width;
    const int32_t count = (runs.ptr[r + 1] - runs.ptr[r]) * runs.width;
    for (int32_t done = 0; done < size; done += kWidth) {
      const T* from = ids + std::min(done, count);
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) {
        out[done + lane] = from[lane] | -T{lane >= count - done};
      }
      if (kWidth < kLanes) break;
    }
  }
  return std::max<int64_t>(num_runs, 0);
}

template <typename T>
[[gnu::always_inline]] inline void write(const Runs<T>& runs, int64_t size,
                                         int64_t* out, int64_t total) {
  const int64_t num_runs = runs.ptr.size() - 1;
  const bool is_full = (runs.ptr.back() - runs.ptr[0]) * runs.width == num_runs * size;
  const bool stream = total >= kMinStreamedIds && (is_full || size > kMaxMaskedIds);
  if (is_full) {
    store(out, num_runs * size, stream, [ids = runs.ids](int64_t i) { return ids[i]; });
  } else {
    int64_t r = size <= 4               ? write_short<4>(runs, size, out)
                : size <= 8             ? write_short<8>(runs, size, out)
                : size <= kMaxMaskedIds ? write_short<kLanes>(runs, size, out)
                                        : 0;
    for (; r < num_runs; ++r) {
      const T* ids = runs.ids + (runs.ptr[r] - runs.ptr[0]) * runs.width;
      const int64_t count = (runs.ptr[r + 1] - runs.ptr[r]) * runs.width;
      store(out + r * size, count, stream, [ids](int64_t i) { return ids[i]; });
      store(out + r * size + count, size - count, stream, [](int64_t) { return -1; });
    }
  }
#ifdef __x86_64__
  if (stream) _mm_sfence();  // Makes the writes visible to other threads.
#endif
}

VECTORIZED void widen(const Runs<int32_t>& runs, int64_t size, int64_t* out,
                      int64_t total) noexcept {
  write(runs, size, out, total);
}

}  // namespace

void write_runs(const Runs<int32_t>& runs, int64_t size, int64_t* out,
                int64_t total) noexcept {
  widen(runs, size, out, total);
}

void write_runs(const Runs<int64_t>& runs, int64_t size, int64_t* out,
                int64_t total) noexcept {
  write(runs, size, out, total);
}

}  // namespace metapath
