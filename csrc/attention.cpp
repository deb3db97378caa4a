#include "attention.h"

#include <algorithm>
#include <cmath>

#include "buffer.h"
#include "parallel.h"
#include "simd.h"

namespace metapath {
namespace {

constexpr int64_t kRootsPerTask = 16;
constexpr int64_t kNodesPerTask = 1024;

// An edge adds weight * grad_out + of_root * root + of_node * node to the
// gradient of its node.
struct EdgeGradient {
  float of_root, of_node;
};

[[gnu::always_inline]] inline float dot(const float* a, const float* b,
                                        int64_t size) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t c = 0; c < size; ++c) sum += a[c] * b[c];
  return sum;
}

[[gnu::always_inline]] inline void add_scaled(float* to, float factor,
                                              const float* row, int64_t size) {
#pragma omp simd
  for (int64_t c = 0; c < size; ++c) to[c] += factor * row[c];
}

VECTORIZED float inverse_length(const Attention& in,
                                const float* row) noexcept {
  return 1 / std::sqrt(dot(row, row, in.channels) + in.epsilon);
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

// Cosines lie in [-1, 1], so the softmax needs no shift, and one pass will do.
VECTORIZED void attend_root(const Attention& in, const float* inverse,
                            int64_t i, float* out, float* weight) noexcept {
  const int64_t size = in.channels;
  const float* root = in.root + i * size;
  const float root_inverse = inverse_length(in, root);
  std::fill_n(out, size, 0);
  float total = 0;
  for (int64_t e = in.ptr[i]; e < in.ptr[i + 1]; ++e) {
    const int64_t j = in.source[e];
    const float* node = in.node + j * size;
    const float cosine = dot(root, node, size) * root_inverse * inverse[j];
    total += weight[e] = in.kept[e] ? std::exp(cosine) : 0;
    add_scaled(out, weight[e], node, size);
  }
  if (total == 0) return;
  for (int64_t c = 0; c < size; ++c) out[c] /= total;
  for (int64_t e = in.ptr[i]; e < in.ptr[i + 1]; ++e) weight[e] /= total;
}

VECTORIZED void root_backward(const Attention& in, const float* inverse,
                              int64_t i, const float* out, const float* weight,
                              const float* grad_out, float* grad_root,
                              EdgeGradient* edges) noexcept {
  const int64_t size = in.channels;
  const float* root = in.root + i * size;
  const float root_inverse = inverse_length(in, root);
  const float mean_gain = dot(grad_out, out, size);
  std::fill_n(grad_root, size, 0);
  float stretch = 0;
  for (int64_t e = in.ptr[i]; e < in.ptr[i + 1]; ++e) {
    const int64_t j = in.source[e];
    const float* node = in.node + j * size;
    const float grad_cosine =
        weight[e] * (dot(grad_out, node, size) - mean_gain);
    const float grad_dot = grad_cosine * root_inverse * inverse[j];
    const float along = grad_dot * dot(root, node, size);
    edges[e] = {grad_dot, -along * inverse[j] * inverse[j]};
    add_scaled(grad_root, grad_dot, node, size);
    stretch += along;
  }
  add_scaled(grad_root, -stretch * root_inverse * root_inverse, root, size);
}

// A thread reads all edges and serves the nodes in [begin, end), so none waits.
VECTORIZED void nodes_backward(const Attention& in, int64_t begin, int64_t end,
                               const float* weight, const float* grad_out,
                               const EdgeGradient* edges,
                               float* grad_node) noexcept {
  const int64_t size = in.channels;
  std::fill(grad_node + begin * size, grad_node + end * size, 0);
  for (int64_t i = 0; i < in.num_roots; ++i) {
    const float *root = in.root + i * size, *grad = grad_out + i * size;
    for (int64_t e = in.ptr[i]; e < in.ptr[i + 1]; ++e) {
      const int64_t j = in.source[e];
      if (j < begin || j >= end) continue;
      const float* node = in.node + j * size;
      float* to = grad_node + j * size;
      const float of_grad = weight[e];
      const EdgeGradient edge = edges[e];
#pragma omp simd
      for (int64_t c = 0; c < size; ++c) {
        to[c] +=
            of_grad * grad[c] + edge.of_root * root[c] + edge.of_node * node[c];
      }
    }
  }
}

}  // namespace

void attend(const Attention& in, float* out, float* weight, int num_threads) {
  const Buffer inverse = inverse_lengths(in, num_threads);
  const auto serve = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      attend_root(in, inverse.as<float>(), i, out + i * in.channels, weight);
    }
  };
  parallel_ranges(in.num_roots, kRootsPerTask, num_threads, serve);
}

void attend_backward(const Attention& in, const float* out, const float* weight,
                     const float* grad_out, float* grad_node, float* grad_root,
                     int num_threads) {
  const Buffer inverse = inverse_lengths(in, num_threads);
  const Buffer edges(in.ptr[in.num_roots] * sizeof(EdgeGradient));
  const auto serve_roots = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i * in.channels;
      root_backward(in, inverse.as<float>(), i, out + row, weight,
                    grad_out + row, grad_root + row, edges.as<EdgeGradient>());
    }
  };
  parallel_ranges(in.num_roots, kRootsPerTask, num_threads, serve_roots);

  const auto serve_nodes = [&](int64_t begin, int64_t end) {
    nodes_backward(in, begin, end, weight, grad_out, edges.as<EdgeGradient>(),
                   grad_node);
  };
  const int64_t share =
      std::max<int64_t>(1, ceil_div(in.num_nodes, num_threads));
  parallel_ranges(in.num_nodes, share, num_threads, serve_nodes);
}

}  // namespace metapath
