#include "id_writer.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "simd.h"

namespace metapath {
namespace {

// An array this large leaves the cache before it is read. Streaming stores
// spare reading each line first, and leave the cache to the graph. Tuned with
// benchmarks/samplers.
constexpr int64_t kMinStreamedIds = 1 << 20;

// Sets out[i] = value(i) for i < size, and returns the end.
template <typename Value>
[[gnu::always_inline]] inline int64_t* store(int64_t* out, int64_t size,
                                             [[maybe_unused]] bool stream,
                                             Value value) {
#ifdef __x86_64__
  if (stream && size > 0) {
    auto* words = reinterpret_cast<long long*>(out);
    int64_t i = reinterpret_cast<uintptr_t>(out) % 16 != 0;
    if (i > 0) _mm_stream_si64(words, value(0));
    for (; i + 2 <= size; i += 2) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(out + i),
                       _mm_set_epi64x(value(i + 1), value(i)));
    }
    if (i < size) _mm_stream_si64(words + i, value(i));
    return out + size;
  }
#endif
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) out[i] = value(i);
  return out + size;
}

VECTORIZED int64_t* widen(const int32_t* ids, int64_t size, int64_t* out,
                          bool stream) noexcept {
  return store(out, size, stream, [ids](int64_t i) { return ids[i]; });
}

}  // namespace

IdWriter::IdWriter(int64_t* out, int64_t total)
    : out_(out), stream_(total >= kMinStreamedIds) {}

IdWriter::~IdWriter() {
#ifdef __x86_64__
  if (stream_) _mm_sfence();
#endif
}

void IdWriter::copy(const int32_t* ids, int64_t size) {
  out_ = widen(ids, size, out_, stream_);
}

void IdWriter::copy(const int64_t* ids, int64_t size) {
  out_ = store(out_, size, stream_, [ids](int64_t i) { return ids[i]; });
}

void IdWriter::pad(int64_t size) {
  out_ = store(out_, size, stream_, [](int64_t) { return -1; });
}

}  // namespace metapath
