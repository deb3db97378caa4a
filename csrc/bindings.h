// What the binding files share. They alone know Python. Arrays cross as NumPy
// views or by DLPack, so nothing depends on torch. pyg_metapath/_C.pyi
// documents the functions.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <utility>
#include <vector>

#include "buffer.h"
#include "gil.h"
#include "ids.h"

namespace metapath {

namespace py = pybind11;
using namespace py::literals;

template <typename T>
using Array = py::array_t<T, py::array::c_style>;

inline Ids view_ids(const py::array& array) {
  const bool is_64_bit = py::isinstance<py::array_t<int64_t>>(array);
  if (array.ndim() != 1 ||
      !(is_64_bit || py::isinstance<py::array_t<int32_t>>(array))) {
    throw py::type_error("expected a vector of int32 or int64");
  }
  return {static_cast<const char*>(array.data()), array.shape(0), array.strides(0),
          is_64_bit};
}

// Hands a buffer to NumPy, which frees it with the last view.
template <typename T = int64_t>
Array<T> to_array(Buffer& buffer, std::vector<py::ssize_t> shape) {
  const T* data = buffer.as<T>();
  const py::capsule owner(new Buffer(std::move(buffer)),
                          [](void* p) { delete static_cast<Buffer*>(p); });
  return Array<T>(std::move(shape), data, owner);
}

void bind_layers(py::module_& m);

}  // namespace metapath
