"""Raw samples as stored: little-endian 32-bit round sizes, and little-endian doubles."""

import itertools
import struct
from collections.abc import Sequence


def encode_rounds(rounds: Sequence[Sequence[float]]) -> dict[str, bytes]:
    sizes = [len(samples) for samples in rounds]
    return {
        "round_sizes": struct.pack(f"<{len(sizes)}I", *sizes),
        "doubles": struct.pack(f"<{sum(sizes)}d", *itertools.chain.from_iterable(rounds)),
    }


def decode_rounds(round_sizes: bytes | None, doubles: bytes | None) -> list[list[float]]:
    if round_sizes is None or doubles is None:
        return []
    values = iter(struct.unpack(f"<{len(doubles) // 8}d", doubles))
    return [list(itertools.islice(values, size)) for (size,) in struct.iter_unpack("<I", round_sizes)]
