#include "conditions.h"

#include <algorithm>
#include <utility>

#include "interrupt.h"

namespace metapath {

Exclusions::Exclusions(const int64_t* source, const int64_t* target, int64_t num_groups,
                       int64_t group_size, std::vector<int> crossings)
    : num_groups_(num_groups), crossings_(std::move(crossings)) {
  Pacer pacer;
  for (const int crossing : crossings_) {
    std::vector<Step>& steps = steps_[crossing];
    if (crossing == kNever || !steps.empty()) continue;
    for (int64_t group = 0; group < num_groups; ++group) {
      const size_t begin = steps.size();
      for (int64_t i = group * group_size; i < (group + 1) * group_size; ++i) {
        const int32_t u = source[i], v = target[i];
        if (crossing & kFromSource) steps.push_back({u, v});
        if (crossing & kFromTarget) steps.push_back({v, u});
      }
      std::sort(steps.begin() + begin, steps.end(),
                [&](Step a, Step b) { return pacer.count(1), a < b; });
    }
  }
}

std::span<const Step> Exclusions::leaving(int hop, int64_t root, int32_t node) const {
  if (!affect(hop)) return {};
  const std::span steps(steps_[crossings_[hop]]);
  const size_t size = steps.size() / num_groups_;
  const auto group = steps.subspan(num_groups_ == 1 ? 0 : root * size, size);
  return {std::ranges::lower_bound(group, node, {}, &Step::from),
          std::ranges::upper_bound(group, node, {}, &Step::from)};
}

}  // namespace metapath
