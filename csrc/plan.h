// What to sample, and in what shape to return it.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "csr.h"

namespace metapath {

constexpr int32_t kUnbounded = std::numeric_limits<int32_t>::max();
// The most roots that a thread takes at once.
constexpr int kMaxGroupSize = 256;

struct OutputSpec {
  // For each metapath, the node type of each column. Roots are of type 0.
  std::vector<std::vector<int>> paths;
  std::vector<int64_t> num_nodes;  // For each node type.
  int32_t max_instances;           // Per root and metapath, or kUnbounded.
  int32_t min_slots;               // K is at least this.
  bool edge_ids;
  double max_bytes;
};

struct Hop {
  Csr csr;
  int depth;              // 1 for a hop that leaves the root.
  int32_t num_neighbors;  // At most the largest degree, as a rule.
  uint64_t key;           // Names the prefix that ends with this hop.
  // Positions on the instance whose nodes this hop may not return to.
  std::vector<int> banned;
  int path;        // A metapath that contains this hop,
  bool ends_path;  // and whether it ends here.
  // If the relation has times: how far before its root's time an edge may lie,
  // or -1 for any distance; and whether to take the latest edges, not any.
  int64_t window;
  bool latest_first;
  // Whether to draw exactly `num_neighbors` edges, each from the whole row.
  // Nothing may be banned, excluded, weighted or timed then.
  bool with_replacement;
};

// The metapaths form a prefix tree whose nodes are hops, so a prefix that
// several of them share is drawn once.
struct InstancePlan : OutputSpec {
  std::vector<Hop> hops;  // In depth-first order.
};

// A relation, and its transpose.
struct Link {
  Csr out, in;
};

struct Chain {
  std::vector<Link> links;
  uint64_t key;  // Names the metapath.
};

struct EndPlan : OutputSpec {
  std::vector<Chain> chains;  // One for each metapath.
};

}  // namespace metapath
