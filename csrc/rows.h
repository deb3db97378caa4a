// Arithmetic on rows of floats, for inlining into VECTORIZED functions. Each
// loop keeps four sums in registers, so that no addition waits for the last.
#pragma once

#include <cstdint>

namespace metapath {

using Floats [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;
constexpr int64_t kBlock = 4 * sizeof(Floats) / sizeof(float);

[[gnu::always_inline]] inline float dot(const float* a, const float* b, int64_t size) {
  Floats sums[4] = {};
  int64_t c = 0;
  for (; c + kBlock <= size; c += kBlock) {
    for (int k = 0; k < 4; ++k) {
      sums[k] += reinterpret_cast<const Floats*>(a + c)[k] *
                 reinterpret_cast<const Floats*>(b + c)[k];
    }
  }
  const Floats s = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float sum = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
  for (; c < size; ++c) sum += a[c] * b[c];
  return sum;
}

// Sets `out` to the sum of factor[e] * rows[id[e]] over e in [begin, end).
[[gnu::always_inline]] inline void weighted_sum(const float* rows, int64_t size,
                                                const int64_t* id, const float* factor,
                                                int64_t begin, int64_t end,
                                                float* out) {
  int64_t c = 0;
  for (; c + kBlock <= size; c += kBlock) {
    Floats sums[4] = {};
    for (int64_t e = begin; e < end; ++e) {
      const Floats* row =  // `auto` would forget that they may be unaligned.
          reinterpret_cast<const Floats*>(rows + id[e] * size + c);
      for (int k = 0; k < 4; ++k) sums[k] += factor[e] * row[k];
    }
    for (int k = 0; k < 4; ++k) reinterpret_cast<Floats*>(out + c)[k] = sums[k];
  }
  for (; c < size; ++c) {
    float sum = 0;
    for (int64_t e = begin; e < end; ++e) sum += factor[e] * rows[id[e] * size + c];
    out[c] = sum;
  }
}

}  // namespace metapath
