// A set of nodes that lists its members, and so empties in their time rather
// than the graph's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "budget.h"
#include "parallel.h"

namespace metapath {

class NodeSet {
 public:
  explicit NodeSet(Budget& budget) : budget_(&budget) {}

  // Empties the set, and lets it hold the nodes below `num_nodes`.
  void reset(int64_t num_nodes) {
    for (const int32_t node : members()) words_.items()[node >> 6] = 0;
    members_.clear();
    if (const int64_t more = ceil_div(num_nodes, 64) - words_.size(); more > 0) {
      std::fill_n(words_.make_room(more, *budget_), more, 0);
      words_.grow(more);
    }
  }

  bool contains(int32_t node) const {
    return words_.items()[node >> 6] >> (node & 63) & 1;
  }

  void insert(int32_t node) { insert({&node, 1}); }

  // Whether a node is new cannot be predicted, so this does not branch on it.
  void insert(std::span<const int32_t> nodes) {
    uint64_t* words = words_.items().data();
    int32_t* const begin = members_.make_room(nodes.size(), *budget_);
    int32_t* end = begin;
    for (const int32_t node : nodes) {
      const uint64_t word = words[node >> 6], bit = uint64_t{1} << (node & 63);
      words[node >> 6] = word | bit;
      *end = node;
      end += !(word & bit);
    }
    members_.grow(end - begin);
  }

  // In order of insertion. The caller may reorder them.
  std::span<int32_t> members() const { return members_.items(); }
  int64_t size() const { return members_.size(); }

 private:
  Budget* budget_;
  List<uint64_t> words_;
  List<int32_t> members_;
};

}  // namespace metapath
