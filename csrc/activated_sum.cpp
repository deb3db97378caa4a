#include "activated_sum.h"

#include <algorithm>
#include <bit>
#include <span>

#include "parallel.h"
#include "simd.h"

namespace metapath {
namespace {

constexpr int64_t kMaxChannels = 512;  // In one pass.
constexpr int64_t kGroupsPerTask = 8;
constexpr int64_t kInstancesAhead = 4;

// The C library's exp does not vectorise. This is 1 / (1 + 2^n e^r) with
// |r| <= ln(2) / 2 and Taylor's series for e^r, right to 3e-7 of its value.
[[gnu::always_inline]] inline float sigmoid(float x) {
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves no fraction bits.
  const float y = x > 80 ? -80 : x < -80 ? 80 : -x;
  const float shifted = y * 1.44269504f + kRounder, n = shifted - kRounder;
  const float r = y - n * 0.693359375f + n * 2.12194440e-4f;
  float series = 1.f / 720;
  for (const float term : {1.f / 120, 1.f / 24, 1.f / 6, .5f, 1.f, 1.f}) {
    series = series * r + term;
  }
  const uint32_t power = (std::bit_cast<uint32_t>(shifted) + 127) << 23;
  return 1 / (1 + series * std::bit_cast<float>(power));
}

// Some channels of the instances of one path and root.
class Group {
 public:
  Group(const ActivatedSum& in, int64_t number, int64_t first, int64_t size)
      : in_(in),
        path_(number / in.num_roots),
        first_(first),
        size_(size),
        start_(in.start + path_ * in.width),
        last_(std::find(start_, start_ + in.width, -1) - start_ - 1),
        begin(in.ptr[number + path_]),
        end(in.ptr[number + path_ + 1]) {}

  // Where the channels of instance n's node at a position lie in a table.
  int64_t at(int64_t position, int64_t n) const {
    return in_.rows[start_[position] + n] * in_.channels + first_;
  }
  int64_t last_at(int64_t n) const { return at(last_, n); }
  int64_t bias_at() const { return path_ * in_.channels + first_; }

  // Returns the first instance after n that has another prefix.
  int64_t end_of_run(int64_t n) const {
    int64_t stop = end;
    for (int64_t i = 0; i < last_; ++i) {
      const int64_t* rows = in_.rows + start_[i];
      stop = std::find_if(rows + n, rows + stop,
                          [&](int64_t row) { return row != rows[n]; }) -
             rows;
    }
    return stop;
  }

  [[gnu::always_inline]] void sum_prefix(int64_t n, float* sum) const {
    std::copy_n(in_.bias + bias_at(), size_, sum);
    for (int64_t i = 0; i < last_; ++i) add(in_.table + at(i, n), sum);
  }

  [[gnu::always_inline]] void add_to_prefix(int64_t n, const float* values,
                                            float* table, float* bias) const {
    add(values, bias + bias_at());
    for (int64_t i = 0; i < last_; ++i) add(values, table + at(i, n));
  }

  [[gnu::always_inline]] void prefetch(const float* table, int64_t n) const {
    const float* row = table + last_at(std::min(n + kInstancesAhead, end - 1));
    for (int64_t c = 0; c < size_; c += kLanes) __builtin_prefetch(row + c);
  }

 private:
  [[gnu::always_inline]] void add(const float* from, float* to) const {
#pragma omp simd
    for (int64_t c = 0; c < size_; ++c) to[c] += from[c];
  }

  const ActivatedSum& in_;
  const int64_t path_, first_, size_;
  const int64_t* start_;
  const int64_t last_;

 public:
  const int64_t begin, end;
};

VECTORIZED void forward(const ActivatedSum& in, int64_t number, int64_t first,
                        int64_t size, float* out) noexcept {
  const Group group(in, number, first, size);
  alignas(64) float prefix[kMaxChannels];
  std::fill_n(out, size, 0);
  for (int64_t n = group.begin; n < group.end;) {
    group.sum_prefix(n, prefix);
    for (const int64_t stop = group.end_of_run(n); n < stop; ++n) {
      group.prefetch(in.table, n);
      const float* row = in.table + group.last_at(n);
      if (in.is_sigmoid) {
#pragma omp simd
        for (int64_t c = 0; c < size; ++c) out[c] += sigmoid(prefix[c] + row[c]);
      } else {
#pragma omp simd
        for (int64_t c = 0; c < size; ++c) {
          const float x = prefix[c] + row[c];
          out[c] += x < 0 ? 0 : x;
        }
      }
    }
  }
}

VECTORIZED void backward(const ActivatedSum& in, int64_t number, int64_t first,
                         int64_t size, const float* grad, float* grad_table,
                         float* grad_bias) noexcept {
  const Group group(in, number, first, size);
  alignas(64) float prefix[kMaxChannels], total[kMaxChannels];
  for (int64_t n = group.begin; n < group.end;) {
    group.sum_prefix(n, prefix);
    std::fill_n(total, size, 0);
    for (const int64_t stop = group.end_of_run(n); n < stop; ++n) {
      group.prefetch(in.table, n);
      group.prefetch(grad_table, n);
      const float* row = in.table + group.last_at(n);
      float* to = grad_table + group.last_at(n);
      if (in.is_sigmoid) {
#pragma omp simd
        for (int64_t c = 0; c < size; ++c) {
          const float y = sigmoid(prefix[c] + row[c]), g = grad[c] * y * (1 - y);
          to[c] += g;
          total[c] += g;
        }
      } else {
#pragma omp simd
        for (int64_t c = 0; c < size; ++c) {
          const float passed = grad[c], g = prefix[c] + row[c] > 0 ? passed : 0;
          to[c] += g;
          total[c] += g;
        }
      }
    }
    group.add_to_prefix(n - 1, total, grad_table, grad_bias);
  }
}

}  // namespace

bool is_sound(const ActivatedSum& in) {
  for (int64_t path = 0; path < in.num_paths; ++path) {
    const std::span ptr(in.ptr + path * (in.num_roots + 1), in.num_roots + 1);
    const std::span start(in.start + path * in.width, in.width);
    const auto fits = [&](int64_t at) {
      return at == -1 || (at >= 0 && at <= in.num_entries - ptr.back());
    };
    if (ptr[0] < 0 || !std::ranges::is_sorted(ptr) || start.empty() || start[0] < 0 ||
        !std::ranges::all_of(start, fits)) {
      return false;
    }
  }
  return true;
}

void activate_and_sum(const ActivatedSum& in, float* out, int num_threads) {
  const auto serve = [&](int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; ++number) {
      for (int64_t c = 0; c < in.channels; c += kMaxChannels) {
        forward(in, number, c, std::min(kMaxChannels, in.channels - c),
                out + number * in.channels + c);
      }
    }
  };
  parallel_ranges(in.num_paths * in.num_roots, kGroupsPerTask, num_threads, serve);
}

// Roots share rows, so the threads divide the channels instead.
void activate_and_sum_backward(const ActivatedSum& in, const float* grad_out,
                               float* grad_table, float* grad_bias, int num_threads) {
  parallel_ranges(in.num_rows * in.channels, 1 << 16, num_threads,
                  [&](int64_t begin, int64_t end) {
                    std::fill(grad_table + begin, grad_table + end, 0);
                  });
  std::fill_n(grad_bias, in.num_paths * in.channels, 0);
  const auto serve = [&](int64_t begin, int64_t end) {
    for (int64_t number = 0; number < in.num_paths * in.num_roots; ++number) {
      backward(in, number, begin, end - begin, grad_out + number * in.channels + begin,
               grad_table, grad_bias);
    }
  };
  const int64_t share = kLanes * ceil_div(in.channels, kLanes * num_threads);
  parallel_ranges(in.channels, std::clamp<int64_t>(share, 1, kMaxChannels), num_threads,
                  serve);
}

}  // namespace metapath
