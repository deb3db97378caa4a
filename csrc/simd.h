// Vector code is plain loops, compiled once per instruction set. The dynamic
// loader picks the widest copy that the CPU runs, so one wheel serves all.
// On integers every copy gives the same result; sums of floats may round
// differently.
#pragma once

#include <cstdint>  // Defines __GLIBC__, whose loader does the picking.

// A function marked this way must not throw: GCC cannot unwind through the
// dispatcher.
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(__clang__)
// Clang 14 would call the widest copy on any CPU, and 16 to 22 leave out
// constructors that the copies need.
#define VECTORIZED
#elif __GNUC__ >= 12
// These levels add FMA and 64-bit products. Only GCC 12 and later pick by them.
#define VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#endif

// For a lambda, so that it is compiled with the copy that calls it.
#define ALWAYS_INLINE __attribute__((always_inline))

namespace metapath {

// The number of int32 values in the widest vector.
constexpr int kLanes = 16;

}  // namespace metapath
