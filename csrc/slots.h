// The branch-free loops of a hop. Parent p owns the slots [first[p], first[p +
// 1]). All loops may touch up to kLanes items past the end of an array.
#pragma once

#include <cstdint>
#include <span>

namespace metapath {

// Sets each slot's parent, and its offset to its rank among that parent's
// slots.
void take_leading_edges(std::span<const int32_t> first, int32_t* parent,
                        int32_t* offset) noexcept;

// Sets `node` to -1 in each slot where it equals visited[parent * stride].
void strike_visited(std::span<const int32_t> first, const int32_t* visited,
                    int64_t stride, int32_t* work, int32_t* node) noexcept;

// Returns how many of `size` nodes are -1.
int32_t count_struck(const int32_t* node, int32_t size) noexcept;

// For each slot whose node is not -1, writes a row: the `width` nodes of its
// parent's prefix, then the node. Returns the end of the rows.
int32_t* write_rows(const int32_t* prefixes, int64_t width,
                    const int32_t* parent, std::span<const int32_t> node,
                    int32_t* rows) noexcept;

}  // namespace metapath
