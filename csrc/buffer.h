// Uninitialised memory that is recycled. Faulting in fresh pages costs more
// than sampling into them, so large blocks return to a small cache. A block
// returns only when its owner dies, so a live tensor is never overwritten.
#pragma once

#include <cstddef>
#include <thread>
#include <utility>

namespace metapath {

// AddressSanitizer sees an overrun only of an array that has an allocation to
// itself.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kAllocateExactly = true;
#else
constexpr bool kAllocateExactly = false;
#endif

class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);  // Aligned to a cache line.
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(small_, other.small_);
    std::swap(capacity_, other.capacity_);
    std::swap(user_, other.user_);
    return *this;
  }
  ~Buffer() {
    if (data_) release();
  }

  size_t capacity() const { return capacity_; }

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  void release();

  void* data_ = nullptr;
  void* small_ = nullptr;  // What holds `data_`, if not the cache.
  size_t capacity_ = 0;
  std::thread::id user_;  // The thread that asked for it.
};

}  // namespace metapath
