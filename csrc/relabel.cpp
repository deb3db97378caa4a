#include "relabel.h"

#include <algorithm>
#include <bit>

#include "parallel.h"
#include "simd.h"

namespace metapath {
namespace {

// 64 nodes of the bitmap.
struct Word {
  uint64_t marks;
  int32_t marks_before;
};

inline int32_t rank(const Word* words, int32_t node) {
  const Word& word = words[node >> 6];
  const uint64_t below = (uint64_t{1} << (node & 63)) - 1;
  return word.marks_before + std::popcount(word.marks & below);
}

// Compiled per instruction set for the sake of POPCNT. Without a table, a
// node's number is its rank.
VECTORIZED void renumber(const Word* words, const int32_t* number_of_rank,
                         int32_t* nodes, int64_t size, int64_t stride) noexcept {
  for (int64_t i = 0; i < size; ++i) nodes[i * stride] = rank(words, nodes[i * stride]);
  if (!number_of_rank) return;
  for (int64_t i = 0; i < size; ++i)
    nodes[i * stride] = number_of_rank[nodes[i * stride]];
}

inline void mark(Word* words, int32_t node) {
  words[node >> 6].marks |= uint64_t{1} << (node & 63);
}

// Threads mark bitmaps of their own: on 16 cores, atomics on one took longer
// than the sampling. Each bitmap must have this many ids to mark for each word.
constexpr int64_t kIdsPerWord = 8;

class Numbering {
 public:
  Numbering(int64_t num_nodes, int64_t num_ids, int num_threads)
      : num_words_(ceil_div(num_nodes, 64)),
        num_bitmaps_(std::clamp<int64_t>(num_ids / (kIdsPerWord * num_words_ + 1), 1,
                                         num_threads)),
        storage_(num_bitmaps_ * num_words_ * sizeof(Word)),
        words_(bitmap(0)) {}

  int num_bitmaps() const { return num_bitmaps_; }
  std::span<Word> bitmap(int i) const {
    return {storage_.as<Word>() + i * num_words_, num_words_};
  }

  // Numbers `leading` in its order, and then the nodes that any bitmap marks.
  NodeList finish(std::span<const int64_t> leading) {
    for (int i = 1; i < num_bitmaps_; ++i) {
      const Word* other = bitmap(i).data();
      for (Word& word : words_) word.marks |= other++->marks;
    }
    for (const int64_t node : leading) mark(words_.data(), node);
    int32_t num_marked = 0;
    for (Word& word : words_) {
      word.marks_before = num_marked;
      num_marked += std::popcount(word.marks);
    }
    if (!leading.empty()) number_of_rank_.assign(num_marked, -1);

    NodeList list{0, Buffer((leading.size() + num_marked) * sizeof(int64_t))};
    int64_t* const ids = list.ids.as<int64_t>();
    int64_t size = 0;
    for (const int64_t node : leading) {
      int32_t& number = number_of_rank_[rank(words_.data(), node)];
      if (number < 0) number = size;
      ids[size++] = node;
    }
    int32_t* const numbers = table();
    for (size_t w = 0, place = 0; w < words_.size(); ++w) {
      for (uint64_t rest = words_[w].marks; rest; rest &= rest - 1, ++place) {
        if (numbers && numbers[place] >= 0) continue;  // It leads.
        if (numbers) numbers[place] = size;
        ids[size++] = w * 64 + std::countr_zero(rest);
      }
    }
    list.size = size;
    return list;
  }

  void apply(int32_t* nodes, int64_t size, int64_t stride) {
    renumber(words_.data(), table(), nodes, size, stride);
  }

 private:
  int32_t* table() {
    return number_of_rank_.empty() ? nullptr : number_of_rank_.data();
  }

  size_t num_words_;
  int num_bitmaps_;
  Buffer storage_;
  std::span<Word> words_;  // The first bitmap.
  std::vector<int32_t> number_of_rank_;
};

// Calls `body(type, nodes, size, stride)` for slices of a group's columns, but
// for the roots'.
template <typename Body>
void for_each_column(const OutputSpec& spec, Sample& sample, int64_t group,
                     const Body& body) {
  for (int path = 0; path < std::ssize(spec.paths); ++path) {
    const std::vector<int>& types = spec.paths[path];
    const std::span<const int64_t> ptr = sample.group_ptr(path, group);
    int32_t* nodes = sample.paths[path].pieces[group].nodes;
    const int64_t width = types.size();
    in_slices(ptr.back() - ptr.front(), [&](int64_t begin, int64_t end) {
      for (int64_t position = 1; position < width; ++position) {
        body(types[position], nodes + begin * width + position, end - begin, width);
      }
    });
  }
}

std::vector<Numbering> mark_all(const OutputSpec& spec, Sample& sample) {
  const int num_types = spec.num_nodes.size();
  std::vector<int64_t> num_ids(num_types);
  for (int path = 0; path < std::ssize(spec.paths); ++path) {
    const int64_t num_rows = sample.paths[path].ptr.as<int64_t>()[sample.num_roots];
    for (const int type : std::span(spec.paths[path]).subspan(1)) {
      num_ids[type] += num_rows;
    }
  }
  std::vector<Numbering> numberings;
  numberings.reserve(num_types);
  for (int type = 0; type < num_types; ++type) {
    numberings.emplace_back(spec.num_nodes[type], num_ids[type], sample.num_threads);
  }

  const auto fill_bitmap = [&](int64_t task, int) {
    const int type = task % num_types, share = task / num_types;
    const int num_shares = numberings[type].num_bitmaps();
    if (share >= num_shares) return;
    const std::span<Word> words = numberings[type].bitmap(share);
    std::ranges::fill(words, Word{});
    const auto mark_column = [&](int own, int32_t* nodes, int64_t size,
                                 int64_t stride) {
      if (own != type) return;
      for (int64_t i = 0; i < size; ++i) mark(words.data(), nodes[i * stride]);
    };
    const int64_t begin = sample.num_groups() * share / num_shares;
    const int64_t end = sample.num_groups() * (share + 1) / num_shares;
    for (int64_t group = begin; group < end; ++group) {
      if (group > begin) poll_interrupt();
      for_each_column(spec, sample, group, mark_column);
    }
  };
  parallel_for(sample.num_threads * num_types, sample.num_threads, fill_bitmap);
  return numberings;
}

void number_roots(const OutputSpec& spec, Sample& sample, int64_t group) {
  for (int path = 0; path < std::ssize(spec.paths); ++path) {
    const std::span<const int64_t> ptr = sample.group_ptr(path, group);
    int32_t* nodes = sample.paths[path].pieces[group].nodes;
    const int64_t width = spec.paths[path].size();
    for (size_t r = 0; r + 1 < ptr.size(); ++r) {
      for (int64_t row = ptr[r]; row < ptr[r + 1]; ++row) {
        nodes[(row - ptr.front()) * width] = group * sample.group_size + r;
      }
    }
  }
}

}  // namespace

std::vector<NodeList> relabel(const OutputSpec& spec, std::span<const int64_t> roots,
                              Sample& sample) {
  std::vector<Numbering> numberings = mark_all(spec, sample);

  std::vector<NodeList> lists(numberings.size());
  parallel_for(lists.size(), sample.num_threads, [&](int64_t type, int) {
    lists[type] = numberings[type].finish(type == 0 ? roots : roots.first(0));
  });

  const auto apply = [&](int type, int32_t* nodes, int64_t size, int64_t stride) {
    numberings[type].apply(nodes, size, stride);
  };
  parallel_for(sample.num_groups(), sample.num_threads, [&](int64_t group, int) {
    for_each_column(spec, sample, group, apply);
    number_roots(spec, sample, group);
  });
  return lists;
}

}  // namespace metapath
