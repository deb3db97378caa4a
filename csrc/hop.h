// One hop of the breadth-first search, for several roots at once.
//
// The work is split into flat passes over all partial instances. No load in a
// pass waits for another, so cache misses overlap, and almost no branch depends
// on a degree.
//
// Revisits are handled without searching the row, as a rule. A draw takes λ + 1
// edges from the whole row. If one leads to a banned node, that one goes; if
// none does, a random one goes; if several do, the draw is repeated among the
// eligible edges, which binary search finds. No step favours one eligible edge
// over another, so each subset of them is equally likely.
//
// Where weights, times or an excluded link bear on a row, a Chooser fills its
// slots instead. The rest of the hop is the same.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "budget.h"
#include "chooser.h"
#include "conditions.h"
#include "plan.h"
#include "subset.h"

namespace metapath {

// The partial instances of some roots after `depth` hops, root by root.
struct Frontier {
  int32_t* nodes;  // [size, depth + 1], in `storage` or an arena.
  Scratch<int32_t> storage;
  Scratch<int64_t> edges;    // [size, depth], if edge ids are wanted.
  std::vector<int32_t> ptr;  // [num_roots + 1]

  int32_t size() const { return ptr.back(); }
};

// Consecutive roots of a request.
struct Group {
  int64_t first_root;
  std::vector<uint64_t> keys;  // The random stream of each.
};

// Owns the work arrays of one thread.
class Expander {
 public:
  Expander(const Conditions& conditions, Budget& budget)
      : conditions_(conditions), budget_(budget), chooser_(budget) {}

  // Grows each instance in `from` by min(num_neighbors, eligible edges) edges.
  // `number` is the hop's place in its plan. The nodes go to `arena`, if given.
  void expand(const Hop& hop, int number, const Group& group,
              const Frontier& from, Frontier& to, Arena* arena);

 private:
  // A run of ineligible edges within a row.
  struct Gap {
    int32_t begin;
    int32_t size;
  };

  std::span<const int32_t> slot_bounds(const Frontier& from) const {
    return {first_.data(), static_cast<size_t>(from.size()) + 1};
  }

  void find_rows(const Hop& hop, const Frontier& from);
  void draw_plainly(const Hop& hop, const Group& group, const Frontier& from);
  void draw_conditionally(const Hop& hop, int number, const Group& group,
                          const Frontier& from);
  std::span<Draw> choose_edges(const Hop& hop, const Group& group,
                               const Frontier& from);
  void choose_with_replacement(const Hop& hop, const Group& group,
                               const Frontier& from);
  std::span<Draw> drop_spares(const Hop& hop, std::span<Draw> draws);
  void redraw(const Hop& hop, const Frontier& from, std::span<Draw> draws);
  void append_nodes(const Hop& hop, const Frontier& from, Frontier& to,
                    Arena* arena) const;
  void append_edges(const Hop& hop, const Frontier& from, Frontier& to) const;

  const Conditions& conditions_;
  Budget& budget_;
  Chooser chooser_;
  SubsetDrawer drawer_;
  Scratch<Draw> draws_;
  Scratch<Gap> gaps_;

  // For each partial instance, or parent:
  Scratch<int64_t> row_;  // Where the row of its last node starts in `col`.
  Scratch<int32_t> degree_;
  Scratch<int32_t> first_;  // Its first slot. One more entry closes the last.

  // For each chosen edge, or slot:
  int32_t num_slots_ = 0;
  Scratch<int32_t> parent_;
  Scratch<int32_t> offset_;   // Within the parent's row.
  Scratch<int32_t> visited_;  // A node that its parent has seen.
  Scratch<int32_t> node_;     // Where it leads, or -1 if it is not eligible.
};

}  // namespace metapath
