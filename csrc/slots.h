// The branch-free loops of a hop. Owner p has the slots from first[p] up to
// first[p + 1]. Loops may touch up to kLanes items past the end of a work
// array.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "subset.h"

namespace metapath {

// Sets keys[i] to the `number`-th of the stream streams[i].
void nest_streams(std::span<const uint64_t> streams, uint64_t number,
                  uint64_t* keys) noexcept;

// Gives the slots of owner p the numbers of the stream streams[p], in turn.
void key_slots(std::span<const int32_t> first, const uint64_t* streams,
               uint64_t* keys) noexcept;

// Sets each slot's offset to its rank among its owner's slots.
void rank_slots(std::span<const int32_t> first, int32_t* offset) noexcept;

struct Quota {
  int32_t bound;  // An owner with more items than this has to choose.
  int32_t most;   // Slots of one owner.
  bool reuses;    // Whether one item is enough to fill them all.
};

// Reads where the row of each owner begins and ends. Writes its start, its
// degree and its first slot, and lists those that have to choose. Returns the
// numbers of slots and of those.
std::pair<int64_t, int32_t> allot_slots(const int64_t* bounds, int32_t size,
                                        Quota quota, int64_t* row, int32_t* degree,
                                        int32_t* first, int32_t* choosing) noexcept;

// Sets each slot's owner. No owner has more than `most` slots.
void own_slots(std::span<const int32_t> first, int32_t most, int32_t* owner) noexcept;

// Copies each row of at most `bound` items to its owner's slots, and garbage to
// the others.
void copy_short_rows(std::span<const int32_t> first, const int32_t* degree,
                     int32_t bound, const Items& items, int64_t* work,
                     int32_t* node) noexcept;

// Sets `node` to -1 in each slot where it equals visited[owner * stride].
void strike_visited(std::span<const int32_t> first, const int32_t* visited,
                    int64_t stride, int32_t* work, int32_t* node) noexcept;

// Returns how many of `size` nodes are -1.
int32_t count_struck(const int32_t* node, int32_t size) noexcept;

// For each slot whose node is not -1, writes a row: the `width` nodes of its
// parent's prefix, then the node. Returns the end of the rows.
int32_t* write_rows(const int32_t* prefixes, int64_t width, const int32_t* parent,
                    std::span<const int32_t> node, bool may_be_struck,
                    int32_t* rows) noexcept;

}  // namespace metapath
