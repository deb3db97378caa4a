"""Eqs. 1-6 of the HAHE paper, written out literally with dense matrices.

It takes the parameters of a model and none of its code.
"""

import torch

from pyg_metapath import MetaPath
from tests.brute_force import walk_counts


def cosine(a, b):
    return a @ b / (a.norm() * b.norm()) if a.any() and b.any() else a.new_zeros(())


def softmax(scores):
    return torch.stack(scores).exp() / torch.stack(scores).exp().sum()


def transformed(branch, data, path, structure):
    """W_f A_i for all nodes, plus the projection of their features."""
    z = 0
    if structure:
        hops = len(path) if structure == "ends" else -(-len(path) // 2)
        counts = walk_counts(data, MetaPath(path.edge_types[:hops]))
        a = counts / counts.norm(dim=1, keepdim=True).clamp(min=1)
        z = a.to(branch.structure.weight) @ branch.structure.weight
    if branch.lin_in is not None:
        z = z + data["a"].x.to(branch.lin_in.weight) @ branch.lin_in.weight.T
    return z


def path_embedding(branch, z, i, ends):
    """Returns h_i of one path, and the attention by neighbour."""
    neighbors = [i] + [j for j in ends if j not in (i, -1)]
    alpha = softmax([cosine(z[i], z[j]) for j in neighbors])  # Eq. 1
    heard = sum(a * z[j] for a, j in zip(alpha, neighbors, strict=True)).tanh()  # Eq. 2
    h = branch.lin_out.weight @ torch.cat([heard, z[i]])  # Eq. 3
    return h, list(zip(neighbors, alpha.tolist(), strict=True))


def hahe(model, data, found, roots, structure):
    """Returns the logits, each root's γ (if any), and its α for each path."""
    branches = list(zip(model.metapaths, model.conv.branches, strict=True))
    zs = [transformed(branch, data, path, structure) for path, branch in branches]
    logits, gammas, alphas = [], [], []
    for row, i in enumerate(roots):
        hs, alpha = zip(
            *(
                path_embedding(branch, z, i, found[path].index[row, :, -1].tolist())
                for (path, branch), z in zip(branches, zs, strict=True)
            ),
            strict=True,
        )
        if model.combine == "attention":
            layer = model.preference
            mean = sum(hs) / len(hs)
            p = layer.derive(mean) if layer.table is None else layer.table[i]
            keys = [(layer.lin.weight @ h + layer.lin.bias).tanh() for h in hs]  # Eq. 4
            gammas.append(softmax([cosine(p, key) for key in keys]))  # Eq. 5
            h = sum(g * h for g, h in zip(gammas[-1], hs, strict=True))  # Eq. 6
        else:
            h = torch.stack(hs).amax(0) if model.combine == "max" else sum(hs) / len(hs)
        logits.append(model.classifier.weight @ h + model.classifier.bias)
        alphas.append(alpha)
    return torch.stack(logits), gammas, alphas
