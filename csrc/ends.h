// Draws distinct end nodes of metapaths from many roots. reach.h has the
// method. A draw is keyed by seed, root and metapath.
#pragma once

#include "plan.h"
#include "request.h"

namespace metapath {

// Returns rows of (root, end node).
Sample draw(const EndPlan& plan, Request& request);

}  // namespace metapath
