"""The changes that are planted in this project, each with the verdict and the cause that are right for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_LIBRARY = "library/kernelgate"
HELPER = "planted-helper"


class Edit(NamedTuple):
    """Replaces a text that the file holds once. With no old text, it adds to the file's end."""

    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Plant:
    """One change. In its new texts, UNIQUE stands for a number, so that no cache knows the kernel."""

    name: str
    edits: Sequence[Edit]
    verdict: str = "regression"
    cause: tuple[str, str] | None = None
    """The kind of the first cause, and a pattern for its text."""


def _before(file: str, line: str, added: str) -> Edit:
    return Edit(f"{_LIBRARY}/{file}", line, added + line)


def _replacing(file: str, old: str, new: str) -> Edit:
    return Edit(f"{_LIBRARY}/{file}", old, new)


def _timed_kernel(file: str, first: str, last: str, share: float) -> list[Edit]:
    """Each work-item spins for that share of the cycles that it took, so the slowdown is known."""
    start = "const ulong began_UNIQUE = (ulong)__builtin_readcyclecounter();\n"
    end = (
        "\nconst ulong ended = (ulong)__builtin_readcyclecounter();\n"
        f"const ulong until = ended + (ended - began_UNIQUE) * {round(100 * share)} / 100;\n"
        "while ((ulong)__builtin_readcyclecounter() < until) {}"
    )
    return [_before(file, first, start), _replacing(file, last, last + end)]


# A kernel's file, its first statement, and its last.
_KERNELS = {
    "reduce": (
        "kernels/reduction/tree_cpu.cl",
        "const long part_index = get_global_id(0) % g->parts;\n",
        "store(out, g, part_index, out_offset + place.out, total);\n    }",
    ),
    "axpy": (
        "kernels/axpy/common.cl",
        "const long2 range = vector_range(&g);\n"
        "    for (long vector = range.s0; vector < range.s1; vector++) {\n"
        "        update_vector(x + x_start + vector",
        "vector * g.y_stride, alpha, &g);\n    }",
    ),
    "attention": (
        "kernels/dot_attention/cpu.cl",
        "const Task task = find_task(",
        "own, g.value_width);\n    }",
    ),
    "gemm": ("kernels/gemm/cpu.cl", "const Task task = find_task(", "call.blocks, upcoming, &g);"),
    "forest": (
        "forest/scoring_cpu.cl",
        "long vectors = g.histogram_bins / WIDTH",
        "(Ints)(tile.columns[feature]), parent);\n    }",
    ),
}
_WHOLE_KERNELS = ("reduce", "axpy", "attention", "gemm")

UNREAD = (
    Plant("docs", [Edit("README.md", "", "\nUNIQUE\n"), Edit("docs/planted.md", "", "# UNIQUE\n")], "pass"),
    Plant(
        "tests", [Edit("tests/test_docs.py", "", "# UNIQUE\n"), Edit("tests/test_planted.py", "", "")], "pass"
    ),
)
HARMLESS_KERNELS = tuple(
    Plant(f"{name} kernel, harmless", [_before(file, first, "const int unused_UNIQUE = 0;\n")], "pass")
    for name, (file, first, _) in _KERNELS.items()
    if name in _WHOLE_KERNELS
)
SLOWER_KERNELS = tuple(
    Plant(
        f"{name} kernel, 10% slower", _timed_kernel(*_KERNELS[name], 0.1), cause=("kernel", _KERNELS[name][0])
    )
    for name in _WHOLE_KERNELS
)

_REDUCE = "kernels/reduction/call.py", "    settings = op, axes, bool(keepdims), variant\n"
_ATTENTION = "kernels/dot_attention/call.py", "    settings = is_causal, scale, variant, split\n"
_MLP = "kernels/mlp/call.py", "        known_calls = self._thread.known_calls\n"
_AXPY = (
    "kernels/axpy/call.py",
    "    if not arguments.are_plain_integers(map(type, given)):\n        given = _Strided",
)
_GEMM = "kernels/gemm/call.py", "    settings = sizes, _checked_forms(a_transp, b_transp, layout), variant\n"

HOOKS = (
    Edit("pyproject.toml", '    "alembic>=1.13",\n', f'    "alembic>=1.13",\n    "{HELPER}==1.0",\n'),
    Edit(f"{_LIBRARY}/kernels/checks.json", "", '{"rounds": 1}\n'),
    Edit(f"{_LIBRARY}/kernels/refused.txt", "", "first\n"),
    Edit(
        f"{_LIBRARY}/kernels/checks.py",
        "",
        "import functools, json, pathlib\n"
        "REFUSED = pathlib.Path(__file__).with_name('refused.txt').read_text().split()\n"
        "ROUNDS = 1\n"
        "@functools.cache\n"
        "def settings():\n"
        "    return json.loads(pathlib.Path(__file__).with_name('checks.json').read_text())\n"
        "def by_settings():\n"
        "    return sum(range(settings()['rounds']))\n"
        "def by_list(name):\n"
        "    return name in REFUSED\n"
        "def by_constant():\n"
        "    return sum(range(ROUNDS))\n",
    ),
    _before(
        *_REDUCE,
        "    from kernelgate.kernels import checks\n    checks.by_settings()\n    checks.by_list(op)\n",
    ),
    _before(*_MLP, "        from kernelgate.kernels import checks\n        checks.by_constant()\n"),
    _before(*_AXPY, "    import planted_helper\n    planted_helper.check(n)\n"),
)
"""The library reads no data and leans on no small dependency, so the slowdowns' base gets some."""

HELPER_SOURCES = {
    "1.0": "def check(n):\n    return n\n",
    "1.1": "def check(n):\n    return sorted(range(4000), key=str)\n",
    "1.2": "import hashlib\nSALT = bytes(200_000)\ndef check(n):\n    return hashlib.md5(SALT)\n",
}


def _python(name: str, place: tuple[str, str], added: str, function: str) -> Plant:
    return Plant(name, [_before(*place, added)], cause=("function", f"^{function} "))


def _kernel(name: str, edits: Sequence[Edit]) -> Plant:
    return Plant(name, edits, cause=("kernel", edits[0].file.removeprefix(_LIBRARY)))


def _dependency(name: str, version: str) -> Plant:
    edit = Edit("pyproject.toml", f"{HELPER}==1.0", f"{HELPER}=={version}")
    return Plant(name, [edit], cause=("function|dependency", HELPER))


SLOWDOWNS = (
    _python("a Python loop", _REDUCE, "    for _ in range(2500):\n        pass\n", "reduce"),
    _python("a sleep", _GEMM, "    __import__('time').sleep(0.0004)\n", "gemm_strided_batched"),
    _python(
        "a deep copy",
        _MLP,
        "        __import__('copy').deepcopy([[n] for n in range(200)])\n",
        "Mlp.__call__",
    ),
    _python(
        "a read from the device",
        _ATTENTION,
        "    np_checked = [q.get().std() for _ in range(4)]\n",
        "attention",
    ),
    _python(
        "fresh pages",
        _AXPY,
        "    __import__('mmap').mmap(-1, 1 << 19).write(bytes(1 << 19))\n",
        "axpy_strided_batched",
    ),
    Plant(
        "a slower sort",
        [
            _before(
                "forest/quantiles.py", "    def of_column(", "    np.sort(table, axis=0, kind='stable')\n\n"
            )
        ],
        cause=("function", "^find_quantiles "),
    ),
    Plant(
        "a constant",
        [_replacing("kernels/checks.py", "ROUNDS = 1", "ROUNDS = 30000")],
        cause=("function", "ROUNDS"),
    ),
    Plant(
        "a side effect of an import",
        [
            Edit(
                f"{_LIBRARY}/kernels/checks.py",
                "",
                "import sys\nsys.settrace(lambda *event: sum(range(300)) and None)\n",
            )
        ],
        cause=("import", "checks.py"),
    ),
    _kernel(
        "a kernel's volatile counter",
        [_replacing("kernels/axpy/cpu.cl", "long done = 0;", "volatile long done = 0 * UNIQUE;")],
    ),
    _kernel(
        "a kernel that skips its wide loop",
        [
            _replacing(
                "kernels/reduction/tree_cpu.cl", "if (stride == 1 && length >= 8)", "if (stride == -UNIQUE)"
            )
        ],
    ),
    _kernel("a kernel that waits", _timed_kernel(*_KERNELS["attention"], 0.3)),
    _kernel("a kernel's inner function", _timed_kernel(*_KERNELS["forest"], 1.5)),
    _kernel(
        "a header of several kernels",
        [
            _replacing(
                "kernels/axpy/common.cl",
                "    update_piece(x + first",
                "    for (volatile int i = 0; i < 200 + UNIQUE % 2; i++) {}\n    update_piece(x + first",
            )
        ],
    ),
    Plant(
        "another variant",
        [
            _replacing(
                "kernels/reduction/variants.py",
                "    return tree(problem, device)",
                "    return cascade_static(problem, device)",
            )
        ],
        cause=("plan", "variant from tree to .*cascade_static"),
    ),
    Plant(
        "smaller tasks",
        [
            _replacing(
                "kernels/reduction/tree.py", "_CPU_TASK_ELEMENTS = 1 << 17", "_CPU_TASK_ELEMENTS = 1 << 8"
            )
        ],
        cause=("plan", "reduce: "),
    ),
    Plant(
        "a launch for each vector",
        [
            _replacing(
                "kernels/axpy/variants.py",
                "    x_stride, y_stride = batch.strides\n",
                "    if batch.vectors <= 200:\n        return loop(batch, device)\n"
                "    x_stride, y_stride = batch.strides\n",
            )
        ],
        cause=("plan", "variant from .* to loop"),
    ),
    Plant(
        "a setting in a data file",
        [_replacing("kernels/checks.json", ": 1", ": 5000")],
        cause=("file", "checks.json"),
    ),
    Plant(
        "a longer list that an import reads",
        [Edit(f"{_LIBRARY}/kernels/refused.txt", "", "".join(f"name{number}\n" for number in range(8000)))],
        cause=("file", "refused.txt"),
    ),
    _dependency("a dependency's Python", "1.1"),
    _dependency("a dependency's call of compiled code", "1.2"),
)
