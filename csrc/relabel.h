// Renumbers the nodes of a sample from zero, for each node type.
//
// A bitmap marks the nodes in use, and the number of marks before a node is its
// rank. That needs no hashing, comes out the same for any thread count, and
// lists the nodes in ascending order, which suits the gathering of features.
// It costs O(ids in the sample + nodes in the graph / 64).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "buffer.h"
#include "plan.h"
#include "request.h"

namespace metapath {

// The original ids of one type's nodes, in their new order.
struct NodeList {
  int64_t size = 0;
  Buffer ids;  // int64 [size]
};

// Rewrites `sample` in place and returns one list for each node type. Root r
// becomes node r, even if it repeats; elsewhere on an instance a repeated root
// goes by its first number.
std::vector<NodeList> relabel(const OutputSpec& spec, std::span<const int64_t> roots,
                              Sample& sample);

}  // namespace metapath
