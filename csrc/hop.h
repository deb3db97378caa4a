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
// Times only narrow a row. Where weights, recency or an excluded link bear on
// it, a Chooser fills its slots instead. The rest of the hop is the same.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "budget.h"
#include "chooser.h"
#include "conditions.h"
#include "interrupt.h"
#include "plan.h"
#include "subset.h"
#include "time_span.h"

namespace metapath {

// The partial instances of some roots after `depth` hops, root by root.
struct Frontier {
  Frontier() {}  // Leaves the arrays uninitialised.

  int32_t* nodes;  // [size, depth + 1], in `storage` or an arena.
  Scratch<int32_t> storage;
  Scratch<int64_t> edges;  // [size, depth], if edge ids are wanted.
  std::span<int32_t> ptr;  // [num_roots + 1], in `offsets`.
  std::array<int32_t, kMaxGroupSize + 1> offsets;

  int32_t size() const { return ptr.back(); }
};

// Consecutive roots of a request.
struct Group {
  int64_t first_root;
  std::span<const uint64_t> keys;  // The random stream of each.
};

// Owns the work arrays of one thread.
class Expander {
 public:
  Expander(const Conditions& conditions, Budget& budget)
      : conditions_(conditions), budget_(budget), chooser_(budget) {}

  // Grows each instance in `from` by min(num_neighbors, eligible edges) edges.
  // `number` is the hop's place in its plan. The nodes go to `arena`, if given.
  void expand(const Hop& hop, int number, const Group& group, const Frontier& from,
              Frontier& to, Arena* arena);

 private:
  // A run of ineligible edges within a row.
  struct Gap {
    int32_t begin;
    int32_t size;
  };

  std::span<const int32_t> slot_bounds(const Frontier& from) const {
    return {first_.data(), static_cast<size_t>(from.size()) + 1};
  }

  Items neighbors(const Hop& hop) const;

  void find_rows(const Hop& hop, const Group& group, const Frontier& from);
  void draw_uniformly(const Hop& hop, const Frontier& from);
  void draw_with_replacement(const Hop& hop, const Frontier& from);
  void draw_conditionally(const Hop& hop, int number, const Group& group,
                          const Frontier& from);
  void choose_for(const Hop& hop, const Frontier& from, int32_t p, uint64_t key,
                  std::span<const Step> excluded);
  std::span<int32_t> drop_spares(const Hop& hop, const Draws& draws);
  Draws redraw(const Hop& hop, const Frontier& from, std::span<int32_t> parents);
  void append_nodes(const Hop& hop, const Frontier& from, bool may_be_struck,
                    Frontier& to, Arena* arena) const;
  void append_edges(const Hop& hop, const Frontier& from, Frontier& to) const;

  const Conditions& conditions_;
  Budget& budget_;
  Chooser chooser_;
  SubsetDrawer drawer_;
  TimeFilter time_filter_;
  Pacer pacer_;
  Scratch<uint64_t> streams_;  // Of this hop, for each root.
  Scratch<int32_t> listed_;
  std::span<int32_t> choosing_;  // The parents with over λ edges, in `listed_`.
  Scratch<Gap> gaps_;

  // For each partial instance, or parent:
  Scratch<int64_t> row_;     // Where the row of its last node starts in `col`.
  Scratch<int64_t> bounds_;  // Two for each.
  Scratch<uint64_t> key_;
  Scratch<int32_t> degree_;
  Scratch<int32_t> first_;        // Its first slot. One more entry closes the last.
  Scratch<uint64_t> second_key_;  // These two are set only for a redraw.
  Scratch<int32_t> num_eligible_;

  // For each chosen edge, or slot:
  int32_t num_slots_ = 0;
  Scratch<int32_t> parent_;
  Scratch<int32_t> offset_;   // Within the parent's row.
  Scratch<int32_t> visited_;  // A node that its parent has seen.
  Scratch<int32_t> node_;     // Where it leads, or -1 if it is not eligible.
};

}  // namespace metapath
