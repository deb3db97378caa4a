"""Logistic regression on what is averaged along every short metapath."""

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.utils import to_scipy_sparse_matrix

from pyg_metapath import enumerate_metapaths
from pyg_metapath.graph import EdgeType


def classify(
    data: HeteroData,
    target: str,
    hops: int = 2,
    c: float = 1.0,
    labels: bool = False,
    ids: bool = True,
) -> Tensor:
    """Returns every node's class. Each block of inputs has rows of length one.

    Args:
        c: The inverse of the regularisation.
        labels: Whether to average the training labels of other nodes.
        ids: Whether to average the end nodes' indicators.
    """
    y, train = data[target].y.numpy(), data[target].train_mask.numpy()
    known = sp.csr_array(np.eye(y.max() + 1)[y] * train[:, None])
    x_dict = {
        t: sp.csr_array(x if x.count_nonzero() < x.numel() / 2 else scale(x))
        for t, x in data.collect("x", allow_empty=True).items()
    }
    blocks = [x_dict[target]] if target in x_dict else []
    reached: dict[tuple[EdgeType, ...], sp.csr_array]
    reached = {(): sp.eye_array(len(y), format="csr")}
    for path in enumerate_metapaths(data, target, hops):
        hop, end = path.edge_types[-1], path.node_types[-1]
        step = to_scipy_sparse_matrix(data[hop].edge_index).tocsr()
        step.resize(data[hop[0]].num_nodes, data[end].num_nodes)
        walk = reached[path.edge_types[:-1]] @ normalize(step, "l1")
        reached[path.edge_types] = walk
        blocks += [walk @ x_dict[end]] if end in x_dict else []
        blocks += [walk] if ids else []
        if labels and end == target:
            blocks.append((walk - sp.diags_array(walk.diagonal())) @ known)
    inputs = sp.hstack([normalize(block) for block in blocks], format="csr")
    model = LogisticRegression(C=c, class_weight="balanced", max_iter=1000)
    return torch.from_numpy(model.fit(inputs[train], y[train]).predict(inputs))
