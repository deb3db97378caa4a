#include "request.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "random.h"

namespace metapath {
namespace {

// A group should be wide enough to overlap its cache misses, yet fit the L2
// cache. Tuned with benchmarks/samplers.
constexpr double kRowsPerGroup = 1 << 15;
// Several groups for each thread even out the work, if each is worth starting.
constexpr double kMaxGroupsPerThread = 12, kMinRowsPerGroup = 1 << 13;

VECTORIZED void key_each(const Request& request, std::span<const int64_t> roots,
                         uint64_t* keys) noexcept {
#pragma omp simd
  for (size_t r = 0; r < roots.size(); ++r) keys[r] = request.root_key(roots[r]);
}

VECTORIZED std::pair<int64_t, int64_t> sum_and_max(
    std::span<const int64_t> counts) noexcept {
  int64_t sum = 0, most = 0;
  for (const int64_t count : counts) sum += count, most = std::max(most, count);
  return {sum, most};
}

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

void Request::key_roots(std::span<const int64_t> roots, uint64_t* keys) const {
  key_each(*this, roots, keys);
}

std::span<int64_t> Request::counts(int path, int64_t group) {
  int64_t* ptr = sample_.paths[path].ptr.as<int64_t>();
  return {ptr + first_root(group) + 1, roots(group).size()};
}

Piece& Request::claim(int path, int64_t group) {
  const auto [num_rows, num_slots] = sum_and_max(counts(path, group));
  reserve_output(path, num_rows, num_slots);
  return sample_.paths[path].pieces[group];
}

void Request::divide(RowsPerRoot rows) {
  // 1. Choose the threads and the groups.
  const int64_t num_roots = sample_.num_roots;
  const double worth = std::fmin(rows.usual, 1e9) * num_roots / kMinRowsPerGroup;
  const int num_threads = sample_.num_threads =
      std::clamp<double>(worth, 1, sample_.num_threads);
  int64_t size = std::clamp<double>(kRowsPerGroup / rows.most, 1, kMaxGroupSize);
  if (num_threads > 1) {
    const int64_t each = std::min(worth / num_threads, kMaxGroupsPerThread);
    size = std::min(size, ceil_div(num_roots, num_threads * each));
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
  while (before < num_slots && !widest.compare_exchange_weak(before, num_slots)) {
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
