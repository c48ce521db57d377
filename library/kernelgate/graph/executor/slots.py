"""Lets results whose lives do not overlap share a buffer."""

from typing import NamedTuple

from kernelgate.graph.executor.lowering import Lowering


class Slots(NamedTuple):
    of_storage: dict[int, int]
    """For each result that is no output, and has elements."""
    sizes: list[int]
    """In bytes, largest first, so that the same buffers serve every size of a dynamic graph."""


def assign_slots(lowered: Lowering) -> Slots:
    outputs = {value.storage for value in lowered.outputs.values()}
    last_read = {storage: index for index, step in enumerate(lowered.steps) for storage in step.storages}
    slots: dict[int, int] = {}
    sizes: list[int] = []
    free: list[int] = []
    for index, step in enumerate(lowered.steps):
        if (result := step.storages[-1]) not in outputs:
            size = lowered.storage_bytes[result]
            if not free:
                free.append(len(sizes))
                sizes.append(0)
            # The smallest that is large enough, or else the one that has to grow least.
            slots[result] = slot = min(free, key=lambda each: (sizes[each] < size, abs(sizes[each] - size)))
            free.remove(slot)
            sizes[slot] = max(sizes[slot], size)
        free += [slots[each] for each in set(step.storages) if each in slots and last_read[each] == index]
    order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    return Slots(
        {storage: order.index(slot) for storage, slot in slots.items()}, [sizes[slot] for slot in order]
    )
