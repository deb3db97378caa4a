// The only file that knows Python. Arrays cross as NumPy views, so nothing here
// depends on torch. pyg_metapath/_C.pyi documents the functions.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "csr.h"
#include "layout.h"
#include "parallel.h"
#include "plan.h"
#include "relabel.h"
#include "sample.h"

namespace py = pybind11;
using namespace py::literals;

namespace metapath {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style>;

Ids view_ids(const py::array& array) {
  const bool is_64_bit = py::isinstance<py::array_t<int64_t>>(array);
  if (array.ndim() != 1 ||
      !(is_64_bit || py::isinstance<py::array_t<int32_t>>(array))) {
    throw py::type_error("expected a vector of int32 or int64");
  }
  return {static_cast<const char*>(array.data()), array.shape(0),
          array.strides(0), is_64_bit};
}

// Hands a buffer to NumPy, which frees it with the last view.
Array<int64_t> to_array(Buffer& buffer, std::vector<py::ssize_t> shape) {
  const int64_t* data = buffer.as<int64_t>();
  const py::capsule owner(new Buffer(std::move(buffer)),
                          [](void* p) { delete static_cast<Buffer*>(p); });
  return Array<int64_t>(std::move(shape), data, owner);
}

py::tuple index_edges(const py::array& row, const py::array& col,
                      int64_t num_rows, int64_t num_cols, bool edge_ids,
                      int num_threads) {
  const Ids rows = view_ids(row), cols = view_ids(col);
  if (rows.size != cols.size) {
    throw py::value_error("'row' and 'col' differ in length");
  }
  Array<int64_t> rowptr(num_rows + 1);
  Array<int32_t> neighbors(rows.size);
  std::optional<Array<int64_t>> edge_id;
  if (edge_ids) edge_id.emplace(rows.size);
  const Csr csr{num_rows, rowptr.mutable_data(), neighbors.mutable_data(),
                edge_id ? edge_id->mutable_data() : nullptr};
  int64_t max_degree;
  {
    const py::gil_scoped_release release;
    max_degree = build_csr(rows, cols, num_cols, csr, num_threads);
  }
  return py::make_tuple(rowptr, neighbors, edge_id, max_degree);
}

// A plan, and the arrays that it points into.
struct OwningPlan : Plan {
  std::vector<py::object> arrays;

  template <typename T>
  T* borrow(const Array<T>& array) {
    arrays.push_back(array);
    return const_cast<T*>(array.data());  // Sampling only reads.
  }

  void add_hop(const Array<int64_t>& rowptr, const Array<int32_t>& col,
               const std::optional<Array<int64_t>>& edge_id, int depth,
               int32_t num_neighbors, uint64_t key, std::vector<int> banned,
               int path, bool ends_path) {
    const Csr csr{rowptr.size() - 1, borrow(rowptr), borrow(col),
                  edge_id ? borrow(*edge_id) : nullptr};
    hops.push_back(
        {csr, depth, num_neighbors, key, std::move(banned), path, ends_path});
  }
};

py::tuple sample(const OwningPlan& plan, const py::array& root_array,
                 uint64_t seed, bool padded, bool local, int num_threads) {
  // A copy, so that the caller cannot change the roots once they are checked.
  const Ids given = view_ids(root_array);
  Buffer root_buffer(given.size * sizeof(int64_t));
  const std::span roots(root_buffer.as<int64_t>(), given.size);
  for (int64_t i = 0; i < given.size; ++i) roots[i] = given[i];
  check_ids({root_buffer.as<char>(), given.size, sizeof(int64_t), true},
            plan.num_nodes[0], "root", /*num_threads=*/1);

  const Layout layout = padded ? Layout::kPadded : Layout::kPacked;
  Sample drawn;
  std::vector<NodeList> lists;
  std::vector<Output> outputs;
  {
    const py::gil_scoped_release release;
    drawn = draw_sample(plan, roots, seed, layout, num_threads);
    if (local) lists = relabel(plan, roots, drawn);
    outputs = lay_out(plan, drawn, layout);
  }

  py::list paths, n_ids;
  for (size_t i = 0; i < outputs.size(); ++i) {
    PathSample& path = drawn.paths[i];
    const auto rows = [&](Buffer& buffer, py::ssize_t width) -> py::object {
      return padded ? to_array(buffer, {given.size, path.num_slots, width})
                    : to_array(buffer, {outputs[i].num_rows, width});
    };
    const py::ssize_t width = plan.paths[i].size();
    const int64_t total = path.ptr.as<int64_t>()[given.size];
    paths.append(py::make_tuple(
        rows(outputs[i].nodes, width),
        plan.edge_ids ? rows(outputs[i].edges, width - 1) : py::none(),
        to_array(path.ptr, {given.size + 1}), path.num_slots, total));
  }
  for (NodeList& list : lists) n_ids.append(to_array(list.ids, {list.size}));
  return py::make_tuple(to_array(root_buffer, {given.size}), paths, n_ids);
}

}  // namespace
}  // namespace metapath

PYBIND11_MODULE(_C, m) {
  using namespace metapath;

  m.attr("HAS_OPENMP") = kHasOpenMP;
  m.attr("UNBOUNDED") = kUnbounded;

  static const py::handle over_budget =
      py::exception<OverBudget>(m, "OverBudget", PyExc_MemoryError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OverBudget& error) {
      py::set_error(over_budget, py::make_tuple(error.path, error.bytes));
    }
  });

  m.def("index_edges", &index_edges, "row"_a, "col"_a, "num_rows"_a,
        "num_cols"_a, "edge_ids"_a, "num_threads"_a);

  py::class_<OwningPlan>(m, "Plan")
      .def(py::init([](std::vector<std::vector<int>> paths,
                       std::vector<int64_t> num_nodes, int32_t max_instances,
                       int32_t min_slots, bool edge_ids, double max_bytes) {
             return OwningPlan{{{},
                                std::move(paths),
                                std::move(num_nodes),
                                max_instances,
                                min_slots,
                                edge_ids,
                                max_bytes},
                               {}};
           }),
           "paths"_a, "num_nodes"_a, "max_instances"_a, "min_slots"_a,
           "edge_ids"_a, "max_bytes"_a)
      .def("add_hop", &OwningPlan::add_hop, "rowptr"_a, "col"_a, "edge_id"_a,
           "depth"_a, "num_neighbors"_a, "key"_a, "banned"_a, "path"_a,
           "ends_path"_a)
      .def("sample", &sample, "roots"_a, "seed"_a, "padded"_a, "local"_a,
           "num_threads"_a);
}
