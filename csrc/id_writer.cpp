#include "id_writer.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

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
                                         [[maybe_unused]] bool stream,
                                         Value value) {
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

template <typename T>
[[gnu::always_inline]] inline void write(const Runs<T>& runs, int64_t size,
                                         int64_t* out, int64_t total) {
  const bool stream = total >= kMinStreamedIds;
  const T* ids = runs.ids;
  for (size_t r = 0; r + 1 < runs.ptr.size(); ++r, out += size) {
    const int64_t count = (runs.ptr[r + 1] - runs.ptr[r]) * runs.width;
    if (size <= kMaxMaskedIds) {
      for (int64_t done = 0; done < size; done += kLanes) {
        const int32_t left = count - done, room = size - done;
        T values[kLanes];
#pragma omp simd
        for (int lane = 0; lane < kLanes; ++lane)
          values[lane] = lane < left ? ids[done + lane] : -1;
#pragma omp simd
        for (int lane = 0; lane < kLanes; ++lane) {
          if (lane < room) out[done + lane] = values[lane];
        }
      }
    } else {
      store(out, count, stream, [ids](int64_t i) { return ids[i]; });
      store(out + count, size - count, stream, [](int64_t) { return -1; });
    }
    ids += count;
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
