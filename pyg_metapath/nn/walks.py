"""The normalised walk counts of a metapath, as a chain of sparse factors."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import HeteroData

from pyg_metapath.index.factors import Factors
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.module_list import ListOf
from pyg_metapath.nn.sparse import SparseMatrix
from pyg_metapath.threads import usable_threads

_MAX_EXACT_WORK = 2e10  # Multiplications: a few seconds.
_NUM_PROBES = 512
_PROBES_PER_PASS = 64


class WalkCounts(Module):
    r"""The matrix :math:`A` whose entry :math:`(i, j)` counts the walks along a
    metapath from :math:`i` to :math:`j`, with each row scaled to length one.

    It is never built. A product with it is a chain of sparse products, taken from
    the right, so time and memory grow with the edges and not with the walks.

    Where exact lengths would take over 2e10 multiplications, they are estimated
    from 512 fixed vectors of random signs, to within 3.2% (one deviation).
    """

    scale: Tensor

    def __init__(self, data: HeteroData, path: MetaPath) -> None:
        super().__init__()
        factors = Factors(data, usable_threads(None)).of(path)
        self.factors = ListOf[SparseMatrix](SparseMatrix(*f) for f in factors)
        self.num_rows, self.num_cols = (
            self.factors[0].num_rows,
            self.factors[-1].num_cols,
        )
        squares = torch.zeros(self.num_rows, dtype=torch.float64)
        for probes in self._probes():
            product = _multiply([*self.factors], probes, None)
            squares += (
                torch.linalg.vector_norm(product, dim=1, dtype=torch.float64) ** 2
            )
        if not squares.isfinite().all():
            raise ValueError(f"'{path}' has too many walks to count; shorten it")
        scale = torch.where(squares > 0, squares.rsqrt(), 0).float().unsqueeze(1)
        self.register_buffer("scale", scale, persistent=False)

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        r"""Returns :obj:`(A @ x)[rows]`, or all of the product."""
        scale = self.scale if rows is None else self.scale.index_select(0, rows)
        return _multiply([*self.factors], x, rows) * scale

    def _probes(self) -> Iterator[Tensor]:
        """Yields columns of an R for which R Rᵀ is the identity, or is on average."""
        size = self.num_cols
        work = size * sum(f.num_entries + f.num_rows for f in self.factors)
        if work <= _MAX_EXACT_WORK or size <= _NUM_PROBES:
            for start in range(0, size, _PROBES_PER_PASS):
                probes = torch.zeros(size, _PROBES_PER_PASS, dtype=torch.float32)
                probes[start:].diagonal().fill_(1)
                yield probes
            return
        generator = np.random.default_rng(0)
        for _ in range(_NUM_PROBES // _PROBES_PER_PASS):
            bits = generator.integers(2, size=(size, _PROBES_PER_PASS), dtype=bool)
            yield torch.from_numpy(bits).float().sub_(0.5).mul_(2 * _NUM_PROBES**-0.5)


def _multiply(
    factors: Sequence[SparseMatrix], x: Tensor, rows: Tensor | None
) -> Tensor:
    """Returns `rows` of the product, computing only what they need while that pays."""
    if rows is not None and factors and (part := factors[0].restrict(rows)):
        matrix, used = part
        return matrix @ _multiply(factors[1:], x, used)
    for factor in reversed(factors):
        x = factor(x)
    return x if rows is None else x.index_select(0, rows)
