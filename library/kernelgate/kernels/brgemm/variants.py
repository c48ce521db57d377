"""The ways to find a dispatched kernel by its index, after Intel's graph-compiler, pull request 353."""

import functools
from collections.abc import Callable

from kernelgate.kernels.brgemm.cache import CHUNK_BITS, STATIC_SLOTS, Entry, Form, KernelCache, Request
from kernelgate.planning import DeviceTraits, Operation

Lookup = Callable[[int], Entry]

BRGEMM: Operation[KernelCache, DeviceTraits, Lookup] = Operation("brgemm", baseline="thread_local_map")


def lookup_for(cache: KernelCache, variant: str, device: DeviceTraits) -> Lookup:
    """Making a lookup takes longer than using it, so each is kept."""
    return cache.lookups.get(variant) or cache.lookups.setdefault(
        variant, BRGEMM.plan(variant, cache, device)
    )


@BRGEMM.variant
def locked(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """One list, behind the lock. Python has no shared lock, so readers take turns."""
    lock, entries = cache.lock, cache.entries

    def lookup(index: int) -> Entry:
        with lock:
            return entries[index]

    return lookup


@BRGEMM.variant
def thread_local_map(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """A dictionary a thread. It hands out a copy of the descriptor."""
    thread, on_miss = cache.thread, locked(cache, device)

    def lookup(index: int) -> Entry:
        entry = thread.by_index.get(index)
        if entry is None:
            entry = thread.by_index[index] = on_miss(index)
        return Entry(Request._make(entry.request), entry.launches)

    return lookup


@BRGEMM.variant
def map_by_reference(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """The same dictionary, with no copy."""
    thread, on_miss = cache.thread, locked(cache, device)

    def lookup(index: int) -> Entry:
        entry = thread.by_index.get(index)
        if entry is None:
            entry = thread.by_index[index] = on_miss(index)
        return entry

    return lookup


@BRGEMM.variant
def thread_local_vector(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """A list for each thread, with holes for the kernels that it has not used."""
    thread, on_miss = cache.thread, locked(cache, device)

    def lookup(index: int) -> Entry:
        slots = thread.slots
        if index >= len(slots):
            slots += [None] * (index + 1 - len(slots))
        entry = slots[index]
        if entry is None:
            entry = slots[index] = on_miss(index)
        return entry

    return lookup


@BRGEMM.variant
def deque(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """Chunks that never move, with no lock, as in C++. Python's own deque would walk to the index."""
    chunks, mask = cache.chunks, (1 << CHUNK_BITS) - 1

    def lookup(index: int) -> Entry:
        return chunks[index >> CHUNK_BITS][index & mask]

    return lookup


@BRGEMM.variant
def static_vector(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """A list of fixed size, with no lock. Later kernels lie in another, behind the lock."""
    return _static_first(cache, locked(cache, device))


@BRGEMM.variant
def ampere(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """`auto`, for the same product without the Hopper form."""
    return _in_form(cache, device, "ampere")


@BRGEMM.variant
def hopper(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """`auto`, for the same product in the Hopper form, even where that is slower."""
    return _in_form(cache, device, "hopper")


@BRGEMM.variant
def auto(cache: KernelCache, device: DeviceTraits) -> Lookup:
    """`static_vector`, with `deque` for the later kernels: no lock at any size."""
    return _static_first(cache, deque(cache, device))


def _in_form(cache: KernelCache, device: DeviceTraits, form: Form) -> Lookup:
    find = auto(cache, device)
    return functools.cache(lambda index: find(cache.dispatch(find(index).request._replace(form=form))))


def _static_first(cache: KernelCache, overflow: Lookup) -> Lookup:
    static = cache.static

    def lookup(index: int) -> Entry:
        return static[index] if index < STATIC_SLOTS else overflow(index)

    return lookup
