#include "request.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "random.h"

namespace metapath {
namespace {

// A group should be wide enough to overlap its cache misses, yet fit the L2
// cache. Tuned with benchmarks/samplers.
constexpr double kRowsPerGroup = 1 << 15;
constexpr double kMaxGroupSize = 256;
constexpr int kGroupsPerThread = 12;
// Less work than this is done before a second thread has woken up.
constexpr double kMinParallelRows = 1 << 12;

}  // namespace

std::span<const int64_t> Sample::group_ptr(int path, int64_t group) const {
  const int64_t first = group * group_size;
  const size_t size = std::min(group_size, num_roots - first) + 1;
  return {paths[path].ptr.as<int64_t>() + first, size};
}

Request::Request(const OutputSpec& output, std::span<const int64_t> roots,
                 const Conditions& conditions, uint64_t seed, Layout layout,
                 int num_threads)
    : budget(output.max_bytes),
      conditions(conditions),
      output_(output),
      roots_(roots),
      key_(random_at(seed, 0)),
      layout_(layout),
      sample_{std::ssize(roots), /*group_size=*/1, num_threads, {}, {}} {}

std::span<const int64_t> Request::roots(int64_t group) const {
  const auto rest = roots_.subspan(first_root(group));
  return rest.first(std::min<size_t>(rest.size(), sample_.group_size));
}

std::span<int64_t> Request::counts(int path, int64_t group) {
  int64_t* ptr = sample_.paths[path].ptr.as<int64_t>();
  return {ptr + first_root(group) + 1, roots(group).size()};
}

Piece& Request::claim(int path, int64_t group) {
  const std::span<const int64_t> own = counts(path, group);
  reserve_output(path, std::reduce(own.begin(), own.end()),
                 std::ranges::max(own));
  return sample_.paths[path].pieces[group];
}

void Request::divide(double rows_per_root) {
  // 1. Choose the threads and the groups.
  const int64_t num_roots = sample_.num_roots;
  if (rows_per_root * num_roots < kMinParallelRows) sample_.num_threads = 1;
  int64_t size = std::clamp(kRowsPerGroup / rows_per_root, 1.0, kMaxGroupSize);
  if (sample_.num_threads > 1) {
    size = std::clamp<int64_t>(
        num_roots / (sample_.num_threads * kGroupsPerThread), 1, size);
  }
  sample_.group_size = size;
  sample_.arenas.resize(sample_.num_threads);
  sample_.paths.resize(output_.paths.size());

  // 2. Set aside what is needed however few rows there are.
  const size_t ptr_bytes = (num_roots + 1) * sizeof(int64_t);
  budget.charge(1.0 * sample_.paths.size() *
                (ptr_bytes + sample_.num_groups() * sizeof(Piece)));
  for (int i = 0; i < std::ssize(sample_.paths); ++i) {
    sample_.paths[i].pieces.resize(sample_.num_groups());
    sample_.paths[i].ptr = Buffer(ptr_bytes);
    reserve_output(i, /*num_rows=*/0, output_.min_slots);
  }
}

void Request::reserve_output(int path, int64_t num_rows, int32_t num_slots) {
  std::atomic_ref widest(sample_.paths[path].num_slots);
  int32_t before = widest;
  while (before < num_slots &&
         !widest.compare_exchange_weak(before, num_slots)) {
  }
  const double rows = layout_ == Layout::kPacked
                          ? num_rows
                          : 1.0 * roots_.size() * (num_slots - before);
  const int width = output_.paths[path].size();
  const int columns = width + (output_.edge_ids ? width - 1 : 0);
  if (rows > 0) budget.charge(rows * columns * sizeof(int64_t));
}

// Turns the counts into offsets.
Sample Request::finish() {
  for (PathSample& path : sample_.paths) {
    int64_t* ptr = path.ptr.as<int64_t>();
    ptr[0] = 0;
    std::partial_sum(ptr, ptr + sample_.num_roots + 1, ptr);
  }
  return std::move(sample_);
}

}  // namespace metapath
