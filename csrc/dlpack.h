// Passes int64 CPU tensors to and from torch by DLPack, in half the time that
// going through NumPy takes. The structs follow its binary interface:
// https://dmlc.github.io/dlpack/latest/c_api.html
#pragma once

#include <pybind11/pybind11.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>

#include "buffer.h"
#include "ids.h"

namespace metapath::dlpack {

// Whoever takes over a tensor renames its capsule.
constexpr const char* kUntaken = "dltensor";

struct Device {
  int32_t type, number;
  bool operator==(const Device&) const = default;
};
constexpr Device kCpu{1, 0};

struct Type {
  uint8_t code, bits;
  uint16_t lanes;
  bool operator==(const Type&) const = default;
};
constexpr Type kInt64{0, 64, 1};

struct Tensor {
  void* data;
  Device device;
  int32_t ndim;
  Type type;
  int64_t* shape;
  int64_t* strides;  // In items. Before DLPack 1.2, null if it is contiguous.
  uint64_t byte_offset;
  void* owner;
  void (*release)(Tensor*);
};

// The view lasts as long as the capsule.
inline Ids view_vector(const pybind11::capsule& capsule) {
  const auto* x = static_cast<Tensor*>(PyCapsule_GetPointer(capsule.ptr(), kUntaken));
  if (!x) throw pybind11::error_already_set();
  if (x->device.type != kCpu.type || x->type != kInt64 || x->ndim != 1) {
    throw pybind11::type_error("expected a vector of int64 on the CPU");
  }
  return {static_cast<const char*>(x->data) + x->byte_offset, x->shape[0],
          (x->strides ? x->strides[0] : 1) * ptrdiff_t{sizeof(int64_t)}, true};
}

// Hands over a buffer, as a tensor of up to three dimensions.
inline pybind11::object give(Buffer& buffer, std::initializer_list<int64_t> shape) {
  struct Owner {
    Buffer buffer;
    int64_t shape[3], strides[3];
    Tensor tensor;
  };
  auto owner = std::make_unique<Owner>();
  owner->buffer = std::move(buffer);
  std::ranges::copy(shape, owner->shape);
  for (int64_t i = std::ssize(shape) - 1, step = 1; i >= 0; --i) {
    owner->strides[i] = step;
    step *= std::max<int64_t>(owner->shape[i], 1);
  }
  owner->tensor = {owner->buffer.as<void>(),
                   kCpu,
                   static_cast<int32_t>(shape.size()),
                   kInt64,
                   owner->shape,
                   owner->strides,
                   /*byte_offset=*/0,
                   owner.get(),
                   [](Tensor* x) { delete static_cast<Owner*>(x->owner); }};
  PyObject* capsule = PyCapsule_New(&owner->tensor, kUntaken, [](PyObject* self) {
    if (!PyCapsule_IsValid(self, kUntaken)) return;
    auto* x = static_cast<Tensor*>(PyCapsule_GetPointer(self, kUntaken));
    x->release(x);
  });
  if (!capsule) throw pybind11::error_already_set();
  owner.release();
  return pybind11::reinterpret_steal<pybind11::object>(capsule);
}

}  // namespace metapath::dlpack
