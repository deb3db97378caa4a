// Binds the index and the samplers, and defines the module.
#include "bindings.h"

#include <optional>

#include "conditions.h"
#include "csr.h"
#include "dlpack.h"
#include "edge_values.h"
#include "ends.h"
#include "layout.h"
#include "parallel.h"
#include "plan.h"
#include "relabel.h"
#include "sample.h"

namespace metapath {
namespace {

py::tuple index_edges(const py::array& row, const py::array& col, int64_t num_rows,
                      int64_t num_cols, bool edge_ids, int num_threads) {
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
  int64_t max_degree = 0;
  without_gil([&] { max_degree = build_csr(rows, cols, num_cols, csr, num_threads); });
  return py::make_tuple(rowptr, neighbors, edge_id, max_degree);
}

void order_rows(Array<int64_t> rowptr, Array<int32_t> col, Array<int64_t> edge_id,
                Array<int64_t> time, int num_threads) {
  const Csr csr{rowptr.size() - 1, rowptr.mutable_data(), col.mutable_data(),
                edge_id.mutable_data()};
  without_gil([&] { order_by_time(csr, time.mutable_data(), num_threads); });
}

Array<double> sum_rows(const Array<int64_t>& rowptr, const Array<double>& weight,
                       int num_threads) {
  Array<double> sum(weight.size());
  without_gil([&] {
    sum_within_rows(rowptr.data(), rowptr.size() - 1, weight.data(), sum.mutable_data(),
                    num_threads);
  });
  return sum;
}

Conditions make_conditions(const Array<int64_t>& time, const Array<int64_t>& links,
                           std::vector<int> crossings) {
  const int64_t num_groups = links.shape(1), size = links.shape(2);
  Conditions conditions{{time.data(), time.data() + time.size()}, {}};
  without_gil([&] {
    conditions.exclusions = {links.data(), links.data() + num_groups * size, num_groups,
                             size, std::move(crossings)};
  });
  return conditions;
}

// A plan, and the arrays that it points into.
template <typename Plan>
struct Owning : Plan {
  explicit Owning(const OutputSpec& spec) : Plan{spec, {}} {}

  // Takes a `Csr` of pyg_metapath/index/csr.py.
  Csr borrow(const py::object& csr) {
    return {static_cast<int64_t>(py::len(csr.attr("rowptr"))) - 1,
            keep<int64_t>(csr.attr("rowptr")),
            keep<int32_t>(csr.attr("col")),
            keep<int64_t>(csr.attr("edge_id")),
            keep<int64_t>(csr.attr("time")),
            keep<double>(csr.attr("weight")),
            keep<double>(csr.attr("weight_sum"))};
  }

 private:
  template <typename T>
  T* keep(const py::object& value) {
    if (value.is_none()) return nullptr;
    const auto array = value.cast<Array<T>>();
    arrays_.push_back(array);
    return const_cast<T*>(array.data());  // Sampling only reads.
  }

  std::vector<py::object> arrays_;
};

void add_hop(Owning<InstancePlan>& plan, const py::object& index, int depth,
             int32_t num_neighbors, uint64_t key, std::vector<int> banned, int path,
             bool ends_path, int64_t window, bool latest_first, bool with_replacement) {
  plan.hops.push_back({plan.borrow(index), depth, num_neighbors, key, std::move(banned),
                       path, ends_path, window, latest_first, with_replacement});
}

void add_chain(Owning<EndPlan>& plan,
               const std::vector<std::pair<py::object, py::object>>& links,
               uint64_t key) {
  Chain chain{{}, key};
  for (const auto& [out, in] : links) {
    chain.links.push_back({plan.borrow(out), plan.borrow(in)});
  }
  plan.chains.push_back(std::move(chain));
}

template <typename Plan>
py::tuple sample(const Owning<Plan>& plan, const py::capsule& root_tensor,
                 const py::object& given_conditions, uint64_t seed, bool padded,
                 bool local, int num_threads) {
  static const Conditions kNone;
  const Conditions& conditions =  // pybind11 is slow to turn None into null.
      given_conditions.is_none() ? kNone : given_conditions.cast<const Conditions&>();
  // A copy, so that the caller cannot change the roots once they are checked.
  const Ids given = dlpack::view_vector(root_tensor);
  Buffer root_buffer(given.size * sizeof(int64_t));
  const std::span roots(root_buffer.as<int64_t>(), given.size);
  copy_checked(given, plan.num_nodes[0], "root", roots.data());

  const Layout layout = padded ? Layout::kPadded : Layout::kPacked;
  Sample drawn;
  std::vector<NodeList> lists;
  std::vector<Output> outputs;
  without_gil([&] {
    Request request(plan, roots, conditions, seed, layout, num_threads);
    drawn = draw(plan, request);
    if (local) lists = relabel(plan, roots, drawn);
    outputs = lay_out(plan, drawn, layout);
  });

  py::tuple paths(outputs.size()), n_ids(lists.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    PathSample& path = drawn.paths[i];
    const auto rows = [&](Buffer& buffer, int64_t width) {
      return padded ? dlpack::give(buffer, {given.size, path.num_slots, width})
                    : dlpack::give(buffer, {outputs[i].num_rows, width});
    };
    const int64_t width = plan.paths[i].size();
    const int64_t total = path.ptr.as<int64_t>()[given.size];
    paths[i] =
        py::make_tuple(rows(outputs[i].nodes, width),
                       plan.edge_ids ? rows(outputs[i].edges, width - 1) : py::none(),
                       dlpack::give(path.ptr, {given.size + 1}), path.num_slots, total);
  }
  for (size_t i = 0; i < lists.size(); ++i) {
    n_ids[i] = dlpack::give(lists[i].ids, {lists[i].size});
  }
  return py::make_tuple(dlpack::give(root_buffer, {given.size}), paths, n_ids);
}

template <typename Plan>
py::class_<Owning<Plan>> bind_plan(py::module_& m, const char* name) {
  return py::class_<Owning<Plan>>(m, name)
      .def(py::init<const OutputSpec&>(), "spec"_a)
      .def("sample", &sample<Plan>);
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

  m.def("index_edges", &index_edges, "row"_a, "col"_a, "num_rows"_a, "num_cols"_a,
        "edge_ids"_a, "num_threads"_a);
  m.def("order_by_time", &order_rows, "rowptr"_a, "col"_a, "edge_id"_a, "time"_a,
        "num_threads"_a);
  m.def("sum_within_rows", &sum_rows, "rowptr"_a, "weight"_a, "num_threads"_a);

  py::class_<Conditions>(m, "Conditions")
      .def(py::init(&make_conditions), "time"_a, "links"_a, "crossings"_a);
  py::class_<OutputSpec>(m, "OutputSpec")
      .def(py::init<std::vector<std::vector<int>>, std::vector<int64_t>, int32_t,
                    int32_t, bool, double>(),
           "paths"_a, "num_nodes"_a, "max_instances"_a, "min_slots"_a, "edge_ids"_a,
           "max_bytes"_a);
  bind_plan<InstancePlan>(m, "InstancePlan")
      .def("add_hop", &add_hop, "index"_a, "depth"_a, "num_neighbors"_a, "key"_a,
           "banned"_a, "path"_a, "ends_path"_a, "window"_a, "latest_first"_a,
           "with_replacement"_a);
  bind_plan<EndPlan>(m, "EndPlan").def("add_chain", &add_chain, "links"_a, "key"_a);

  bind_layers(m);
}
