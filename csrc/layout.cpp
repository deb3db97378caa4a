#include "layout.h"

#include "id_writer.h"
#include "parallel.h"

namespace metapath {
namespace {

// Writes one group's rows, of `width` ids each, to their place in `buffer`.
template <typename T>
void write_piece(const T* rows, int64_t width, const Sample& sample, int path,
                 int64_t group, Layout layout, const Buffer& buffer,
                 int64_t num_rows) {
  const auto ptr = sample.group_ptr(path, group);
  const int64_t num_slots = sample.paths[path].num_slots;
  const bool padded = layout == Layout::kPadded;
  const int64_t first = padded ? group * sample.group_size * num_slots : ptr[0];
  IdWriter out(buffer.as<int64_t>() + first * width, num_rows * width);
  if (!padded) return out.copy(rows, (ptr.back() - ptr[0]) * width);
  for (size_t r = 0; r + 1 < ptr.size(); ++r) {
    const int64_t count = ptr[r + 1] - ptr[r];
    out.copy(rows + (ptr[r] - ptr[0]) * width, count * width);
    out.pad((num_slots - count) * width);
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
      write_piece(piece.edges, width - 1, sample, i, group, layout,
                  output.edges, output.num_rows);
    }
  };
  parallel_for(sample.num_groups(), sample.num_threads, write_group);
  return outputs;
}

}  // namespace metapath
