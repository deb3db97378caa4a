// Binds the kernels of the layers, and checks their inputs.
#include <algorithm>

#include "activated_sum.h"
#include "attention.h"
#include "bindings.h"

namespace metapath {
namespace {

Array<float> floats(std::vector<py::ssize_t> shape) {
  size_t bytes = sizeof(float);
  for (const py::ssize_t size : shape) bytes *= size;
  Buffer buffer(bytes);
  return to_array<float>(buffer, std::move(shape));
}

// Checked inputs of the attention kernel, and the arrays that they point into.
struct OwningAttention {
  OwningAttention(const Array<float>& node, const Array<float>& root,
                  const Array<int64_t>& ptr, const Array<int64_t>& source,
                  const Array<bool>& kept, float epsilon)
      : in{node.shape(0), root.shape(0), node.shape(1),
           node.data(),   root.data(),   ptr.data(),
           source.data(), kept.data(),   epsilon},
        arrays{node, root, ptr, source, kept} {
    if (root.shape(1) != in.channels || ptr.size() != in.num_roots + 1 ||
        kept.size() != source.size() || in.ptr[0] != 0 ||
        in.ptr[in.num_roots] != source.size() ||
        !std::is_sorted(in.ptr, in.ptr + ptr.size())) {
      throw py::value_error("'ptr' does not divide the rows among the roots");
    }
    check_ids(view_ids(source), in.num_nodes, "end node", /*num_threads=*/1);
  }

  py::tuple forward(int num_threads) const {
    const int64_t num_edges = in.ptr[in.num_roots];
    Array<float> out = floats({in.num_roots, in.channels}), weight(num_edges),
                 cosine(num_edges);
    {
      const py::gil_scoped_release release;
      attend(in,
             {out.mutable_data(), weight.mutable_data(), cosine.mutable_data()},
             num_threads);
    }
    return py::make_tuple(out, weight, cosine);
  }

  py::tuple backward(Array<float> out, Array<float> weight, Array<float> cosine,
                     const Array<float>& grad_out, int num_threads) const {
    Array<float> grad_node = floats({in.num_nodes, in.channels}),
                 grad_root = floats({in.num_roots, in.channels});
    {
      const py::gil_scoped_release release;
      attend_backward(
          in,
          {out.mutable_data(), weight.mutable_data(), cosine.mutable_data()},
          grad_out.data(), grad_node.mutable_data(), grad_root.mutable_data(),
          num_threads);
    }
    return py::make_tuple(grad_node, grad_root);
  }

  Attention in;
  std::vector<py::object> arrays;
};

struct OwningActivatedSum {
  OwningActivatedSum(const Array<float>& table, const Array<float>& bias,
                     const Array<int64_t>& rows, const Array<int64_t>& start,
                     const Array<int64_t>& ptr, bool is_sigmoid)
      : in{table.shape(0), table.shape(1),   rows.size(),  start.shape(0),
           start.shape(1), ptr.shape(1) - 1, table.data(), bias.data(),
           rows.data(),    start.data(),     ptr.data(),   is_sigmoid},
        arrays{table, bias, rows, start, ptr} {
    if (bias.size() != in.num_paths * in.channels ||
        ptr.shape(0) != in.num_paths || in.num_roots < 0 || !is_sound(in)) {
      throw py::value_error(
          "'start' and 'ptr' do not divide 'rows' among the paths");
    }
    check_ids(view_ids(rows), in.num_rows, "row", /*num_threads=*/1);
  }

  Array<float> forward(int num_threads) const {
    Array<float> out = floats({in.num_paths, in.num_roots, in.channels});
    {
      const py::gil_scoped_release release;
      activate_and_sum(in, out.mutable_data(), num_threads);
    }
    return out;
  }

  py::tuple backward(const Array<float>& grad_out, int num_threads) const {
    if (grad_out.size() != in.num_paths * in.num_roots * in.channels) {
      throw py::value_error("'grad_out' must have the shape of the output");
    }
    Array<float> grad_table = floats({in.num_rows, in.channels}),
                 grad_bias = floats({in.num_paths, in.channels});
    {
      const py::gil_scoped_release release;
      activate_and_sum_backward(in, grad_out.data(), grad_table.mutable_data(),
                                grad_bias.mutable_data(), num_threads);
    }
    return py::make_tuple(grad_table, grad_bias);
  }

  ActivatedSum in;
  std::vector<py::object> arrays;
};

}  // namespace

void bind_layers(py::module_& m) {
  py::class_<OwningAttention>(m, "Attention")
      .def(py::init<Array<float>, Array<float>, Array<int64_t>, Array<int64_t>,
                    Array<bool>, float>(),
           "node"_a, "root"_a, "ptr"_a, "source"_a, "kept"_a, "epsilon"_a)
      .def("forward", &OwningAttention::forward, "num_threads"_a)
      .def("backward", &OwningAttention::backward, "out"_a, "weight"_a,
           "cosine"_a, "grad_out"_a, "num_threads"_a);
  py::class_<OwningActivatedSum>(m, "ActivatedSum")
      .def(py::init<Array<float>, Array<float>, Array<int64_t>, Array<int64_t>,
                    Array<int64_t>, bool>(),
           "table"_a, "bias"_a, "rows"_a, "start"_a, "ptr"_a, "is_sigmoid"_a)
      .def("forward", &OwningActivatedSum::forward, "num_threads"_a)
      .def("backward", &OwningActivatedSum::backward, "grad_out"_a,
           "num_threads"_a);
}

}  // namespace metapath
