// Bounded breadth-first search from many roots.
//
// A thread takes a group of roots through the whole prefix tree. Each draw is
// keyed by seed, root, prefix and the parent's rank within its root, so neither
// the grouping nor the schedule can change it.
#pragma once

#include "plan.h"
#include "request.h"

namespace metapath {

// Draws the instances of all metapaths.
Sample draw(const InstancePlan& plan, Request& request);

}  // namespace metapath
