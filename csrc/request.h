// What the threads of one request share, whatever it draws.
//
// Threads take groups of consecutive roots. K is known only at the end; until
// then the finished rows wait in a compact form.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "budget.h"
#include "buffer.h"
#include "conditions.h"
#include "parallel.h"
#include "plan.h"
#include "random.h"

namespace metapath {

enum class Layout { kPadded, kPacked };

// The finished rows of one metapath for one group of roots.
struct Piece {
  int32_t* nodes;  // [rows, columns]
  int64_t* edges;  // [rows, columns - 1], or null.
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

  int64_t num_groups() const { return ceil_div(num_roots, group_size); }
  // The part of a path's `ptr` that covers a group: one more than its roots.
  std::span<const int64_t> group_ptr(int path, int64_t group) const;
};

struct RowsPerRoot {
  double most;   // At one time.
  double usual;  // Over all hops.
};

// Throws OverBudget once it is certain that the work and the output, laid out
// as `layout`, exceed `output.max_bytes`.
class Request {
 public:
  // The roots must be valid ids.
  Request(const OutputSpec& output, std::span<const int64_t> roots,
          const Conditions& conditions, uint64_t seed, Layout layout, int num_threads);

  // Gives each thread a `Worker(plan, request, arena)`, and calls its
  // `draw_group(group)`.
  template <typename Worker, typename Plan>
  Sample run(const Plan& plan, RowsPerRoot rows_per_root) {
    divide(rows_per_root);
    if (sample_.num_threads == 1) {
      Worker worker(plan, *this, sample_.arenas[0]);
      parallel_for(sample_.num_groups(), /*num_threads=*/1,
                   [&](int64_t group, int) { worker.draw_group(group); });
      return finish();
    }
    std::vector<std::unique_ptr<Worker>> workers(sample_.num_threads);
    const auto draw_group = [&](int64_t group, int id) {
      if (!workers[id]) {
        workers[id] = std::make_unique<Worker>(plan, *this, sample_.arenas[id]);
      }
      workers[id]->draw_group(group);
    };
    parallel_for(sample_.num_groups(), sample_.num_threads, draw_group);
    return finish();
  }

  int64_t first_root(int64_t group) const { return group * sample_.group_size; }
  std::span<const int64_t> roots(int64_t group) const;
  uint64_t root_key(int64_t root) const { return random_at(key_, root); }
  void key_roots(std::span<const int64_t> roots, uint64_t* keys) const;

  // Where a worker writes how many rows each root of a group has.
  std::span<int64_t> counts(int path, int64_t group);
  // Then this charges the output for them, to refuse a request before most of
  // it is drawn, and returns the piece to fill.
  Piece& claim(int path, int64_t group);

  Budget budget;
  const Conditions& conditions;

 private:
  void divide(RowsPerRoot rows);
  void reserve_output(int path, int64_t num_rows, int32_t num_slots);
  Sample finish();

  const OutputSpec& output_;
  std::span<const int64_t> roots_;
  uint64_t key_;
  Layout layout_;
  Sample sample_;
};

}  // namespace metapath
