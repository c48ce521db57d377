"""Where matrices lie in an array that is taken as flat memory, and whether they fit or collide."""

from typing import NamedTuple

import numpy as np
from pyopencl.array import Array

from kernelgate.kernels import overlap
from kernelgate.kernels.overlap import Offsets
from kernelgate.runtime import arrays
from kernelgate.runtime.launcher import Launcher


class Storage(NamedTuple):
    """One matrix: `lines` runs of `length` elements, `ld` apart."""

    lines: int
    length: int
    ld: int

    @property
    def span(self) -> int:
        return (self.lines - 1) * self.ld + self.length if self.lines and self.length else 0

    def line_starts(self, offsets: Offsets) -> Offsets:
        return (offsets[:, None] + np.arange(self.lines) * self.ld).ravel()

    def require_room(self, size: int, name: str, last_offset: int) -> None:
        if (span := self.span) and last_offset + span > size:
            raise ValueError(
                f"{name} has {size} elements, but its matrix at offset {last_offset}, "
                f"with {self.lines} lines of {self.length} at a pitch of {self.ld}, "
                f"needs {last_offset + span}"
            )

    def collide(self, offsets: Offsets, size: int) -> bool:
        """Whether two share an element. Matrices side by side in a wider one do not."""
        if len(offsets) * self.lines * self.length > size:
            return True
        return overlap.listed_overlap(self.span, offsets, 1) and overlap.listed_overlap(
            self.length, self.line_starts(offsets), 1
        )

    def evenly_spaced_collide(self, count: int, stride: int) -> bool:
        if count < 2 or stride >= self.span:
            return False
        if stride < self.length:
            return True
        # Each later matrix starts on some line of the first, or just before the next one.
        line, place = np.divmod(np.arange(1, min(count, self.span // stride + 1)) * stride, self.ld)
        meets_next = (line + 1 < self.lines) & (self.ld - place < self.length)
        return bool(((line < self.lines) & (place < self.length) | meets_next).any())

    def spaced(self, start: int, count: int, stride: int) -> tuple["Storage", Offsets]:
        """What evenly spaced matrices cover. Those that touch side by side are one wider matrix."""
        if stride <= self.length and self.span:
            return self._replace(length=self.length + (count - 1) * stride), np.array([start])
        return self, start + stride * np.arange(count if self.span else 0)


def checked_storage(lines: int, length: int, ld: int, ld_name: str) -> Storage:
    if ld < length:
        raise ValueError(f"{ld_name} must be at least {length}, the length of a stored line, not {ld}")
    return Storage(lines, length, ld)


def flat_starts(launcher: Launcher, a: Array, b: Array, c: Array) -> tuple[int, int, int]:
    """Where each starts in its buffer."""
    if arrays.are_plain((a, b, c), launcher):
        return 0, 0, 0
    return _flat_start(a, "a", launcher), _flat_start(b, "b", launcher), _flat_start(c, "c", launcher)


def _flat_start(array: Array, name: str, launcher: Launcher) -> int:
    start = arrays.element_offset(array, name, launcher)
    if array.size and not array.flags.forc:
        raise ValueError(
            f"{name} must be contiguous: pass the whole array, with an offset and a leading dimension"
        )
    return start


def shares_buffer(a: Array, b: Array, c: Array) -> bool:
    """Whether c lies in the buffer of a or b. Both are asked, since either may be refused as a sub-buffer."""
    return arrays.share_buffer(a, c) | arrays.share_buffer(b, c)


def refuse_aliasing(
    name: str, read: Storage, read_at: Offsets, written: Storage, written_at: Offsets
) -> None:
    """The offsets count from the start of a buffer that both are in."""
    if not (read.span and len(read_at)):
        return
    read_at = np.unique(read_at)
    if overlap.intervals_meet(read_at, read_at + read.span, written_at, written_at + written.span):
        reads, writes = read.line_starts(read_at), written.line_starts(written_at)
        if overlap.intervals_meet(reads, reads + read.length, writes, writes + written.length):
            raise ValueError(f"c overlaps {name}, which would change while it is read: copy {name} first")
