"""The units that a command may print, and what each is stored as."""

import re
from typing import NamedTuple

from kernelgate.store.records import Metric

SECONDS = {
    **dict.fromkeys(("ns", "nsec", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "usec"), 1e-6),
    **dict.fromkeys(("microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "msecs", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
}
_PREFIXES = {
    "": 1.0,
    "k": 1e3,
    **{letter: 1e3**power for power, letter in enumerate("KMGTP", 1)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)},
}
_PREFIX = "|".join(sorted(_PREFIXES, key=len, reverse=True))
_RATE = re.compile(
    rf"({_PREFIX})(?:((?i:flops?))(?i:/s|/sec)?|(Hz|bps|(?i:fps|ops))"
    r"|(B|b|(?i:ops?|it|items|bits?|bytes))?/s(?:ec)?)"
)
_BYTES = re.compile(rf"({_PREFIX})(?:B|(?i:bytes))(?:/op)?")
_COUNTS = ("cycles", "instructions")


class Unit(NamedTuple):
    """What a printed number is a measure of."""

    name: str
    metric: Metric
    direction: int


class Scaled(NamedTuple):
    """A unit as it is written, such as ms: a multiple of one that is stored."""

    unit: Unit
    factor: float


def known_unit(word: str) -> Scaled | None:
    """Letter case matters, since MS/s is a rate and ms/op a time."""
    if rate := _RATE.fullmatch(word):
        name = "FLOP/s" if rate[2] else rate[3] or f"{rate[4] or ''}/s"
        return Scaled(Unit(name, "tracked", -1), _PREFIXES[rate[1]])
    if word.endswith(("/s", "/sec")):
        return Scaled(Unit(word, "tracked", -1), 1)
    time = word.partition("/")[0]
    if factor := SECONDS.get(time.lower() if len(time) > len("ms") else time):
        return Scaled(Unit("seconds", "time", 1), factor)
    if size := _BYTES.fullmatch(word):
        return Scaled(Unit("bytes", "memory", 1), _PREFIXES[size[1]])
    return Scaled(Unit(word, "tracked", 1), 1) if word in _COUNTS else None
