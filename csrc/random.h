// Counter-based random numbers: the i-th number of a stream is a pure function
// of the stream's key and i (SplitMix64; Steele, Lea and Flood, 2014). With no
// state to share, neither threads nor vector lanes can change a result.
#pragma once

#include <cstdint>

namespace metapath {

constexpr uint64_t kGoldenStep = 0x9E3779B97F4A7C15;

// The i-th number of the stream `key`. It also serves as the key of a stream
// nested in that one.
constexpr uint64_t random_at(uint64_t key, uint64_t i) {
  uint64_t z = key + (i + 1) * kGoldenStep;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// The stream whose number `delay + i` is the i-th of `key`.
constexpr uint64_t delayed(uint64_t key, uint64_t delay) {
  return key - delay * kGoldenStep;
}

// Maps 64 random bits to [0, n), with a relative bias below n / 2^64. This is
// the high word of bits * n, from the 32-bit products that vector units have.
constexpr uint32_t random_below(uint64_t bits, uint32_t n) {
  const uint64_t low = (bits & 0xFFFFFFFF) * n;
  return static_cast<uint32_t>(((bits >> 32) * n + (low >> 32)) >> 32);
}

}  // namespace metapath
