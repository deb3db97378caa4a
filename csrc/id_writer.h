// Writes int64 ids one run after another, through the cache or past it.
#pragma once

#include <cstdint>

namespace metapath {

class IdWriter {
 public:
  // `total` is the size of the whole array that `out` points into.
  IdWriter(int64_t* out, int64_t total);
  ~IdWriter();  // Makes the writes visible to other threads.

  void copy(const int32_t* ids, int64_t size);
  void copy(const int64_t* ids, int64_t size);
  void pad(int64_t size);  // With -1.

 private:
  int64_t* out_;
  bool stream_;
};

}  // namespace metapath
