#include "attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "buffer.h"
#include "parallel.h"
#include "rows.h"
#include "simd.h"

namespace metapath {
namespace {

constexpr int64_t kRootsPerTask = 16;
constexpr int64_t kNodesPerTask = 1024;

VECTORIZED float inverse_length(const Attention& in, const float* row) noexcept {
  const float squared = dot(row, row, in.channels);
  return squared == 0 ? 0 : 1 / std::sqrt(squared + in.epsilon);
}

Buffer inverse_lengths(const Attention& in, int num_threads) {
  Buffer result(in.num_nodes * sizeof(float));
  const auto fill = [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j) {
      result.as<float>()[j] = inverse_length(in, in.node + j * in.channels);
    }
  };
  parallel_ranges(in.num_nodes, kNodesPerTask, num_threads, fill);
  return result;
}

// Cosines lie in [-1, 1], so the softmax needs no shift.
VECTORIZED void attend_root(const Attention& in, const float* inverse, int64_t i,
                            const Attended& result) noexcept {
  const int64_t size = in.channels, begin = in.ptr[i], end = in.ptr[i + 1];
  const float* root = in.root + i * size;
  const float root_inverse = inverse_length(in, root);
  const auto [out, weight, cosine] = result;
  for (int64_t e = begin; e < end; ++e) {
    const int64_t j = in.source[e];
    cosine[e] = dot(root, in.node + j * size, size) * root_inverse * inverse[j];
  }
  float total = 0;
  for (int64_t e = begin; e < end; ++e) {
    total += weight[e] = in.kept[e] * std::exp(cosine[e]);
  }
  for (int64_t e = begin; e < end; ++e) weight[e] /= total;
  weighted_sum(in.node, size, in.source, weight, begin, end, out + i * size);
}

// Also writes the gradient of each edge's cosine, and that of its dot product.
VECTORIZED void root_backward(const Attention& in, const float* inverse, int64_t i,
                              const Attended& result, const float* grad_out,
                              float* grad_cosine, float* grad_dot,
                              float* grad_root) noexcept {
  const int64_t size = in.channels, begin = in.ptr[i], end = in.ptr[i + 1];
  const float *root = in.root + i * size, *grad = grad_out + i * size;
  const float root_inverse = inverse_length(in, root);
  const float mean_gain = dot(grad, result.out + i * size, size);
  float stretch = 0;
  for (int64_t e = begin; e < end; ++e) {
    const int64_t j = in.source[e];
    const float gain = dot(grad, in.node + j * size, size);
    grad_cosine[e] = result.weight[e] * (gain - mean_gain);
    grad_dot[e] = grad_cosine[e] * root_inverse * inverse[j];
    stretch += grad_cosine[e] * result.cosine[e];
  }
  float* to = grad_root + i * size;
  weighted_sum(in.node, size, in.source, grad_dot, begin, end, to);
  stretch *= root_inverse * root_inverse;
  for (int64_t c = 0; c < size; ++c) to[c] -= stretch * root[c];
}

// A thread reads all edges and serves the nodes in [begin, end), so none waits.
VECTORIZED void nodes_backward(const Attention& in, const float* inverse, int64_t begin,
                               int64_t end, const Attended& result,
                               const float* grad_out, const float* grad_cosine,
                               const float* grad_dot, float* stretch,
                               float* grad_node) noexcept {
  const int64_t size = in.channels;
  std::fill(grad_node + begin * size, grad_node + end * size, 0);
  for (int64_t i = 0; i < in.num_roots; ++i) {
    const float *root = in.root + i * size, *grad = grad_out + i * size;
    for (int64_t e = in.ptr[i]; e < in.ptr[i + 1]; ++e) {
      const int64_t j = in.source[e];
      if (j < begin || j >= end) continue;
      stretch[j] += grad_cosine[e] * result.cosine[e];
      const float of_grad = result.weight[e], of_root = grad_dot[e];
      float* to = grad_node + j * size;
#pragma omp simd
      for (int64_t c = 0; c < size; ++c) {
        to[c] += of_grad * grad[c] + of_root * root[c];
      }
    }
  }
  for (int64_t j = begin; j < end; ++j) {
    const float factor = stretch[j] * inverse[j] * inverse[j];
    for (int64_t c = j * size; c < (j + 1) * size; ++c) {
      grad_node[c] -= factor * in.node[c];
    }
  }
}

}  // namespace

void attend(const Attention& in, const Attended& result, int num_threads) {
  const Buffer inverse = inverse_lengths(in, num_threads);
  const auto serve = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      attend_root(in, inverse.as<float>(), i, result);
    }
  };
  parallel_ranges(in.num_roots, kRootsPerTask, num_threads, serve);
}

void attend_backward(const Attention& in, const Attended& result, const float* grad_out,
                     float* grad_node, float* grad_root, int num_threads) {
  const int64_t num_edges = in.ptr[in.num_roots];
  const Buffer inverse = inverse_lengths(in, num_threads);
  const Buffer by_edge(2 * num_edges * sizeof(float));
  float *grad_cosine = by_edge.as<float>(), *grad_dot = grad_cosine + num_edges;
  const auto serve_roots = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      root_backward(in, inverse.as<float>(), i, result, grad_out, grad_cosine, grad_dot,
                    grad_root);
    }
  };
  parallel_ranges(in.num_roots, kRootsPerTask, num_threads, serve_roots);

  std::vector<float> stretch(in.num_nodes);
  const auto serve_nodes = [&](int64_t begin, int64_t end) {
    nodes_backward(in, inverse.as<float>(), begin, end, result, grad_out, grad_cosine,
                   grad_dot, stretch.data(), grad_node);
  };
  const int64_t share = std::max<int64_t>(1, ceil_div(in.num_nodes, num_threads));
  parallel_ranges(in.num_nodes, share, num_threads, serve_nodes);
}

}  // namespace metapath
