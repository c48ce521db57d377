"""A context's dispatched kernels. It only grows, so a reader that has an index needs no lock."""

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable
from typing import Literal, NamedTuple

import pyopencl as cl

from kernelgate.kernels.gemm.launches import Launches, plan_hopper, plan_launches
from kernelgate.kernels.gemm.problem import Product
from kernelgate.planning import DeviceTraits

CACHE_LIMIT = 65536
"""The most kernels that one context's cache holds."""

STATIC_SLOTS = 1024
CHUNK_BITS = 6

_CONTEXTS_KEPT = 64

Form = Literal["auto", "ampere", "hopper"]
"""As the GEMM's variants of those names."""


class CacheFullError(RuntimeError):
    """A context has CACHE_LIMIT kernels, and none is ever evicted."""


class Request(NamedTuple):
    """All that tells one kernel from another."""

    product: Product
    scalars: bytes
    device: DeviceTraits
    form: Form = "auto"
    tuned: Launches | None = None

    def plan(self) -> Launches:
        if self.tuned:
            return self.tuned
        if self.form == "hopper":
            return plan_hopper(self.product, self.device)
        has_wgmma = self.device.has_wgmma and self.form == "auto"
        return plan_launches(self.product, dataclasses.replace(self.device, has_wgmma=has_wgmma))


class Entry(NamedTuple):
    request: Request
    launches: Launches


class _ThreadCopies(threading.local):
    def __init__(self) -> None:
        self.by_index: dict[int, Entry] = {}
        self.slots: list[Entry | None] = []


class KernelCache:
    """Holds each entry in every container that a variant reads, so any variant finds any index."""

    def __init__(self, context: cl.Context) -> None:
        self.context = context
        self.lock = threading.Lock()
        self.entries: list[Entry] = []
        """Read under the lock."""
        self.chunks: list[list[Entry]] = []
        self.static: list[Entry] = [None] * STATIC_SLOTS  # type: ignore[list-item]
        self.thread = _ThreadCopies()
        self.lookups: dict[str, Callable[[int], Entry]] = {}
        """By variant, once each has been used."""
        self._indexes: dict[Request, int] = {}

    def dispatch(self, request: Request) -> int:
        """The index of its kernel, which equal requests share."""
        with self.lock:
            index = self._indexes.get(request)
        if index is not None:
            return index
        entry = Entry(request, request.plan())
        with self.lock:
            if request not in self._indexes:
                self._indexes[request] = self._append(entry)
            return self._indexes[request]

    def _append(self, entry: Entry) -> int:
        index = len(self.entries)
        if index >= CACHE_LIMIT:
            raise CacheFullError(
                f"this context has dispatched {CACHE_LIMIT} different kernels, which is its limit: "
                "reuse descriptors, or go on in a new context"
            )
        self.entries.append(entry)
        if index >> CHUNK_BITS == len(self.chunks):
            self.chunks.append([])
        self.chunks[-1].append(entry)
        if index < STATIC_SLOTS:
            self.static[index] = entry
        return index


_caches: weakref.WeakValueDictionary[cl.Context, KernelCache] = weakref.WeakValueDictionary()
_caches_lock = threading.Lock()


@functools.lru_cache(maxsize=_CONTEXTS_KEPT)
def cache_for(context: cl.Context) -> KernelCache:
    """It lasts while its context is among the latest, or a handle or an Mlp has it."""
    with _caches_lock:
        return _caches.setdefault(context, KernelCache(context))
