// What one call adds to a plan: the time of each root, and the links that its
// instances may not cross.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace metapath {

// A step that is forbidden.
struct Step {
  int32_t from, to;
  auto operator<=>(const Step&) const = default;
};

// Which way a hop could cross an excluded link. These are bits.
enum Crossing { kNever = 0, kFromSource = 1, kFromTarget = 2, kEitherWay = 3 };

class Exclusions {
 public:
  Exclusions() = default;

  // `source` and `target` are [num_groups, group_size] valid ids. There is a
  // group for each root, or one for all. `crossings` has an entry for each hop.
  Exclusions(const int64_t* source, const int64_t* target, int64_t num_groups,
             int64_t group_size, std::vector<int> crossings);

  bool affect(int hop) const {
    return !crossings_.empty() && crossings_[hop] != kNever;
  }

  // The steps from `node` that a hop may not take for a root, in order.
  std::span<const Step> leaving(int hop, int64_t root, int32_t node) const;

 private:
  int64_t num_groups_ = 0;
  std::vector<int> crossings_;
  // By crossing; each group is sorted.
  std::array<std::vector<Step>, 4> steps_;
};

struct Conditions {
  std::vector<int64_t> time;  // For each root. Empty if the plan has no times.
  Exclusions exclusions;
};

}  // namespace metapath
