#include "relabel.h"

#include <algorithm>
#include <atomic>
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

// Compiled per instruction set for the sake of POPCNT.
VECTORIZED void renumber(const Word* words, const int32_t* number_of_rank,
                         int32_t* nodes, int64_t size, int64_t stride) noexcept {
  for (int64_t i = 0; i < size; ++i) {
    nodes[i * stride] = number_of_rank[rank(words, nodes[i * stride])];
  }
}

class Numbering {
 public:
  explicit Numbering(int64_t num_nodes)
      : storage_(ceil_div(num_nodes, 64) * sizeof(Word)),
        words_(storage_.as<Word>(), ceil_div(num_nodes, 64)) {
    std::ranges::fill(words_, Word{});
  }

  // Safe to call from several threads, if `shared` says so.
  void mark(int32_t node, bool shared) {
    uint64_t& marks = words_[node >> 6].marks;
    const uint64_t bit = uint64_t{1} << (node & 63);
    if (!shared) {
      marks |= bit;
    } else if (std::atomic_ref ref(marks);
               !(ref.load(std::memory_order_relaxed) & bit)) {
      ref.fetch_or(bit, std::memory_order_relaxed);
    }
  }

  // Numbers `leading` in its order, and then the other marked nodes.
  NodeList finish(std::span<const int64_t> leading) {
    for (const int64_t node : leading) mark(node, /*shared=*/false);
    int32_t num_marked = 0;
    for (Word& word : words_) {
      word.marks_before = num_marked;
      num_marked += std::popcount(word.marks);
    }
    number_of_rank_.assign(num_marked, -1);

    NodeList list{0, Buffer((leading.size() + num_marked) * sizeof(int64_t))};
    int64_t* ids = list.ids.as<int64_t>();
    for (const int64_t node : leading) {
      int32_t& number = number_of_rank_[rank(words_.data(), node)];
      if (number < 0) number = list.size;
      ids[list.size++] = node;
    }
    int32_t* number = number_of_rank_.data();
    for (size_t w = 0; w < words_.size(); ++w) {
      for (uint64_t rest = words_[w].marks; rest; rest &= rest - 1, ++number) {
        if (*number >= 0) continue;
        *number = list.size;
        ids[list.size++] = w * 64 + std::countr_zero(rest);
      }
    }
    return list;
  }

  void apply(int32_t* nodes, int64_t size, int64_t stride) const {
    renumber(words_.data(), number_of_rank_.data(), nodes, size, stride);
  }

 private:
  Buffer storage_;
  std::span<Word> words_;
  std::vector<int32_t> number_of_rank_;
};

// Calls `body(types, nodes, ptr, group)` for each piece of the sample.
template <typename Body>
void for_each_piece(const OutputSpec& spec, Sample& sample, const Body& body) {
  parallel_for(sample.num_groups(), sample.num_threads, [&](int64_t group, int) {
    for (int i = 0; i < std::ssize(spec.paths); ++i) {
      body(spec.paths[i], sample.paths[i].pieces[group].nodes,
           sample.group_ptr(i, group), group);
    }
  });
}

// Calls `body(type, nodes, size, stride)` for slices of each column but the
// roots'.
template <typename Body>
void for_each_column(const std::vector<int>& types, int32_t* nodes,
                     std::span<const int64_t> ptr, const Body& body) {
  const int64_t width = types.size();
  in_slices(ptr.back() - ptr.front(), [&](int64_t begin, int64_t end) {
    for (int64_t position = 1; position < width; ++position) {
      body(types[position], nodes + begin * width + position, end - begin, width);
    }
  });
}

}  // namespace

std::vector<NodeList> relabel(const OutputSpec& spec, std::span<const int64_t> roots,
                              Sample& sample) {
  std::vector<Numbering> numberings(spec.num_nodes.begin(), spec.num_nodes.end());
  const bool shared = sample.num_threads > 1;
  const auto mark = [&](int type, const int32_t* nodes, int64_t size, int64_t stride) {
    Numbering& numbering = numberings[type];
    for (int64_t i = 0; i < size; ++i) numbering.mark(nodes[i * stride], shared);
  };
  for_each_piece(spec, sample, [&](auto& types, int32_t* nodes, auto ptr, int64_t) {
    for_each_column(types, nodes, ptr, mark);
  });

  std::vector<NodeList> lists(numberings.size());
  parallel_for(lists.size(), sample.num_threads, [&](int64_t type, int) {
    lists[type] = numberings[type].finish(type == 0 ? roots : roots.first(0));
  });

  const auto apply = [&](int type, int32_t* nodes, int64_t size, int64_t stride) {
    numberings[type].apply(nodes, size, stride);
  };
  for_each_piece(
      spec, sample, [&](auto& types, int32_t* nodes, auto ptr, int64_t group) {
        for_each_column(types, nodes, ptr, apply);
        const int64_t width = types.size();
        for (size_t r = 0; r + 1 < ptr.size(); ++r) {
          for (int64_t row = ptr[r]; row < ptr[r + 1]; ++row) {
            nodes[(row - ptr.front()) * width] = group * sample.group_size + r;
          }
        }
      });
  return lists;
}

}  // namespace metapath
