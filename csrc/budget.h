// Memory that counts against the limit of one request. Every byte is charged
// before it is allocated, so a refused request never takes more than the limit.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "buffer.h"
#include "parallel.h"
#include "simd.h"

namespace metapath {

struct OverBudget {
  double bytes;  // What the request would have needed by then.
  int path = 0;  // The metapath that was being drawn.
};

// Runs `body`, and names `path` as the cause if it exceeds the budget.
template <typename Body>
void blaming(int path, const Body& body) {
  try {
    body();
  } catch (OverBudget& error) {
    error.path = path;
    throw;
  }
}

// Counts in doubles, which are exact for any real size and cannot overflow.
class alignas(64) Budget {
 public:
  explicit Budget(double limit) : limit_(limit) {}

  void charge(double bytes) {
    const double used = used_.fetch_add(bytes) + bytes;
    if (used > limit_) throw OverBudget{used};
  }

  // Refuses at once what later charges would.
  void expect(double bytes) const {
    if (bytes > limit_) throw OverBudget{bytes};
  }

 private:
  const double limit_;
  std::atomic<double> used_ = 0;
};

// A work array that one thread reuses from task to task. A small one lies
// within the object, as allocations would be much of a small request's time.
template <typename T>
class Scratch {
 public:
  Scratch() {}  // Not `default`, which would let `Scratch()` clear the array.
  Scratch(const Scratch&) = delete;

  // Discards the contents and makes room for `size` items, plus one vector's
  // worth so that loops may write whole vectors past the end.
  T* reset(int64_t size, Budget& budget) {
    if (size > size_) [[unlikely]]
      grow(size, budget);
    return data_;
  }

  T* data() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }

 private:
  static constexpr int64_t kInnerItems = kAllocateExactly ? 0 : 128;

  [[gnu::noinline]] void grow(int64_t size, Budget& budget) {
    budget.charge(static_cast<double>(size - size_) * sizeof(T));
    size_ = size;
    const size_t bytes = (size + kLanes) * sizeof(T);
    if (bytes <= buffer_.capacity()) return;
    buffer_ = Buffer(bytes);
    data_ = buffer_.as<T>();
    // The first pass over a huge array would spend seconds on page faults.
    if (size > kStepsPerPoll) {
      in_slices(size, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; i += 4096 / sizeof(T)) data_[i] = {};
      });
    }
  }

  T* data_ = inner_;
  int64_t size_ = kInnerItems;
  Buffer buffer_;
  T inner_[kInnerItems + kLanes];
};

// A work array that keeps its items as it grows.
template <typename T>
class List {
 public:
  // Returns where `count` more items may be written; `grow` then keeps some.
  T* make_room(int64_t count, Budget& budget) {
    if (size_ + count > capacity_) {
      const int64_t capacity = std::max(2 * capacity_, size_ + count);
      budget.charge(static_cast<double>(capacity - capacity_) * sizeof(T));
      Buffer larger(capacity * sizeof(T));
      std::ranges::copy(items(), larger.as<T>());
      buffer_ = std::move(larger);
      capacity_ = capacity;
    }
    return buffer_.as<T>() + size_;
  }
  void grow(int64_t count) { size_ += count; }

  void append(std::span<const T> more, Budget& budget) {
    std::ranges::copy(more, make_room(more.size(), budget));
    grow(more.size());
  }
  void clear() { size_ = 0; }

  int64_t size() const { return size_; }
  std::span<T> items() const { return {buffer_.as<T>(), size_t(size_)}; }

 private:
  Buffer buffer_;
  int64_t size_ = 0, capacity_ = 0;
};

// Hands out arrays that live as long as it does, each with a vector's worth to
// spare.
class alignas(64) Arena {
 public:
  template <typename T>
  T* allocate(int64_t size, Budget& budget) {
    const size_t bytes = ((size + kLanes) * sizeof(T) + 7) / 8 * 8;
    budget.charge(bytes);
    if (blocks_.empty() || used_ + bytes > blocks_.back().capacity()) {
      const size_t last = blocks_.empty() ? 0 : blocks_.back().capacity();
      blocks_.emplace_back(std::max(bytes, std::min(4 * last, kBlockBytes)));
      used_ = 0;
    }
    used_ += bytes;
    return reinterpret_cast<T*>(blocks_.back().as<char>() + used_ - bytes);
  }

 private:
  static constexpr size_t kBlockBytes = kAllocateExactly ? 0 : 8 << 20;

  std::vector<Buffer> blocks_;
  size_t used_ = 0;  // Of the last block.
};

}  // namespace metapath
