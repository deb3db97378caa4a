#include "ends.h"

#include <algorithm>
#include <vector>

#include "interrupt.h"
#include "random.h"
#include "reach.h"

namespace metapath {
namespace {

// Finding an end node costs about as much as drawing this many instances.
constexpr double kRowsPerEnd = 8;

class Worker {
 public:
  Worker(const EndPlan& plan, Request& request, Arena& arena)
      : plan_(plan), request_(request), arena_(arena), reach_(request.budget) {}

  void draw_group(int64_t group) {
    for (int path = 0; path < std::ssize(plan_.chains); ++path) {
      blaming(path, [&] { draw_path(path, group); });
    }
  }

 private:
  void draw_path(int path, int64_t group) {
    const Chain& chain = plan_.chains[path];
    const std::span<const int64_t> roots = request_.roots(group);
    const std::span<int64_t> counts = request_.counts(path, group);
    ends_.clear();
    for (size_t r = 0; r < roots.size(); ++r) {
      const uint64_t key = random_at(request_.root_key(roots[r]), chain.key);
      const std::span<const int32_t> found =
          reach_.draw_ends(chain.links, roots[r], plan_.max_instances, key);
      poll_interrupt();
      counts[r] = found.size();
      ends_.append(found, request_.budget);
    }

    Piece& piece = request_.claim(path, group);
    int32_t* out = piece.nodes =
        arena_.allocate<int32_t>(2 * ends_.size(), request_.budget);
    const int32_t* end = ends_.items().data();
    for (size_t r = 0; r < roots.size(); ++r) {
      for (int64_t i = 0; i < counts[r]; ++i) {
        *out++ = static_cast<int32_t>(roots[r]);
        *out++ = *end++;
      }
    }
  }

  const EndPlan& plan_;
  Request& request_;
  Arena& arena_;
  Reach reach_;
  List<int32_t> ends_;  // Of one group.
};

}  // namespace

Sample draw(const EndPlan& plan, Request& request) {
  const double rows = kRowsPerEnd * (plan.max_instances + 1.0);
  return request.run<Worker>(plan, {rows, rows});
}

}  // namespace metapath
