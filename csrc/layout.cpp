#include "layout.h"

#include <algorithm>

#include "id_writer.h"
#include "parallel.h"

namespace metapath {
namespace {

// Works like `write_runs`, but can be interrupted.
template <typename T>
void write_slices(const Runs<T>& runs, int64_t size, int64_t* out, int64_t total) {
  const auto write_some = [&](int64_t first, int64_t last) {
    const T* ids = runs.ids + (runs.ptr[first] - runs.ptr[0]) * runs.width;
    if (size <= kStepsPerPoll) {
      return write_runs({ids, runs.ptr.subspan(first, last - first + 1), runs.width},
                        size, out + first * size, total);
    }
    const int64_t count = (runs.ptr[last] - runs.ptr[first]) * runs.width;
    in_slices(size, [&](int64_t begin, int64_t end) {  // Of this one run.
      const int64_t own[] = {std::min(begin, count), std::min(end, count)};
      write_runs({ids + own[0], own, /*width=*/1}, end - begin,
                 out + first * size + begin, total);
    });
  };
  in_slices(runs.ptr.size() - 1, write_some, size);
}

// Writes one group's rows, of `width` ids each, to their place in `buffer`.
template <typename T>
void write_piece(const T* rows, int64_t width, const Sample& sample, int path,
                 int64_t group, Layout layout, const Buffer& buffer, int64_t num_rows) {
  const auto ptr = sample.group_ptr(path, group);
  int64_t* out = buffer.as<int64_t>();
  if (layout == Layout::kPadded) {
    const int64_t size = sample.paths[path].num_slots * width;
    out += group * sample.group_size * size;
    write_slices<T>({rows, ptr, width}, size, out, num_rows * width);
  } else {
    const int64_t whole[] = {ptr.front(), ptr.back()};
    write_slices<T>({rows, whole, width}, (ptr.back() - ptr.front()) * width,
                    out + ptr.front() * width, num_rows * width);
  }
}

}  // namespace

std::vector<Output> lay_out(const OutputSpec& spec, const Sample& sample,
                            Layout layout) {
  const int num_paths = spec.paths.size();
  std::vector<Output> outputs(num_paths);
  for (int i = 0; i < num_paths; ++i) {
    const PathSample& path = sample.paths[i];
    Output& output = outputs[i];
    output.num_rows = layout == Layout::kPadded
                          ? sample.num_roots * path.num_slots
                          : path.ptr.as<int64_t>()[sample.num_roots];
    const size_t column = output.num_rows * sizeof(int64_t);
    const size_t width = spec.paths[i].size();
    output.nodes = Buffer(column * width);
    if (spec.edge_ids) output.edges = Buffer(column * (width - 1));
  }

  const auto write_group = [&](int64_t group, int /*thread*/) {
    for (int i = 0; i < num_paths; ++i) {
      const Piece& piece = sample.paths[i].pieces[group];
      const Output& output = outputs[i];
      const int64_t width = spec.paths[i].size();
      write_piece(piece.nodes, width, sample, i, group, layout, output.nodes,
                  output.num_rows);
      if (!spec.edge_ids) continue;
      write_piece(piece.edges, width - 1, sample, i, group, layout, output.edges,
                  output.num_rows);
    }
  };
  parallel_for(sample.num_groups(), sample.num_threads, write_group);
  return outputs;
}

}  // namespace metapath
