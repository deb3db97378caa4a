// Bounded breadth-first search from many roots.
//
// Threads take groups of consecutive roots through the whole prefix tree. Each
// draw is keyed by seed, root, prefix and the parent's rank within its root, so
// neither the grouping nor the schedule can change it. K is known only at the
// end; until then the finished rows wait in a compact form.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "budget.h"
#include "buffer.h"
#include "plan.h"

namespace metapath {

enum class Layout { kPadded, kPacked };

// The finished rows of one metapath for one group of roots.
struct Piece {
  int32_t* nodes;  // [rows, hops + 1]
  int64_t* edges;  // [rows, hops], or null.
};

struct PathSample {
  std::vector<Piece> pieces;  // One for each group.
  Buffer ptr;                 // int64 [num_roots + 1]
  int32_t num_slots;          // K
};

struct Sample {
  int64_t num_roots;
  int64_t group_size;
  int num_threads;  // As many as this much work is worth.
  std::vector<PathSample> paths;
  std::vector<Arena> arenas;  // They own the pieces.

  int64_t num_groups() const;
  // The part of a path's `ptr` that covers a group: one more than its roots.
  std::span<const int64_t> group_ptr(int path, int64_t group) const;
};

// Draws the instances of all metapaths. The roots must be valid ids. Throws
// OverBudget once it is certain that the work and the output, laid out as
// `layout`, exceed `plan.max_bytes`.
Sample draw_sample(const Plan& plan, std::span<const int64_t> roots,
                   uint64_t seed, Layout layout, int num_threads);

}  // namespace metapath
