"""What the five upstream changes reported, and which of our variants and cases repeat each claim."""

from dataclasses import dataclass
from functools import partial

from kernelgate.analysis.claims import Cases, Claim


@dataclass(frozen=True)
class Experiment:
    """One upstream change, and the claims that were published with it."""

    title: str
    source: str
    claims: tuple[Claim, ...]


def _on_both(cause: str) -> dict[str, str]:
    return {"cpu": cause, "gpu": cause}


_REDUCTION = Experiment(
    "Decomposing a reduction",
    "OpenVINO's pull request 24073 took Grounding DINO's maximum from 59.24 ms to 2.25 ms on an Intel GPU. "
    "Here: cascade_dynamic over single_item, on that model's six shapes.",
    (
        Claim(
            "reduction",
            "The gain of going axis by axis",
            "reduce.Reduce.time_call",
            "cascade_dynamic",
            ("single_item",),
            Cases("dino-.*", 6),
            26,
            causes={
                "cpu": "Decomposing gives idle workers a share, so it gains at most the number of cores.",
                "gpu": "The later passes have few outputs, so few work-items still do all their work.",
            },
        ),
    ),
)

_SHORT, _LONG = Cases("200x8K", 1), Cases("200x128K", 1)
_batched = partial(
    Claim,
    benchmark="axpy.Axpy.time_call",
    variant="offsets",
    rivals=("loop",),
    causes={
        "cpu": "Batching saves only launches, and a CPU takes far longer than a GPU over a vector.",
        "gpu": "Batching saves only launches, and this device updates even a long vector in less than one.",
    },
)
_AXPY = Experiment(
    "Batched axpy",
    "CLBlast timed 200 vectors in one launch against a loop of calls to another library, clBLAS. "
    "Here: offsets over loop, which launches the same kernel from Python for each vector.",
    (
        _batched("axpy_8k", "The gain of one launch at 8K", cases=_SHORT, reported=19),
        _batched("axpy_128k", "The gain of one launch at 128K", cases=_LONG, reported=2.8),
        _batched("axpy_fall", "The gain at 8K over that at 128K", cases=_SHORT, beyond=_LONG, reported=6.8),
        _batched(
            "axpy_strided",
            "strided is faster than offsets, 8K to 128K",
            variant="strided",
            rivals=("offsets",),
            cases=Cases(r"200x\d+K", 5),
            causes=_on_both("Strides save only the checking and upload of 200 offsets."),
        ),
    ),
)

_cached = partial(
    Claim,
    benchmark="mlp_cache.MlpCache.time_call",
    rivals=("thread_local_map",),
    cases=Cases(r"b\d+-.*", 8),
    causes=_on_both(
        "A call here looks a kernel up once a layer, where graph-compiler does so for each block. "
        "Python also runs one thread at a time, so no lookup waits for another."
    ),
    is_foreign=True,
)
_OTHER_CACHES = ("locked", "thread_local_map", "map_by_reference", "thread_local_vector", "deque")
_CACHE = Experiment(
    "The kernel cache",
    "Intel's graph-compiler, in pull request 353, timed eight MLPs with each cache. "
    "Here: the same eight, over thread_local_map unless another is named.",
    (
        _cached(
            "cache_reference",
            "The gain of not copying the descriptor",
            variant="map_by_reference",
            reported=1.01,
        ),
        _cached(
            "cache_vector",
            "The gain with the thread-local vector too",
            variant="thread_local_vector",
            reported=1.06,
        ),
        _cached(
            "cache_vector_trimmed",
            "The same without its best case",
            variant="thread_local_vector",
            reported=1.02,
            drops_best_case=True,
        ),
        _cached(
            "cache_deque",
            "The deque ties with the thread-local vector",
            variant="deque",
            rivals=("thread_local_vector",),
            reported=1,
        ),
        _cached(
            "cache_static",
            "The static vector is faster than the best other",
            variant="static_vector",
            rivals=_OTHER_CACHES,
        ),
    ),
)

_trained = partial(
    Claim,
    benchmark="forest.Training.time_call",
    variant="after",
    rivals=("before",),
    causes={
        "cpu": "The four changes are aimed at a GPU's spills, barriers and local memory.",
        "gpu": "Most of a fit here is spent on the host, so little of the kernel's gain reaches it.",
    },
)
_FOREST = Experiment(
    "The split kernel",
    "cuML's pull request 4083 made four changes to one kernel, and timed training on public data. "
    "Here: after over before, on synthetic data with the shapes of higgs, covtype and year.",
    (
        *(
            _trained(
                f"forest_d{depth}",
                f"The gain in training at depth {depth}",
                cases=Cases(f".*-d{depth}", 3),
                reported=gain,
            )
            for depth, gain in ((18, 1.068), (24, 1.095), (32, 1.112))
        ),
        _trained(
            "forest_regression",
            "Regression's gain over classification's",
            cases=Cases(".*-year-.*", 3),
            beyond=Cases(r".*-(higgs|covtype)-.*-d\d\d", 6),
            causes=_on_both("Both kinds of forest make the same search for each row, whatever its label."),
        ),
        _trained(
            "forest_accuracy",
            "Accuracy is unchanged: before's over after's",
            benchmark="forest.Training.track_accuracy",
            cases=Cases(r".*-d\d\d", 9),
            reported=1,
            causes={},
        ),
    ),
)

_SPLIT = Experiment(
    "Splitting attention's M",
    "OpenVINO's pull request 28180 replaced the legacy heuristic with final, and its review found that "
    "splitting harms small models. Here: five cases with an M above 4,000, and three with one of 49 or 16.",
    (
        Claim(
            "split_large",
            "final is faster than legacy on large M",
            "split.Split.time_call",
            "final",
            ("legacy",),
            Cases(r".*-(409[67]|9216)", 5),
            causes=_on_both(
                "Where the workers divide the heads, neither splits; and our kernel takes a task's rows "
                "in blocks that fit the cache, so a smaller task saves it nothing."
            ),
        ),
        Claim(
            "split_small",
            "none is faster than the best split on small M",
            "split.Split.time_call",
            "none",
            ("legacy", "draft", "final"),
            Cases(r".*-(49|16)", 3),
            causes=_on_both(
                "A split adds no launch or copy here, and the launch is most of so small a call."
            ),
            is_foreign=True,
        ),
    ),
)

EXPERIMENTS = (_REDUCTION, _AXPY, _CACHE, _FOREST, _SPLIT)
CLAIMS = tuple(claim for experiment in EXPERIMENTS for claim in experiment.claims)
