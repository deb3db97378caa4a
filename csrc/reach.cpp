#include "reach.h"

#include <algorithm>
#include <utility>

#include "random.h"

namespace metapath {
namespace {

// Opening a row, a likely cache miss, costs as much as expanding this many
// edges. Tuned with benchmarks/end_nodes.py.
constexpr int64_t kRowCost = 16;

std::span<const int32_t> row(const Csr& csr, int32_t node) {
  return {csr.col + csr.rowptr[node], csr.col + csr.rowptr[node + 1]};
}

}  // namespace

std::span<const int32_t> Reach::draw_ends(std::span<const Link> links, int32_t root,
                                          int32_t k, uint64_t key) {
  wanted_ = k;
  key_ = key;
  num_drawn_ = 0;
  const int64_t num_ends = links.back().in.num_rows;
  picked_.reset(num_ends);
  reached_.reset(links.front().out.num_rows);
  reached_.insert(root);

  for (; !links.empty() && picked_.size() < k; links = links.subspan(1)) {
    // Each node that a hop reaches is a row to open in the next one.
    const int64_t num_edges = count_edges(links[0].out);
    const int64_t cost = num_edges * (links.size() > 1 ? kRowCost : 1);
    const int64_t least = (k - picked_.size()) * kRowCost * links.size();
    if (k < num_ends && cost > 2 * least) {
      effort_ = 0;
      if (links.size() == 1 && num_edges < num_ends) {
        propose_edges(links[0], num_edges, cost);
      } else {
        propose_nodes(links, cost);
      }
    }
    if (picked_.size() < k) expand(links[0]);
  }
  if (picked_.size() < k) pick_among_reached();
  return picked_.members();
}

int64_t Reach::count_edges(const Csr& csr) {
  int64_t* before = edges_before_.reset(reached_.size() + 1, budget_);
  int64_t total = 0;
  for (const int32_t node : reached_.members()) {
    __builtin_prefetch(csr.col + csr.rowptr[node]);
    *before++ = std::exchange(total, total + row(csr, node).size());
  }
  return *before = total;
}

void Reach::expand(const Link& link) {
  next_.reset(link.in.num_rows);
  for (const int32_t node : reached_.members()) {
    next_.insert(row(link.out, node));
  }
  std::swap(reached_, next_);
}

void Reach::propose_nodes(std::span<const Link> rest, int64_t allowance) {
  for (std::vector<NodeSet>* sets : {&live_, &dead_}) {
    while (sets->size() < rest.size()) sets->emplace_back(budget_);
    for (size_t i = 0; i + 1 < rest.size(); ++i) {
      (*sets)[i].reset(rest[i].in.num_rows);
    }
  }
  while (picked_.size() < wanted_ && effort_ < allowance) {
    const int32_t node = random(rest.back().in.num_rows);
    ++effort_;
    if (!picked_.contains(node) && leads_back(rest, node)) picked_.insert(node);
  }
}

// Whether some walk over `rest` leads from a reached node to `node`.
bool Reach::leads_back(std::span<const Link> rest, int32_t node) {
  effort_ += kRowCost;
  const size_t before = rest.size() - 1;
  return std::ranges::any_of(row(rest.back().in, node), [&](int32_t source) {
    ++effort_;
    if (before == 0) return reached_.contains(source);
    if (live_[before - 1].contains(source)) return true;
    if (dead_[before - 1].contains(source)) return false;
    const bool live = leads_back(rest.first(before), source);
    (live ? live_ : dead_)[before - 1].insert(source);
    return live;
  });
}

void Reach::propose_edges(const Link& link, int64_t num_edges, int64_t allowance) {
  const std::span before(edges_before_.data(), reached_.size());
  while (picked_.size() < wanted_ && effort_ < allowance) {
    const int64_t edge = random(num_edges);
    const size_t i = std::ranges::upper_bound(before, edge) - before.begin() - 1;
    const int32_t source = reached_.members()[i];
    const int32_t* end = &row(link.out, source)[edge - before[i]];
    effort_ += 2 * kRowCost;
    if (edge > before[i] && end[-1] == *end) continue;  // A parallel edge.
    const auto sources = row(link.in, *end);
    const auto first = std::ranges::find_if(
        sources, [&](int32_t node) { return reached_.contains(node); });
    effort_ += first - sources.begin();
    if (*first == source) picked_.insert(*end);
  }
}

// Shuffles the reached nodes, only as far as it takes to complete the picks.
void Reach::pick_among_reached() {
  const std::span<int32_t> nodes = reached_.members();
  if (std::ssize(nodes) <= wanted_) return picked_.insert(nodes);
  for (size_t i = 0; picked_.size() < wanted_; ++i) {
    std::swap(nodes[i], nodes[i + random(nodes.size() - i)]);
    picked_.insert(nodes[i]);
  }
}

uint32_t Reach::random(uint32_t bound) {
  return random_below(random_at(key_, num_drawn_++), bound);
}

}  // namespace metapath
