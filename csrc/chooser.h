// The draws that depend on weights, recency or excluded links, one row at a
// time.
//
// Drawing without replacement is drawing with it and keeping the first λ
// distinct eligible edges. On a long row that takes few tries. Where it does
// not, a pass over the row draws the rest; the tries are independent, so giving
// up on them biases nothing.
#pragma once

#include <cstdint>
#include <span>

#include "budget.h"
#include "conditions.h"
#include "node_set.h"
#include "plan.h"

namespace metapath {

// A partial instance that is to grow.
struct Parent {
  const int32_t* nodes;  // [hop.depth]
  int64_t row;           // Where the edges in its time span start in `col`,
  int32_t degree;        // and their number.
  uint64_t key;          // Its random stream.
  std::span<const Step> excluded;
};

// Owns the work arrays of one thread.
class Chooser {
 public:
  explicit Chooser(Budget& budget) : budget_(budget), chosen_(budget) {}

  // Returns the offsets in the parent's row of min(num_neighbors, eligible
  // edges) edges. They last until the next call.
  std::span<const int32_t> choose(const Hop& hop, const Parent& parent);

 private:
  class Row;
  struct Entrant {
    double score;
    int32_t offset;
  };

  void take_latest(const Row& row, int32_t k);
  void try_at_random(const Row& row, int32_t k, uint64_t key);
  void draw_the_rest(const Row& row, int32_t k, uint64_t key);

  Budget& budget_;
  NodeSet chosen_;  // Of offsets.
  Scratch<Entrant> entrants_;
};

}  // namespace metapath
