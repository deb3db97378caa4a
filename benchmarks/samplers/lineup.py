"""Who competes, where each runs, and how its work differs."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One row of the tables.

    Attributes:
        kind: Its class in rivals.py.
        environment: A key of `_ENVIRONMENTS`, or `None` for the one that we run in.
        imports: Loaded before any clock starts.
        is_peer: Whether it is another's code that yields the padded tensor.
    """

    kind: str
    environment: str | None
    imports: str
    is_peer: bool
    difference: str = ""


OURS, DEFAULT, BARE = "ours", "ours, no revisits", "GraphBolt, bare"
LINEUP = {
    OURS: Entry("Ours", None, "pyg_metapath", False),
    DEFAULT: Entry("OursWithoutRevisits", None, "pyg_metapath", False, "fewer rows"),
    "torch": Entry("Torch", None, "torch", True, "draws with replacement"),
    "GraphBolt": Entry("GraphBolt", "dgl", "dgl.graphbolt", True),
    BARE: Entry("BareGraphBolt", "dgl", "dgl.graphbolt", False, "joins nothing"),
    "pyg-lib": Entry("PygLib", "pyg", "pyg_lib", True),
    "torch-sparse": Entry("TorchSparse", "pyg", "torch_sparse", True, "also relabels"),
    "Python BFS": Entry("PythonBfs", None, "torch", True, "one thread"),
}

# The packages from conda-forge, then those from pip. It has these for Python 3.11.
_ENVIRONMENTS = {
    "pyg": (
        "pyg-lib=0.4.0=cpu* pytorch=2.7.*=cpu* pytorch_sparse scipy",
        "torch-geometric==2.8.1",
    ),
    "dgl": (
        "dgl=2.3 pytorch=*=cpu* scipy pandas pydantic pyyaml",
        "--no-deps torchdata==0.7.1",
    ),
}


def interpreter(environment: str | None, folder: Path) -> Path:
    """Creates the environment with micromamba, unless `folder` holds it."""
    if environment is None:
        return Path(sys.executable)
    prefix = folder.resolve() / environment
    python, done = prefix / "bin" / "python", prefix / "complete"
    if not done.exists():
        conda, pip = (packages.split() for packages in _ENVIRONMENTS[environment])
        create = ["micromamba", "create", "-yq", "-c", "conda-forge", "-p", str(prefix)]
        subprocess.run([*create, "python=3.11", "pip", *conda], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *pip], check=True)
        done.touch()
    return python
