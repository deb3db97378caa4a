"""An index that samplers and processes share."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.enumeration import hops_from
from pyg_metapath.files import FilePath
from pyg_metapath.graph import EdgeType
from pyg_metapath.index import file
from pyg_metapath.index.contents import Contents
from pyg_metapath.index.csr import Csr, move_to_shared_memory
from pyg_metapath.index.shared import is_spawning
from pyg_metapath.metapath import MetaPath, MetaPathLike, distinct_paths, hops_of
from pyg_metapath.stores import Graph, read_structure
from pyg_metapath.threads import usable_threads


class GraphIndex(Mapping[EdgeType, Csr]):
    r"""The index that a :class:`MetaPathSampler` would build for itself.

    Give it as :obj:`index` to samplers and loaders. Each checks that it was built
    from their graph. Processes that :meth:`open` one file share its memory.

    Args:
        data: The graph, or a :obj:`(FeatureStore, GraphStore)` pair.
        metapaths: Paths, from any types, whose relations to index. By default it
            holds every hop that :func:`enumerate_metapaths` can take.
        edge_ids: As for the sampler.
        weight_attr: Likewise.
        time_attr: Likewise.
        num_threads: Likewise.
    """

    def __init__(
        self,
        data: Graph,
        metapaths: Iterable[MetaPathLike] | MetaPath | None = None,
        *,
        edge_ids: bool = False,
        weight_attr: str | None = None,
        time_attr: str | None = None,
        num_threads: int | None = None,
    ) -> None:
        data = read_structure(data, [time_attr, weight_attr])
        if metapaths is None:
            hops = [h for t in graph.node_types(data) for h in hops_from(data, t)]
        else:
            hops = hops_of(distinct_paths(metapaths, data))
        contents = Contents(bool(edge_ids), weight_attr, time_attr)
        rows = contents.build(data, dict.fromkeys(hops), usable_threads(num_threads))
        fingerprints = {hop: contents.fingerprint(data, hop) for hop in rows}
        self._stored = file.StoredIndex(contents, rows, fingerprints)
        self._origin: tuple[Path, str] | None = None
        self.watch: file.Watch | None = None

    def save(self, path: FilePath) -> None:
        r"""Writes one file. An earlier one stays whole until the new one is."""
        file.write(path, self._stored)

    @classmethod
    def open(cls, path: FilePath) -> Self:
        r"""Maps a saved index into memory, and reads it once to check it."""
        return cls._open(Path(path).resolve(), None)

    @classmethod
    def cast(cls, index: Self | FilePath) -> Self:
        r"""Returns an index as it is, or opens the file that holds one."""
        return index if isinstance(index, cls) else cls.open(index)  # type: ignore[arg-type]

    def check(
        self, data: HeteroData, hops: Iterable[EdgeType], wanted: Contents
    ) -> None:
        r"""Raises :class:`ValueError` unless it can serve a sampler of :obj:`hops`."""
        if self.watch:
            self.watch.check()
        name = f"The index '{self._origin[0]}'" if self._origin else "The index"
        contents = self._stored.contents
        for option, value in vars(wanted).items():
            if value != (built := getattr(contents, option)) and value is not False:
                raise ValueError(
                    f"{name} was built with {option}={built!r}, but the sampler has "
                    f"{option}={value!r}"
                )
        for hop in hops:
            if hop not in self:
                raise ValueError(f"{name} lacks {hop}; it holds {list(self)}")
            if self._stored.fingerprints[hop] != contents.fingerprint(data, hop):
                raise ValueError(
                    f"{name} is from another graph: the nodes, edges, weights or times "
                    f"of {hop} differ. Build it again"
                )
            csr, sizes = self[hop], (graph.count_nodes(data, t) for t in hop[::2])
            if self._origin and not (
                csr.is_sound(*sizes)
                and (csr.edge_id is not None) == contents.edge_ids
                and (csr.time is None or contents.time_attr is not None)
            ):
                raise ValueError(f"{name} is malformed at {hop}")

    @classmethod
    def _open(cls, path: Path, checksum: str | None) -> Self:
        index = cls.__new__(cls)
        index.watch = file.Watch(path)
        index._stored, checksum = file.read(path, checksum)
        index._origin = path, checksum
        return index

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self._origin is not None:
            return self._open, self._origin
        if is_spawning():  # The shared memory must outlive this call.
            move_to_shared_memory(self.values())
        return super().__reduce_ex__(protocol)

    def __getitem__(self, hop: EdgeType) -> Csr:
        return self._stored.rows[hop]

    def __iter__(self) -> Iterator[EdgeType]:
        return iter(self._stored.rows)

    def __len__(self) -> int:
        return len(self._stored.rows)

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for csr in self.values() for a in csr.arrays.values())

    def __repr__(self) -> str:
        return f"GraphIndex({len(self)} relations, {self.nbytes:,} bytes)"
