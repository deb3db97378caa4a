#include "sample.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>

#include "hop.h"
#include "parallel.h"
#include "random.h"
#include "subset.h"

namespace metapath {
namespace {

// A group should be wide enough to overlap its cache misses, yet fit the L2
// cache. Tuned with benchmarks/sampler.py.
constexpr double kRowsPerGroup = 1 << 15;
constexpr double kMaxGroupSize = 256;
constexpr int kGroupsPerThread = 12;
// Less work than this is done before a second thread has woken up.
constexpr double kMinParallelRows = 1 << 12;

// The most rows that one root can have after any hop.
double widest_frontier(const Plan& plan) {
  std::vector<double> width = {1};
  double widest = 1;
  for (const Hop& hop : plan.hops) {
    width.resize(hop.depth);
    width.push_back(width.back() * hop.num_neighbors);
    widest = std::max(widest, width.back());
  }
  return widest;
}

// What the threads of one request share.
struct Request {
  const Plan& plan;
  std::span<const int64_t> roots;
  uint64_t key;
  Layout layout;
  Sample& sample;
  Budget budget{plan.max_bytes};

  // Charges the output now, to refuse a request before most of it is drawn.
  void reserve_output(int path, int64_t num_rows, int32_t num_slots) {
    std::atomic_ref widest(sample.paths[path].num_slots);
    int32_t before = widest;
    while (before < num_slots &&
           !widest.compare_exchange_weak(before, num_slots)) {
    }
    const double rows = layout == Layout::kPacked
                            ? num_rows
                            : 1.0 * roots.size() * (num_slots - before);
    const int hops = plan.paths[path].size() - 1;
    const int columns = hops + 1 + (plan.edge_ids ? hops : 0);
    if (rows > 0) budget.charge(rows * columns * sizeof(int64_t));
  }
};

class Worker {
 public:
  Worker(Request& request, Arena& arena)
      : request_(request), arena_(arena), expander_(request.budget) {}

  void draw_group(int64_t group) {
    const int64_t first = group * request_.sample.group_size;
    const auto rest = request_.roots.subspan(first);
    start(
        rest.first(std::min<size_t>(rest.size(), request_.sample.group_size)));
    for (const Hop& hop : request_.plan.hops) {
      if (std::ssize(frontiers_) == hop.depth) frontiers_.emplace_back();
      try {
        expander_.expand(hop, root_keys_, frontiers_[hop.depth - 1],
                         frontiers_[hop.depth]);
        if (hop.ends_path) finish(hop, group);
      } catch (OverBudget& error) {
        error.path = hop.path;
        throw;
      }
    }
  }

 private:
  void start(std::span<const int64_t> roots) {
    Frontier& frontier = frontiers_[0];
    std::ranges::copy(roots,
                      frontier.nodes.reset(roots.size(), request_.budget));
    frontier.ptr.resize(roots.size() + 1);
    std::iota(frontier.ptr.begin(), frontier.ptr.end(), 0);
    root_keys_.resize(roots.size());
    for (size_t r = 0; r < roots.size(); ++r) {
      root_keys_[r] = random_at(request_.key, roots[r]);
    }
  }

  // Saves the rows of a finished metapath, or a uniform subset where a root has
  // too many. Longer metapaths go on from all rows.
  void finish(const Hop& hop, int64_t group) {
    const Frontier& frontier = frontiers_[hop.depth];
    const int32_t cap = request_.plan.max_instances;
    PathSample& path = request_.sample.paths[hop.path];
    int64_t* counts =
        path.ptr.as<int64_t>() + group * request_.sample.group_size + 1;

    draws_.clear();
    int32_t num_rows = 0, num_slots = 0;
    for (size_t r = 0; r < root_keys_.size(); ++r) {
      const int32_t found = frontier.ptr[r + 1] - frontier.ptr[r];
      if (found > cap) {
        const uint64_t key = random_at(root_keys_[r], ~hop.key);
        draws_.push_back(
            {key, found, static_cast<int32_t>(draws_.size()) * cap});
      }
      num_rows += counts[r] = std::min(found, cap);
      num_slots = std::max<int32_t>(num_slots, counts[r]);
    }
    request_.reserve_output(hop.path, num_rows, num_slots);
    int32_t* kept = kept_.reset(draws_.size() * cap, request_.budget);
    drawer_.draw(draws_, cap, kept, request_.budget);

    Piece& piece = path.pieces[group];
    piece.nodes = save(frontier.nodes, frontier.ptr, hop.depth + 1, num_rows);
    if (request_.plan.edge_ids) {
      piece.edges = save(frontier.edges, frontier.ptr, hop.depth, num_rows);
    }
  }

  template <typename T>
  T* save(const Scratch<T>& rows, std::span<const int32_t> ptr, int64_t width,
          int64_t num_rows) {
    const int32_t cap = request_.plan.max_instances;
    const int32_t* kept = kept_.data();
    T* saved = arena_.allocate<T>(num_rows * width, request_.budget);
    T* out = saved;
    for (size_t r = 0; r + 1 < ptr.size(); ++r) {
      const T* own = rows.data() + ptr[r] * width;
      const int32_t found = ptr[r + 1] - ptr[r];
      if (found <= cap) {
        out = std::copy_n(own, found * width, out);
        continue;
      }
      for (int32_t i = 0; i < cap; ++i) {
        out = std::copy_n(own + *kept++ * width, width, out);
      }
    }
    return saved;
  }

  Request& request_;
  Arena& arena_;
  Expander expander_;
  std::vector<Frontier> frontiers_{1};  // One for each depth.
  std::vector<uint64_t> root_keys_;
  SubsetDrawer drawer_;
  std::vector<Draw> draws_;
  Scratch<int32_t> kept_;
};

}  // namespace

int64_t Sample::num_groups() const { return ceil_div(num_roots, group_size); }

std::span<const int64_t> Sample::group_ptr(int path, int64_t group) const {
  const int64_t first = group * group_size;
  const size_t size = std::min(group_size, num_roots - first) + 1;
  return {paths[path].ptr.as<int64_t>() + first, size};
}

Sample draw_sample(const Plan& plan, std::span<const int64_t> roots,
                   uint64_t seed, Layout layout, int num_threads) {
  // 1. Divide the roots.
  const int64_t num_roots = roots.size();
  const double widest = widest_frontier(plan);
  if (widest * num_roots < kMinParallelRows) num_threads = 1;
  int64_t group_size = std::clamp(kRowsPerGroup / widest, 1.0, kMaxGroupSize);
  if (num_threads > 1) {
    group_size = std::clamp<int64_t>(
        num_roots / (num_threads * kGroupsPerThread), 1, group_size);
  }
  Sample sample{num_roots, group_size, num_threads, {}, {}};
  sample.arenas.resize(num_threads);
  sample.paths.resize(plan.paths.size());

  // 2. Set aside what is needed however few instances there are.
  Request request{plan, roots, random_at(seed, 0), layout, sample};
  const size_t ptr_bytes = (num_roots + 1) * sizeof(int64_t);
  request.budget.charge(1.0 * plan.paths.size() *
                        (ptr_bytes + sample.num_groups() * sizeof(Piece)));
  for (int i = 0; i < std::ssize(plan.paths); ++i) {
    sample.paths[i].pieces.resize(sample.num_groups());
    sample.paths[i].ptr = Buffer(ptr_bytes);
    request.reserve_output(i, /*num_rows=*/0, plan.min_slots);
  }

  // 3. Draw.
  std::vector<std::unique_ptr<Worker>> workers(num_threads);
  parallel_for(sample.num_groups(), num_threads, [&](int64_t group, int id) {
    if (!workers[id]) {
      workers[id] = std::make_unique<Worker>(request, sample.arenas[id]);
    }
    workers[id]->draw_group(group);
  });

  // 4. Turn the counts into offsets.
  for (PathSample& path : sample.paths) {
    int64_t* ptr = path.ptr.as<int64_t>();
    ptr[0] = 0;
    std::partial_sum(ptr, ptr + num_roots + 1, ptr);
  }
  return sample;
}

}  // namespace metapath
