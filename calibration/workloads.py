"""The library of the planted project: eight kinds of work, each a number of equal steps."""

import hashlib
import json
import random
import re
import zlib
from collections.abc import Callable

_NUMBERS = random.Random(1).choices(range(10**6), k=2000)
_TEXT = " ".join(f"word{number % 997} {number}" for number in _NUMBERS)
_BYTES = _TEXT.encode()
_WORD = re.compile(r"word(\d+) \d*7\b")

KINDS: dict[str, Callable[[int], object]] = {
    "arithmetic": lambda size: sum(number * number % 7 for number in range(100 * size)),
    "counting": lambda size: {number % 101: number for number in _NUMBERS[: 100 * size]},
    "sorting": lambda size: sorted(_NUMBERS[: 150 * size]),
    "matching": lambda size: _WORD.findall(_TEXT, 0, 500 * size),
    "hashing": lambda size: hashlib.blake2b(_BYTES[: 4000 * size]).digest(),
    "packing": lambda size: zlib.crc32(_BYTES[: 5000 * size].hex().encode()),
    "parsing": lambda size: json.loads(json.dumps(_NUMBERS[: 30 * size])),
    "splitting": lambda size: "-".join(_TEXT[: 1500 * size].upper().split()),
}
SIZES = (1, 5)


def work(kind: str, size: int, steps: int) -> None:
    step = KINDS[kind]
    for _ in range(steps):
        step(size)
