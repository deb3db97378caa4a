// Node ids as a caller gives them, and the check of their range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace metapath {

// A vector of int32 or int64 with any stride, read where it lies.
struct Ids {
  const char* data;
  int64_t size;
  ptrdiff_t stride;  // In bytes.
  bool is_64_bit;

  int64_t operator[](int64_t i) const {
    return is_64_bit ? load<int64_t>(i) : load<int32_t>(i);
  }

 private:
  template <typename T>
  T load(int64_t i) const {
    T value;
    std::memcpy(&value, data + i * stride, sizeof(T));
    return value;
  }
};

// Throws std::out_of_range unless all ids lie in [0, bound). `what` names them.
void check_ids(const Ids& ids, int64_t bound, const char* what, int num_threads);

// Copies them, and checks the copy.
void copy_checked(const Ids& ids, int64_t bound, const char* what, int64_t* out);

}  // namespace metapath
