"""Watches the OpenCL kernels that a benchmark launches through pyopencl, and the library's plans.

It needs nothing of either beyond what their oldest releases have, since a side may be any revision.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import re
import secrets
import struct
import sys
import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator

    Message = dict[str, Any]

_MOST_PLANS, _DEEPEST_FIELD, _LONGEST_TEXT = 16, 8, 200
_NVIDIA = "NVIDIA CUDA"
_PTXAS_LOG = (
    r"Function properties for {}\n"
    r"\D*\d+ bytes stack frame, (\d+) bytes spill stores.*\n"
    r".*Used (\d+) registers"
)


class Launches:
    """An observer of launches. One on a queue that keeps no times runs alone, on a twin that does."""

    def __init__(self) -> None:
        self._launches: list[tuple[Any, Any, Any, Any]] = []
        self._twins: dict[Any, Any] = {}
        self._kernels: dict[str, tuple[Any, Any]] = {}
        """The latest kernel of each name, with its device."""

    def __enter__(self) -> None:
        self._modules = [sys.modules[name] for name in ("pyopencl", "pyopencl._cl") if name in sys.modules]
        self._enqueue: Any = self._modules and self._modules[0].enqueue_nd_range_kernel
        for module in self._modules:
            vars(module)["enqueue_nd_range_kernel"] = self._launch

    def __exit__(self, *error: object) -> None:
        for module in self._modules:
            vars(module)["enqueue_nd_range_kernel"] = self._enqueue

    def _launch(
        self, queue: Any, kernel: Any, global_work_size: Any, local_work_size: Any, *more: Any, **named: Any
    ) -> Any:
        cl = sys.modules["pyopencl"]
        sizes, profiling = (global_work_size, local_work_size), cl.command_queue_properties.PROFILING_ENABLE
        if queue.properties & profiling:
            event = self._enqueue(queue, kernel, *sizes, *more, **named)
        else:
            if queue not in self._twins:
                self._twins[queue] = cl.CommandQueue(queue.context, queue.device, profiling)
            queue.finish()
            (event := self._enqueue(self._twins[queue], kernel, *sizes, *more, **named)).wait()
        self._launches.append((kernel, queue, sizes, event))
        return event

    def take(self) -> list[Message]:
        """What was launched since the last call, by the kernel's name."""
        found: dict[str, Message] = {}
        described = set()
        for kernel, queue, sizes, event in self._launches:
            event.wait()
            name = kernel.function_name
            entry = found.setdefault(name, {"name": name, "launches": 0, "seconds": 0.0, "facts": {}})
            entry["launches"] += 1
            entry["seconds"] += (event.profile.end - event.profile.start) * 1e-9
            items, group = (" x ".join(map(str, size or ["any"])) for size in sizes)
            facts = {"work-items": items, "work-group size": group}
            if kernel.int_ptr not in described:
                described.add(kernel.int_ptr)
                self._kernels[name] = kernel, queue.device
                facts.update(_facts_of(kernel, queue.device))
            for key, value in facts.items():
                entry["facts"].setdefault(key, {})[value] = None
        self._launches.clear()
        for entry in found.values():
            entry["facts"] = {key: ", ".join(sorted(values)) for key, values in entry["facts"].items()}
        return list(found.values())

    def sources(self) -> list[str]:
        """Of each program that was launched since the last `take`. One built from a binary has ""."""
        programs = (kernel.program for kernel in {each[0] for each in self._launches})
        return list({each.get_info(sys.modules["pyopencl"].program_info.SOURCE) or "" for each in programs})

    def registers(self, name: str) -> Message:
        """Only NVIDIA's compiler tells them, and only of a build that it has not cached."""
        cl, (kernel, device) = sys.modules["pyopencl"], self._kernels[name]
        if device.platform.name != _NVIDIA:
            return {}
        ptx = _binary(kernel.program, device).rstrip(b"\0")
        unique = f"\n.entry unique_{secrets.token_hex(8)}() {{ ret; }}\n".encode()
        program = cl.Program(kernel.context, [device], [ptx + unique])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program.build("-cl-nv-verbose", devices=[device])
        found = re.search(_PTXAS_LOG.format(name), program.get_build_info(device, cl.program_build_info.LOG))
        return {"registers": found[2], "spilled bytes": found[1]} if found else {}


def _facts_of(kernel: Any, device: Any) -> dict[str, str]:
    cl, program = sys.modules["pyopencl"], kernel.program
    code = (program.get_info(cl.program_info.SOURCE) or "").encode() or _binary(program, device)
    options = program.get_build_info(device, cl.program_build_info.OPTIONS)
    memory = {"local memory bytes": "LOCAL_MEM_SIZE", "private memory bytes": "PRIVATE_MEM_SIZE"}
    return {
        "source": _digest(code),
        **dict(_options(re.sub(r'-I *("[^"]*"|\S+)', "", options))),  # Those folders are each side's own.
        **{
            key: str(kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), device))
            for key, name in memory.items()
        },
    }


def _binary(program: Any, device: Any) -> bytes:
    return bytes(program.binaries[program.devices.index(device)])


def _options(text: str) -> Iterator[tuple[str, str]]:
    for option in re.sub(r"-D +", "-D", text).split():
        name, _, value = option.partition("=")
        yield name, value or "given"


class Plans:
    """The plans that kernelgate's operations make from now on, if the benchmark has imported the library."""

    def __init__(self) -> None:
        self._made: list[tuple[Any, str, Any, Any]] = []
        if (module := sys.modules.get("kernelgate.planning.variants")) is None:
            return
        check = module.Operation.check

        # The library binds `plan` to its caches at import, but every plan starts with this check.
        def watching(operation: Any, *arguments: Any) -> Any:
            if type(operation._planners) is dict:
                operation._planners = _Planners(operation, self._made)
            return check(operation, *arguments)

        module.Operation.check = watching

    def described(self) -> list[Message]:
        return [
            {
                "operation": operation.name,
                "variant": variant,
                "same_as": [
                    other
                    for other, planner in operation._planners.items()
                    if other != variant and _gives(plan, planner, given)
                ],
                "fields": dict(_fields(plan, "", _DEEPEST_FIELD)),
            }
            for operation, variant, given, plan in list(self._made)
        ]


class _Planners(dict):  # type: ignore[type-arg]
    """An operation's variants, which note each plan that they are asked for."""

    def __init__(self, operation: Any, made: list[Any]) -> None:
        super().__init__(operation._planners)
        self._operation, self._made = operation, made

    def __getitem__(self, variant: str) -> Any:
        planner = super().__getitem__(variant)

        @functools.wraps(planner)
        def noting(*given: Any, **values: Any) -> Any:
            plan = planner(*given, **values)
            if len(self._made) < _MOST_PLANS:
                self._made.append((self._operation, variant, given, plan))
            return plan

        return noting


def _gives(plan: Any, planner: Any, given: Any) -> bool:
    with contextlib.suppress(Exception):  # A variant may refuse the problem.
        return bool(planner(*given) == plan)
    return False


def _fields(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """Each plain value within a plan, by its dotted path."""
    if path.endswith("sources") and isinstance(value, tuple):
        value = ", ".join(filter(None, map(_name_of, value)))
    if dataclasses.is_dataclass(value):
        inner = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        inner = dict(zip(value._fields, value))  # noqa: B905 - Python 3.8
    elif isinstance(value, tuple) and not all(isinstance(each, (int, float)) for each in value):
        inner = {str(at): each for at, each in enumerate(value)}
    elif isinstance(value, str) and value.startswith("-D"):
        inner = dict(_options(value))
    elif isinstance(value, bytes) and not len(value) % 8:  # A launch's geometry is a struct of longs.
        inner = {str(at): each for at, each in enumerate(struct.unpack(f"{len(value) // 8}q", value))}
    else:
        inner = {}
    if inner and depth:
        for name, each in inner.items():
            yield from _fields(each, f"{path}.{name}" if path else name, depth - 1)
        return
    text = re.sub(r" at 0x[0-9a-f]+", "", str(value))
    yield path or "plan", text if len(text) <= _LONGEST_TEXT else f"a text ({_digest(text)})"


def _name_of(source: Any) -> str:
    """A file's name, or the macros of a text that has nothing else. An edit of other text is no new plan."""
    if not isinstance(source, str):
        return str(getattr(source, "name", ""))
    macros = re.findall(r"(?m)^#define (\w+) (.*)$", source)
    return " ".join(map("=".join, macros)) if len(macros) == len(source.splitlines()) else ""


def _digest(text: object) -> str:
    return hashlib.sha256(text if isinstance(text, bytes) else str(text).encode()).hexdigest()[:8]
