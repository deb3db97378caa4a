// HAHE's attention over neighbours (Eqs. 1 and 2), fused: a root's output is
// the mean of its neighbours' rows, weighted by the softmax of their cosines
// with its own. No row is copied, and no result depends on the thread count.
//
// pyg_metapath/nn/neighborhood.py has the plain definition.
#pragma once

#include <cstdint>

namespace metapath {

struct Attention {
  int64_t num_nodes, num_roots, channels;
  const float* node;      // [num_nodes, channels]
  const float* root;      // [num_roots, channels]
  const int64_t* ptr;     // [num_roots + 1]: each root's edges.
  const int64_t* source;  // [num_edges]: rows of `node`.
  const bool* kept;       // [num_edges]: at least one of each root's.
  float epsilon;          // Added to each squared length.
};

// What the forward pass writes and the backward pass reads.
struct Attended {
  float* out;     // [num_roots, channels]
  float* weight;  // [num_edges]
  float* cosine;  // [num_edges]
};

void attend(const Attention& in, const Attended& result, int num_threads);

// Fills the gradients of `in.node` and `in.root`.
void attend_backward(const Attention& in, const Attended& result, const float* grad_out,
                     float* grad_node, float* grad_root, int num_threads);

}  // namespace metapath
