// A uniform subset of the distinct nodes at which the walks from a root end.
//
// The set of reached nodes is expanded hop by hop. Before a hop that would be
// costly, part of that cost goes to rejection sampling, in one of two ways:
//
// - Propose any node of the end type, and search backwards from it for a node
//   reached so far. This is quick where the root reaches much of the graph.
// - On the last hop, propose one of its edges, and accept it only if it is the
//   first edge from the reached set to its end (Karp, Luby and Madras, 1989).
//   This is quick where few edges share an end.
//
// Either way all ends are equally likely to be accepted. Effort is checked only
// between proposals, and what was accepted is kept when expansion resumes. So
// each new pick is uniform over the ends not yet picked: the draw is exact.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "budget.h"
#include "node_set.h"
#include "plan.h"

namespace metapath {

// Owns the work arrays of one thread.
class Reach {
 public:
  explicit Reach(Budget& budget)
      : budget_(budget), reached_(budget), next_(budget), picked_(budget) {}

  // Returns min(k, ends) ends, which stay valid until the next call.
  std::span<const int32_t> draw_ends(std::span<const Link> links, int32_t root,
                                     int32_t k, uint64_t key);

 private:
  int64_t count_edges(const Csr& csr);
  void expand(const Link& link);
  void propose_nodes(std::span<const Link> rest, int64_t allowance);
  bool leads_back(std::span<const Link> rest, int32_t node);
  void propose_edges(const Link& link, int64_t num_edges, int64_t allowance);
  void pick_among_reached();
  uint32_t random(uint32_t bound);

  Budget& budget_;
  NodeSet reached_, next_, picked_;
  Scratch<int64_t> edges_before_;  // For each reached node, and their total.
  // What the backward searches have learnt, for each hop beyond `reached_`.
  std::vector<NodeSet> live_, dead_;

  int32_t wanted_ = 0;
  int64_t effort_ = 0;  // In units of one edge expanded.
  uint64_t key_ = 0, num_drawn_ = 0;
};

}  // namespace metapath
