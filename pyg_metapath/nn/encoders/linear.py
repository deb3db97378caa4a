"""Encoders without a hidden layer: sum the features first, then multiply once."""

from collections.abc import Iterable, Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_metapath.nn.encoders.base import Encoders
from pyg_metapath.nn.encoders.slots import Stacked
from pyg_metapath.nn.precision import widen
from pyg_metapath.ops.sparse_product import product, sparse_if_faster, sum_bags
from pyg_metapath.rows import CsrRows

_MAX_SUMS = 2**26  # The most values that are summed in one call.


class LinearEncoders(Encoders):
    can_fuse = True

    def encode_sums(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        return self._add_slots(self._by_slot(xs, stacked), stacked)

    def encode_padded(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        products = [
            self._drop(torch.stack([x[node].sum(dim=1) for node in nodes])) @ weights
            for x, weights, nodes in self._padded(xs, stacked)
        ]
        parts = zip(self.slots.paths_by_type(), products, strict=True)
        return self._add_slots(parts, stacked)

    def _by_slot(
        self, xs: Sequence[Tensor], stacked: Stacked
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields the paths of some slots, and what those add to each root."""
        num_roots, by_type = stacked.count.size(1), self.slots.by_type.values()
        counts = stacked.count.index_select(0, self.slots.path)
        ends, num_bags, num_ids = F.pad(counts.view(-1).cumsum(0), (1, 0)), 0, 0
        for x, weights, slots, paths in zip(
            xs, self.first, by_type, self.slots.paths_by_type(), strict=True
        ):
            rows = sparse_if_faster(x)
            step = max(1, _MAX_SUMS // max(1, num_roots * x.size(1)))
            is_whole = step >= len(slots)
            for i, weight in enumerate([weights] if is_whole else weights.split(step)):
                own = slice(i * step, (i + 1) * step)
                nodes = torch.cat(stacked.nodes(slots[own]))
                size = len(weight) * num_roots
                ptr = ends[num_bags : num_bags + size + 1] - num_ids
                num_bags, num_ids = num_bags + size, num_ids + len(nodes)
                yield paths[own], self._sum_and_multiply(rows, nodes, ptr, weight)

    def _sum_and_multiply(
        self, x: Tensor | CsrRows, nodes: Tensor, ptr: Tensor, weight: Tensor
    ) -> Tensor:
        shape = len(weight), (len(ptr) - 1) // len(weight)
        if isinstance(x, Tensor):
            sums = F.embedding_bag(nodes, x, ptr, mode="sum", include_last_offset=True)
            return torch.bmm(self._drop(sums).unflatten(0, shape), weight)
        words = sum_bags(x, weight.size(1), nodes, ptr, shape[1])
        words = words._replace(value=self._drop(words.value))
        return product(words, weight.flatten(0, 1)).unflatten(0, shape)

    def _add_slots(
        self, parts: Iterable[tuple[Tensor, Tensor]], stacked: Stacked
    ) -> Tensor:
        bias = self.biases[0]
        total = widen(bias.new_zeros(*stacked.count.shape, bias.size(1)))
        for paths, out in parts:
            total.index_add_(0, paths, out.to(total.dtype))
        return total
