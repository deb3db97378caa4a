#include "row_sorter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "simd.h"

namespace metapath {
namespace {

constexpr size_t kMaxCounted = 128;  // Tuned with benchmarks/transform.py.
constexpr int kDigitBits = 8;

VECTORIZED void rank_by_counting(const int32_t* col, int size,
                                 uint32_t* rank) noexcept {
  for (int first = 0; first < size; first += kLanes) {
    alignas(64) int32_t own[kLanes] = {}, before[kLanes] = {};
    std::copy_n(col + first, std::min(kLanes, size - first), own);
    for (int i = 0; i < size; ++i) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        before[lane] += col[i] < own[lane] + (i < first + lane);
      }
    }
    std::copy_n(before, kLanes, rank + first);
  }
}

}  // namespace

RowSorter::RowSorter(int64_t num_cols)
    : num_bits_(std::bit_width(static_cast<uint64_t>(num_cols))) {}

void RowSorter::sort(std::span<int32_t> col, int64_t* edge_id) {
  if (std::ranges::is_sorted(col)) return;
  if (rank_.size() < col.size() + kLanes) rank_.resize(col.size() + kLanes);
  if (col.size() <= kMaxCounted) {
    rank_by_counting(col.data(), col.size(), rank_.data());
    return move_to_ranks(col, edge_id);
  }
  for (int shift = 0; shift < num_bits_; shift += kDigitBits) {
    rank_by_digit(col, shift);
    move_to_ranks(col, edge_id);
  }
}

void RowSorter::rank_by_digit(std::span<const int32_t> col, int shift) {
  std::array<uint32_t, 1 << kDigitBits> next = {};
  const auto digit = [&](int32_t id) { return (id >> shift) & (next.size() - 1); };
  for (const int32_t id : col) ++next[digit(id)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
  for (size_t i = 0; i < col.size(); ++i) rank_[i] = next[digit(col[i])]++;
}

void RowSorter::move_to_ranks(std::span<int32_t> col, int64_t* edge_id) {
  old_col_.assign(col.begin(), col.end());
  for (size_t i = 0; i < col.size(); ++i) col[rank_[i]] = old_col_[i];
  if (!edge_id) return;
  old_edge_id_.assign(edge_id, edge_id + col.size());
  for (size_t i = 0; i < col.size(); ++i) edge_id[rank_[i]] = old_edge_id_[i];
}

}  // namespace metapath
