"""Grows a batch of trees on the device, a level at a time."""

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelgate.forest.problem import WINDOW_BINS, ZOOM_DRAWS
from kernelgate.forest.slabs import clear, fetch
from kernelgate.forest.training_set import TrainingSet
from kernelgate.forest.trees import RECORD
from kernelgate.forest.variants import SPLIT_BYTES
from kernelgate.planning.integers import ceil_div, power_of_two_at_least

# These are as in common.cl.
DRAW = np.dtype([("row", "u4"), ("low", "u4"), ("high", "i4")])
NODE = np.dtype(
    [("key", "u8")]
    + [(name, "u4") for name in ("start", "count", "rows", "is_open", "place", "slot", "lefts", "rights")]
    + [(name, "u4") for name in ("first_part", "column", "bin")]
    + [("shift", "u2"), ("is_chosen", "u2")]
)
_PART_BYTES = 8
_BOUNDS_BYTES = 8
_GAP_BYTES = 16
_GAP_ROWS = np.dtype(("u4", 2))
_PREFETCH_DRAWS = 24

# A GPU's work-item partitions a node of up to a warp's draws sooner than a group can agree on it.
_GPU_SERIAL_DRAWS = 32
# For each compute unit: enough to fill it, and to even out nodes of different sizes.
_GROUPS = {"cpu": 4, "gpu": 32}
# With fewer than these, narrower tiles are faster. On an H200, 2 to 4 do best.
_BUSY_GROUPS = {"cpu": 1, "gpu": 4}
# A GPU's work-item takes as long over a small node as a unit does over about this many histograms.
_FEW_HISTOGRAMS = {"cpu": 0, "gpu": 256}
_ITEMS = {"cpu": 1, "gpu": 2048}
_GLOBAL_WORKSPACE_BYTES = 16 << 20
_LEAST_BUFFER_BYTES = 4096


class _Geometry(NamedTuple):
    """As in common.cl."""

    rows: int
    columns: int
    features: int
    bins: int
    histogram_bins: int
    planes: int
    samples: int
    least_to_split: int
    least_in_leaf: int
    least_decrease_bits: int
    small_draws: int
    serial_draws: int
    part_draws: int
    tile: int
    workspace_sums: int
    nodes: int = 0
    wide: int = 0
    parts: int = 0
    small_lanes: int = 0
    wide_lanes: int = 0
    is_sampling: int = 0
    is_last: int = 0
    is_retry: int = 0
    zoom_draws: int = 0


class _Counts(NamedTuple):
    wide: int
    parts: int
    slots: int
    open: int
    longest: int


class Level(NamedTuple):
    """The batch's nodes at one depth: tree by tree, and from left to right."""

    records: NDArray[Any]
    ranks: NDArray[np.uint32]
    """The splits up to and including each node."""
    leaves: NDArray[np.int64]
    gaps: NDArray[np.uint32]
    """With adaptive bins, the two rows between which each split falls. Its record has no threshold yet."""


class Batch:
    """Starts at the roots. `advance` settles a level and moves to the next, until `width` is 0."""

    def __init__(self, data: TrainingSet, keys: NDArray[np.uint64], room: int = 0) -> None:
        """With `room` for that many trees, it can take over the buffers of a larger batch."""
        self._data, self._launcher = data, data.launcher
        problem, plan = data.problem, data.plan
        is_cpu = self._launcher.traits.kind == "cpu"
        self._geometry = _Geometry(
            problem.rows,
            problem.columns,
            problem.features,
            problem.bins,
            plan.histogram_bins,
            problem.planes,
            problem.draws or 0,
            problem.min_samples_split,
            problem.min_samples_leaf,
            data.least_decrease_bits,
            plan.small_draws,
            plan.part_draws if is_cpu else _GPU_SERIAL_DRAWS,
            plan.part_draws,
            plan.tile,
            plan.workspace_bytes // problem.sum_bytes,
        )
        self._draw_count = len(keys) * problem.rows
        most_draws = max(room, len(keys)) * problem.rows
        draw_bytes = (most_draws + _PREFETCH_DRAWS) * DRAW.itemsize
        self._depth = -1
        self._buffers = {
            "counts": self._launcher.allocate(4 * len(_Counts._fields), "the counts"),
            "draws": self._launcher.allocate(draw_bytes, "the drawn rows"),
            "moved": self._launcher.allocate(draw_bytes, "the drawn rows"),
        }
        if problem.is_adaptive:
            self._buffers["gathered"] = self._launcher.allocate(4 * most_draws, "the drawn rows")
        self._sample(keys)

    @property
    def width(self) -> int:
        return self._geometry.nodes

    def search(self) -> None:
        """Launches the split kernels for this level. It changes no node, so it can be repeated."""
        self._search(self._geometry)

    def choose(self) -> NDArray[Any]:
        """The level's records, once it is searched."""
        g = self._geometry
        self._reserve(records=g.nodes * RECORD.itemsize)
        self._choose(g)
        if g.features < g.columns and self._read_counts().open:
            retry = g._replace(features=g.columns, is_retry=1)
            self._search(retry)
            self._choose(retry)
        if self._data.problem.is_adaptive and not g.is_last:
            self._zoom(g)
        return self.read("records", RECORD, g.nodes)

    def advance(self) -> Level:
        if not self._geometry.is_last:
            self.search()
        records = self.choose()
        ranks = np.cumsum(records["column"] >= 0, dtype=np.uint32)
        self.write("ranks", ranks)
        splits = int(ranks[-1])
        leaves = np.empty((self.width - splits, self._data.problem.outputs), np.int64)
        if leaves.size:
            self._reserve(leaves=leaves.nbytes)
            self._launch("value_leaves", self.width, "records ranks totals leaves", self._geometry)
            fetch(self._launcher, self._buffers["leaves"], leaves)
        self._descend(2 * splits)
        gaps = self.read("gaps", _GAP_ROWS, splits if self._data.problem.is_adaptive else 0)
        return Level(records, ranks, leaves, gaps)

    def read(self, name: str, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        return fetch(self._launcher, self._buffers[name], np.empty(count, dtype))

    def write(self, name: str, values: NDArray[Any]) -> None:
        self._reserve(**{name: values.nbytes})
        if values.size:
            cl.enqueue_copy(self._launcher.queue, self._buffers[name], values)  # type: ignore[call-overload]

    def _sample(self, keys: NDArray[np.uint64]) -> None:
        """A node above each root holds every row, and sends the drawn ones left."""
        trees, rows = len(keys), self._geometry.rows
        nodes = np.zeros(trees, NODE)
        nodes["key"], nodes["start"], nodes["count"] = keys, rows * np.arange(trees), rows
        firsts = np.arange(0, rows * (rows > self._geometry.serial_draws), self._geometry.part_draws)
        parts = np.stack(np.meshgrid(np.arange(trees), firsts), axis=-1).astype(np.uint32)
        g = self._geometry = self._geometry._replace(nodes=trees, parts=parts.size // 2, is_sampling=1)
        self.write("nodes", nodes)
        self.write("parts", parts)
        self.write("records", np.zeros(trees, RECORD))
        self.write("ranks", np.arange(1, trees + 1, dtype=np.uint32))
        self._reserve(totals=0)
        self._launch("list_rows", self._draw_count, "labels draws", g)
        if g.samples:
            self._launch("draw_rows", trees * g.samples, "nodes draws", g)
        self._descend(trees)

    def _descend(self, children: int) -> None:
        self._depth += 1
        problem, buffers = self._data.problem, self._buffers
        traits = self._launcher.traits
        is_narrow = children * problem.features <= _FEW_HISTOGRAMS[traits.kind] * traits.compute_units
        small_draws = 0 if is_narrow and not problem.is_adaptive else self._data.plan.small_draws
        g = self._geometry._replace(is_last=self._depth == problem.max_depth, small_draws=small_draws)
        if not children:
            self._geometry = g._replace(nodes=0)
            return
        total_bytes = children * problem.planes * problem.sum_bytes
        self._reserve(children=children * NODE.itemsize, child_totals=total_bytes)
        clear(self._launcher, buffers["child_totals"], total_bytes)
        self._reserve(
            gaps=children * _GAP_ROWS.itemsize // (1 if g.is_sampling else 2) * problem.is_adaptive,
            part_gaps=g.parts * _GAP_BYTES * problem.is_adaptive,
        )
        source = "gathered" if problem.is_adaptive else "features"
        moving = f"{source} draws nodes records ranks moved child_totals"
        self._launch("partition_nodes", g.nodes, f"{moving} gaps", g)
        self._launch_groups("partition_parts", g.parts, f"{moving} parts part_gaps", g)

        most_parts = min(children, self._draw_count // g.serial_draws) + self._draw_count // g.part_draws
        mask_bytes = 4 * ceil_div(g.columns, 32) * (g.features < g.columns)
        self._reserve(masks=children * mask_bytes, wide=4 * children, parts=most_parts * _PART_BYTES)
        clear(self._launcher, buffers["counts"], 4 * len(_Counts._fields))
        opening = "nodes records ranks totals children child_totals masks wide parts counts part_gaps gaps"
        self._launch("open_children", g.nodes, opening, g)
        for old, new in (("draws", "moved"), ("nodes", "children"), ("totals", "child_totals")):
            buffers[old], buffers[new] = buffers[new], buffers[old]
        self._level = counts = self._read_counts()
        self._geometry = g._replace(nodes=children, wide=counts.wide, parts=counts.parts, is_sampling=0)

    def _zoom(self, g: _Geometry) -> None:
        groups = g.parts + ceil_div(g.nodes, self._data.kernels["gather_ranks"].group_size)
        self._launch_groups("gather_ranks", groups, "features draws nodes parts gathered", g)
        for draws in ZOOM_DRAWS:
            if self._level.longest > draws:
                zoom = g._replace(features=1, histogram_bins=WINDOW_BINS, zoom_draws=draws)
                self._search(zoom)
                self._choose(zoom)

    def _search(self, g: _Geometry) -> None:
        g = self._with_lanes(g)
        shared = 0 if g.is_retry else self._level.slots * g.features
        large_bytes, bounds_bytes = shared * self._data.plan.histogram_bytes, shared * _BOUNDS_BYTES
        candidates = g.nodes * g.small_lanes + g.wide * g.wide_lanes
        self._reserve(large=large_bytes, bounds=bounds_bytes, candidates=candidates * SPLIT_BYTES)
        table = f"{'gathered' if g.zoom_draws else 'features'} quantiles draws nodes masks bounds"
        if shared:
            summing = self._tiled(g, g.parts)
            tasks = g.parts * summing.wide_lanes
            if self._data.problem.is_adaptive and not g.zoom_draws:
                clear(self._launcher, self._buffers["bounds"], bounds_bytes)
                self._launch_groups("bound_parts", tasks, "features draws nodes masks parts bounds", summing)
            clear(self._launcher, self._buffers["large"], large_bytes)
            self._launch_wide("sum_parts", tasks, f"{table} parts large", summing)
        self._launch_wide(
            "search_wide", g.wide * g.wide_lanes, f"{table} wide large totals logs candidates", g
        )
        small = "features draws nodes masks totals logs candidates"
        self._launch("search_small", g.nodes * g.small_lanes, small, g)

    def _choose(self, g: _Geometry) -> None:
        self._reserve(candidates=0)
        choosing = "nodes candidates quantiles records counts"
        self._launch("choose_splits", g.nodes, choosing, self._with_lanes(g))

    def _with_lanes(self, g: _Geometry) -> _Geometry:
        small = g.nodes - g.wide if g.small_draws and not g.zoom_draws else 0
        small_lanes = self._lanes(g.nodes, g.features, self._data.plan.width, _ITEMS) if small else 0
        return self._tiled(g._replace(small_lanes=small_lanes), g.wide)

    def _tiled(self, g: _Geometry, tasks: int) -> _Geometry:
        """Narrower tiles pass over the rows more often, which pays while they put idle units to work."""
        tile = min(
            self._data.plan.tile, ceil_div(g.features, self._lanes(tasks, g.features, 1, _BUSY_GROUPS))
        )
        return g._replace(tile=tile, wide_lanes=self._lanes(tasks, g.features, tile, _GROUPS))

    def _lanes(self, tasks: int, features: int, step: int, wanted_per_unit: dict[str, int]) -> int:
        """Among how many to share each task's features, so that few tasks still fill the device."""
        traits = self._launcher.traits
        wanted = wanted_per_unit[traits.kind] * traits.compute_units
        return min(ceil_div(features, step), ceil_div(wanted, max(tasks, 1)))

    def _launch_wide(self, kernel: str, tasks: int, names: str, g: _Geometry) -> None:
        plan = self._data.plan
        if plan.is_local:
            self._launch_groups(kernel, tasks, names, g, cl.LocalMemory(plan.workspace_bytes))
            return
        groups = min(tasks, max(1, _GLOBAL_WORKSPACE_BYTES // plan.workspace_bytes))
        self._reserve(histograms=groups * plan.workspace_bytes)
        self._launch_groups(kernel, groups, f"{names} histograms", g)

    def _launch(self, kernel: str, items: int, names: str, g: _Geometry) -> None:
        self._launch_groups(kernel, ceil_div(items, self._data.kernels[kernel].group_size), names, g)

    def _launch_groups(self, kernel: str, groups: int, names: str, g: _Geometry, *more: Any) -> None:
        if groups:
            buffers = self._buffers | self._data.buffers
            self._data.launch(kernel, groups, [*(buffers[name] for name in names.split()), *more], g)

    def _read_counts(self) -> _Counts:
        return _Counts(*self.read("counts", np.dtype(np.uint32), len(_Counts._fields)).tolist())

    def _reserve(self, **sizes: int) -> None:
        """Powers of two let the pool serve every level and batch from a few buffers."""
        for name, size in sizes.items():
            if name not in self._buffers or self._buffers[name].size < size:
                rounded = power_of_two_at_least(max(size, _LEAST_BUFFER_BYTES))
                self._buffers[name] = self._launcher.allocate(rounded, f"a level's {name.replace('_', ' ')}")
