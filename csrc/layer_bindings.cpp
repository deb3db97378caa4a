// Binds the kernels that read features, and checks their inputs.
#include <algorithm>

#include "activated_sum.h"
#include "attention.h"
#include "bindings.h"
#include "gather.h"
#include "sparse.h"

namespace metapath {
namespace {

template <typename T>
Array<T> recycled(std::vector<py::ssize_t> shape) {
  size_t bytes = sizeof(T);
  for (const py::ssize_t size : shape) bytes *= size;
  Buffer buffer(bytes);
  return to_array<T>(buffer, std::move(shape));
}

bool divides(const Array<int64_t>& ptr, int64_t num_rows, int64_t size) {
  return ptr.size() == num_rows + 1 && ptr.at(0) == 0 && ptr.at(num_rows) == size &&
         std::is_sorted(ptr.data(), ptr.data() + ptr.size());
}

// Checked inputs of the attention kernel, and the arrays that they point into.
struct OwningAttention {
  OwningAttention(const Array<float>& node, const Array<float>& root,
                  const Array<int64_t>& ptr, const Array<int64_t>& source,
                  const Array<bool>& kept, float epsilon)
      : in{node.shape(0), root.shape(0), node.shape(1), node.data(), root.data(),
           ptr.data(),    source.data(), kept.data(),   epsilon},
        arrays{node, root, ptr, source, kept} {
    if (root.shape(1) != in.channels || kept.size() != source.size() ||
        !divides(ptr, in.num_roots, source.size())) {
      throw py::value_error("'ptr' does not divide the rows among the roots");
    }
    check_ids(view_ids(source), in.num_nodes, "end node", /*num_threads=*/1);
  }

  py::tuple forward(int num_threads) const {
    const int64_t num_edges = in.ptr[in.num_roots];
    Array<float> out = recycled<float>({in.num_roots, in.channels}), weight(num_edges),
                 cosine(num_edges);
    without_gil([&] {
      attend(in, {out.mutable_data(), weight.mutable_data(), cosine.mutable_data()},
             num_threads);
    });
    return py::make_tuple(out, weight, cosine);
  }

  py::tuple backward(Array<float> out, Array<float> weight, Array<float> cosine,
                     const Array<float>& grad_out, int num_threads) const {
    Array<float> grad_node = recycled<float>({in.num_nodes, in.channels}),
                 grad_root = recycled<float>({in.num_roots, in.channels});
    without_gil([&] {
      attend_backward(
          in, {out.mutable_data(), weight.mutable_data(), cosine.mutable_data()},
          grad_out.data(), grad_node.mutable_data(), grad_root.mutable_data(),
          num_threads);
    });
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
    if (bias.size() != in.num_paths * in.channels || ptr.shape(0) != in.num_paths ||
        in.num_roots < 0 || !is_sound(in)) {
      throw py::value_error("'start' and 'ptr' do not divide 'rows' among the paths");
    }
    check_ids(view_ids(rows), in.num_rows, "row", /*num_threads=*/1);
  }

  Array<float> forward(int num_threads) const {
    Array<float> out = recycled<float>({in.num_paths, in.num_roots, in.channels});
    without_gil([&] { activate_and_sum(in, out.mutable_data(), num_threads); });
    return out;
  }

  py::tuple backward(const Array<float>& grad_out, int num_threads) const {
    if (grad_out.size() != in.num_paths * in.num_roots * in.channels) {
      throw py::value_error("'grad_out' must have the shape of the output");
    }
    Array<float> grad_table = recycled<float>({in.num_rows, in.channels}),
                 grad_bias = recycled<float>({in.num_paths, in.channels});
    without_gil([&] {
      activate_and_sum_backward(in, grad_out.data(), grad_table.mutable_data(),
                                grad_bias.mutable_data(), num_threads);
    });
    return py::make_tuple(grad_table, grad_bias);
  }

  ActivatedSum in;
  std::vector<py::object> arrays;
};

Array<uint8_t> gather(const Array<uint8_t>& matrix, const Array<int64_t>& ids,
                      int num_threads) {
  check_ids(view_ids(ids), matrix.shape(0), "node", /*num_threads=*/1);
  Array<uint8_t> out = recycled<uint8_t>({ids.size(), matrix.shape(1)});
  without_gil([&] {
    gather_rows(matrix.data(), matrix.shape(1), {ids.data(), size_t(ids.size())},
                out.mutable_data(), num_threads);
  });
  return out;
}

py::object compress(const Array<float>& x, int64_t max_entries, int num_threads) {
  const DenseRows dense{x.shape(0), x.shape(1), x.data()};
  Array<int64_t> ptr(dense.num_rows + 1);
  count_entries(dense, ptr.mutable_data(), num_threads);
  const int64_t size = ptr.at(dense.num_rows);
  if (size > max_entries) return py::none();
  Array<int64_t> col = recycled<int64_t>({size});
  Array<float> value = recycled<float>({size});
  copy_entries(
      dense,
      {dense.num_rows, ptr.mutable_data(), col.mutable_data(), value.mutable_data()},
      num_threads);
  return py::make_tuple(ptr, col, value);
}

SparseRows view_rows(Array<int64_t>& ptr, Array<int64_t>& col, Array<float>& value) {
  if (!divides(ptr, ptr.size() - 1, col.size()) || value.size() != col.size()) {
    throw py::value_error("'ptr' does not divide the entries among the rows");
  }
  return {ptr.size() - 1, ptr.mutable_data(), col.mutable_data(), value.mutable_data()};
}

py::tuple add_bags(Array<int64_t> ptr, Array<int64_t> col, Array<float> value,
                   int64_t num_cols, const Array<int64_t>& nodes,
                   const Array<int64_t>& bag_ptr, int64_t block_size) {
  const SparseRows x = view_rows(ptr, col, value);
  const Bags bags{bag_ptr.size() - 1, bag_ptr.data(), nodes.data()};
  if (!divides(bag_ptr, bags.size, nodes.size()) || block_size < 1) {
    throw py::value_error("'ptr' does not divide the instances among the roots");
  }
  check_ids(view_ids(col), num_cols, "column", /*num_threads=*/1);
  check_ids(view_ids(nodes), x.num_rows, "node", /*num_threads=*/1);
  const int64_t room = most_entries(x, num_cols, bags);
  Array<int64_t> sum_ptr(bags.size + 1), sum_col = recycled<int64_t>({room});
  Array<float> sum = recycled<float>({room});
  sum_bags(
      x, num_cols, bags, block_size,
      {bags.size, sum_ptr.mutable_data(), sum_col.mutable_data(), sum.mutable_data()});
  const py::slice used(0, sum_ptr.at(bags.size), 1);
  return py::make_tuple(sum_ptr, sum_col[used], sum[used]);
}

Array<float> multiply_transposed(Array<int64_t> ptr, Array<int64_t> col,
                                 Array<float> value, int64_t num_cols,
                                 const Array<float>& y, int num_threads) {
  const SparseRows x = view_rows(ptr, col, value);
  if (y.shape(0) != x.num_rows) throw py::value_error("'y' has other rows");
  Array<float> out = recycled<float>({num_cols, y.shape(1)});
  without_gil([&] {
    transposed_product(x, num_cols, {y.shape(0), y.shape(1), y.data()},
                       out.mutable_data(), num_threads);
  });
  return out;
}

}  // namespace

void bind_layers(py::module_& m) {
  m.def("gather", &gather, "matrix"_a, "ids"_a, "num_threads"_a);
  m.def("compress", &compress, "x"_a, "max_entries"_a, "num_threads"_a);
  m.def("sum_bags", &add_bags, "ptr"_a, "col"_a, "value"_a, "num_cols"_a, "nodes"_a,
        "bag_ptr"_a, "block_size"_a);
  m.def("transposed_product", &multiply_transposed, "ptr"_a, "col"_a, "value"_a,
        "num_cols"_a, "y"_a, "num_threads"_a);
  py::class_<OwningAttention>(m, "Attention")
      .def(py::init<Array<float>, Array<float>, Array<int64_t>, Array<int64_t>,
                    Array<bool>, float>(),
           "node"_a, "root"_a, "ptr"_a, "source"_a, "kept"_a, "epsilon"_a)
      .def("forward", &OwningAttention::forward, "num_threads"_a)
      .def("backward", &OwningAttention::backward, "out"_a, "weight"_a, "cosine"_a,
           "grad_out"_a, "num_threads"_a);
  py::class_<OwningActivatedSum>(m, "ActivatedSum")
      .def(py::init<Array<float>, Array<float>, Array<int64_t>, Array<int64_t>,
                    Array<int64_t>, bool>(),
           "table"_a, "bias"_a, "rows"_a, "start"_a, "ptr"_a, "is_sigmoid"_a)
      .def("forward", &OwningActivatedSum::forward, "num_threads"_a)
      .def("backward", &OwningActivatedSum::backward, "grad_out"_a, "num_threads"_a);
}

}  // namespace metapath
