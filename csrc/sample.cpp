#include "sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "hop.h"
#include "random.h"
#include "slots.h"
#include "subset.h"

namespace metapath {
namespace {

// Hubs are reached more often than other nodes, so the usual fan-out lies
// between λ and the mean degree.
RowsPerRoot estimate_rows(const InstancePlan& plan) {
  std::vector<RowsPerRoot> by_depth(plan.hops.size() + 1, {1, 1});
  RowsPerRoot rows{/*most=*/1, /*usual=*/1};
  for (const Hop& hop : plan.hops) {
    const double bound = hop.num_neighbors;
    const double degree = hop.csr.num_edges() / (hop.csr.num_rows + 1.0);
    const auto [most, usual] = by_depth[hop.depth - 1];
    by_depth[hop.depth] = {most * bound,
                           usual * std::sqrt(bound * std::min(bound, degree))};
    rows.most = std::max(rows.most, by_depth[hop.depth].most);
    rows.usual += by_depth[hop.depth].usual;
  }
  return rows;
}

class Worker {
 public:
  Worker(const InstancePlan& plan, Request& request, Arena& arena)
      : plan_(plan),
        request_(request),
        arena_(arena),
        expander_(request.conditions, request.budget),
        frontiers_(1 + std::ranges::max_element(plan.hops, {}, &Hop::depth)->depth) {}

  void draw_group(int64_t group) {
    start(group);
    for (int number = 0; number < std::ssize(plan_.hops); ++number) {
      const Hop& hop = plan_.hops[number];
      blaming(hop.path, [&] {
        expander_.expand(hop, number, group_, frontiers_[hop.depth - 1],
                         frontiers_[hop.depth], is_kept_whole(hop) ? &arena_ : nullptr);
        if (hop.ends_path) finish(hop, group);
      });
    }
  }

 private:
  bool is_kept_whole(const Hop& hop) const {
    return hop.ends_path && plan_.max_instances == kUnbounded;
  }

  void start(int64_t group) {
    const std::span<const int64_t> roots = request_.roots(group);
    Frontier& frontier = frontiers_[0];
    frontier.nodes = frontier.storage.reset(roots.size(), request_.budget);
    std::ranges::copy(roots, frontier.nodes);
    frontier.ptr = {frontier.offsets.data(), roots.size() + 1};
    std::iota(frontier.ptr.begin(), frontier.ptr.end(), 0);
    group_.first_root = request_.first_root(group);
    group_.keys = {keys_.data(), roots.size()};
    request_.key_roots(roots, keys_.data());
  }

  // Saves the rows of a finished metapath, or a uniform subset where a root has
  // too many. Longer metapaths go on from all rows.
  void finish(const Hop& hop, int64_t group) {
    const Frontier& frontier = frontiers_[hop.depth];
    const int32_t cap = plan_.max_instances;
    const std::span<int64_t> counts = request_.counts(hop.path, group);

    int32_t num_rows = 0;
    for (size_t r = 0; r < counts.size(); ++r) {
      num_rows += counts[r] = std::min(frontier.ptr[r + 1] - frontier.ptr[r], cap);
    }
    Piece& piece = request_.claim(hop.path, group);
    if (num_rows < frontier.size()) choose_rows(hop, frontier);

    piece.nodes = is_kept_whole(hop)
                      ? frontier.nodes
                      : save(frontier.nodes, frontier.ptr, hop.depth + 1, num_rows);
    if (plan_.edge_ids) {
      piece.edges = save(frontier.edges.data(), frontier.ptr, hop.depth, num_rows);
    }
  }

  // Lists in `kept_` the rows that stay, for each root that has too many.
  void choose_rows(const Hop& hop, const Frontier& frontier) {
    const int32_t cap = plan_.max_instances, num_roots = group_.keys.size();
    std::vector<int32_t> crowded, size(num_roots), slot(num_roots);
    std::vector<uint64_t> key(num_roots);
    nest_streams(group_.keys, ~hop.key, key.data());
    for (int32_t r = 0; r < num_roots; ++r) {
      size[r] = frontier.ptr[r + 1] - frontier.ptr[r];
      slot[r] = crowded.size() * cap;
      if (size[r] > cap) crowded.push_back(r);
    }
    int32_t* kept = kept_.reset(crowded.size() * cap, request_.budget);
    drawer_.draw({crowded, key.data(), size.data(), slot.data()}, cap, kept,
                 request_.budget);
    for (const int32_t r : crowded) {  // Equal prefixes stay adjacent.
      std::sort(kept + slot[r], kept + slot[r] + cap,
                [&](int32_t a, int32_t b) { return pacer_.count(1), a < b; });
    }
  }

  template <typename T>
  T* save(const T* rows, std::span<const int32_t> ptr, int64_t width,
          int64_t num_rows) {
    const int32_t cap = plan_.max_instances;
    const int32_t* kept = kept_.data();
    T* saved = arena_.allocate<T>(num_rows * width, request_.budget);
    T* out = saved;
    for (size_t r = 0; r + 1 < ptr.size(); ++r) {
      const T* own = rows + ptr[r] * width;
      const int32_t found = ptr[r + 1] - ptr[r];
      if (found <= cap) {
        in_slices(found * width, [&](int64_t begin, int64_t end) {
          out = std::copy(own + begin, own + end, out);
        });
        continue;
      }
      for (int32_t i = 0; i < cap; ++i) {
        out = std::copy_n(own + *kept++ * width, width, out);
        pacer_.count(width);
      }
    }
    return saved;
  }

  const InstancePlan& plan_;
  Request& request_;
  Arena& arena_;
  Expander expander_;
  std::vector<Frontier> frontiers_;  // One for each depth.
  Group group_;
  std::array<uint64_t, kMaxGroupSize> keys_;
  SubsetDrawer drawer_;
  Pacer pacer_;
  Scratch<int32_t> kept_;
};

}  // namespace

Sample draw(const InstancePlan& plan, Request& request) {
  return request.run<Worker>(plan, estimate_rows(plan));
}

}  // namespace metapath
