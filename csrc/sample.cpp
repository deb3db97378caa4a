#include "sample.h"

#include <algorithm>
#include <numeric>

#include "hop.h"
#include "random.h"
#include "subset.h"

namespace metapath {
namespace {

// The most rows that one root can have after any hop.
double widest_frontier(const InstancePlan& plan) {
  std::vector<double> width = {1};
  double widest = 1;
  for (const Hop& hop : plan.hops) {
    width.resize(hop.depth);
    width.push_back(width.back() * hop.num_neighbors);
    widest = std::max(widest, width.back());
  }
  return widest;
}

class Worker {
 public:
  Worker(const InstancePlan& plan, Request& request, Arena& arena)
      : plan_(plan),
        request_(request),
        arena_(arena),
        expander_(request.conditions, request.budget) {
    frontiers_.resize(1 + std::ranges::max(plan.hops, {}, &Hop::depth).depth);
  }

  void draw_group(int64_t group) {
    start(group);
    for (int number = 0; number < std::ssize(plan_.hops); ++number) {
      const Hop& hop = plan_.hops[number];
      blaming(hop.path, [&] {
        expander_.expand(hop, number, group_, frontiers_[hop.depth - 1],
                         frontiers_[hop.depth],
                         is_kept_whole(hop) ? &arena_ : nullptr);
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
    frontier.ptr.resize(roots.size() + 1);
    std::iota(frontier.ptr.begin(), frontier.ptr.end(), 0);
    group_.first_root = request_.first_root(group);
    group_.keys.resize(roots.size());
    std::ranges::transform(roots, group_.keys.begin(), [&](int64_t root) {
      return request_.root_key(root);
    });
  }

  // Saves the rows of a finished metapath, or a uniform subset where a root has
  // too many. Longer metapaths go on from all rows.
  void finish(const Hop& hop, int64_t group) {
    const Frontier& frontier = frontiers_[hop.depth];
    const int32_t cap = plan_.max_instances;
    const std::span<int64_t> counts = request_.counts(hop.path, group);

    draws_.clear();
    int32_t num_rows = 0;
    for (size_t r = 0; r < group_.keys.size(); ++r) {
      const int32_t found = frontier.ptr[r + 1] - frontier.ptr[r];
      if (found > cap) {
        const uint64_t key = random_at(group_.keys[r], ~hop.key);
        draws_.push_back(
            {key, found, static_cast<int32_t>(draws_.size()) * cap});
      }
      num_rows += counts[r] = std::min(found, cap);
    }
    Piece& piece = request_.claim(hop.path, group);
    int32_t* kept = kept_.reset(draws_.size() * cap, request_.budget);
    drawer_.draw(draws_, cap, kept, request_.budget);
    for (const Draw& draw : draws_) {  // Equal prefixes stay adjacent.
      std::sort(kept + draw.slot, kept + draw.slot + cap);
    }

    piece.nodes = is_kept_whole(hop) ? frontier.nodes
                                     : save(frontier.nodes, frontier.ptr,
                                            hop.depth + 1, num_rows);
    if (plan_.edge_ids) {
      piece.edges =
          save(frontier.edges.data(), frontier.ptr, hop.depth, num_rows);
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
        out = std::copy_n(own, found * width, out);
        continue;
      }
      for (int32_t i = 0; i < cap; ++i) {
        out = std::copy_n(own + *kept++ * width, width, out);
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
  SubsetDrawer drawer_;
  std::vector<Draw> draws_;
  Scratch<int32_t> kept_;
};

}  // namespace

Sample draw(const InstancePlan& plan, Request& request) {
  return request.run<Worker>(plan, widest_frontier(plan));
}

}  // namespace metapath
