"""How numbers read, in every report."""

import math
import statistics
from collections.abc import Sequence

from kernelgate.analysis.estimates import Ratio
from kernelgate.reports.document import Figure, Name, Text
from kernelgate.store.records import Measurement

SCALED_UNITS = {
    "seconds": ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "bytes")),
}
# An interval that reaches further than this says nothing, and its ends would fill the line.
_WIDEST_SHOWN = 1e6
_LEAST_PERCENT = 0.001


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    if not math.isfinite(rounded) or rounded == 0:
        return f"{rounded:g}"
    return f"{rounded:,.{max(2 - math.floor(math.log10(abs(rounded))), 0)}f}"


def integer(value: int) -> Figure:
    return Figure(f"{value:,}", {"": value})


def quantity(value: float, unit: str = "seconds") -> str:
    if not (scales := SCALED_UNITS.get(unit)):
        return f"{number(value)} {unit}".rstrip()
    size = abs(float(f"{value:.3g}"))
    scale, name = next((entry for entry in scales if size >= entry[0]), scales[-1])
    return f"{number(value / scale)} {name}"


def amount(value: float | None, unit: str = "seconds") -> Text:
    """Any unit but seconds and bytes is a benchmark's own word."""
    if value is None:
        return "-"
    if unit in SCALED_UNITS:
        return Figure(quantity(value, unit), {"": value, "_unit": unit})
    figure = Figure(number(value), {"": value})
    return [figure, " ", Name(unit)] if unit else figure


def factor(value: float | None) -> str:
    return "-" if value is None else Figure(f"{number(value)}x", {"": value})


def fine_factor(value: float) -> Figure:
    return Figure(f"{_fine(value)}x", {"": value})


def ratio(value: Ratio | None) -> str:
    return "-" if value is None else _with_interval(value, *map(number, (value.ratio, value.low, value.high)))


def fine_ratio(value: Ratio | None) -> str:
    """With the digits that a change of a few percent needs."""
    return "-" if value is None else _with_interval(value, *map(_fine, (value.ratio, value.low, value.high)))


def rounds(values: Sequence[float], unit: str) -> Figure:
    """Its value is their count. `_rounds` has them as ratios: over their median, unless the unit is "x"."""
    if unit == "x":
        return Figure(", ".join(map(fine_factor, values)), {"": len(values), "_rounds": values})
    median = statistics.median(values) if values else 0
    shares = [each / median for each in values] if median else []
    return Figure(", ".join(quantity(each, unit) for each in values), {"": len(values), "_rounds": shares})


def percent(fraction: float) -> str:
    if 0 < 100 * fraction < _LEAST_PERCENT:
        return f"under {_LEAST_PERCENT}%"
    return f"{round(100 * fraction, 1 if fraction >= 0.001 else 3):,g}%"


def share(fraction: float) -> Figure:
    """In whole percents, unless that would read as none."""
    return Figure(f"{fraction:.0%}" if fraction >= 0.01 else percent(fraction), {"": fraction})


def change(factor: float, word: str) -> str:
    """Such as `4% slower` or `3.00x slower`, for a factor above 1."""
    return f"{percent(factor - 1)} {word}" if factor < 1.9 else f"{number(factor)}x {word}"


def rate(device_time: Measurement | None, *, is_in_cache: bool = False) -> Text:
    """GB/s, or GFLOP/s for a case with more arithmetic than traffic."""
    if device_time is None or not device_time.value or device_time.facts.bytes is None:
        return "-"
    work, unit = max((device_time.facts.bytes, "GB/s"), (device_time.facts.flops or 0, "GFLOP/s"))
    value = work / device_time.value / 1e9
    figure = Figure(f"{number(value)} {unit}", {"": value, "_unit": unit})
    return [figure, " (in cache)"] if is_in_cache else figure


def _fine(value: float) -> str:
    return f"{value:.3f}" if 0.1 <= value < 10 else number(value)


def _with_interval(value: Ratio, middle: str, low: str, high: str) -> Figure:
    if not value.high < _WIDEST_SHOWN * value.ratio:
        return Figure(f"{middle}x (no interval)", {"": value.ratio, "_low": None, "_high": None})
    interval = f"[{low if value.low * _WIDEST_SHOWN > value.ratio else 0}, {high}]"
    return Figure(f"{middle}x {interval}", {"": value.ratio, "_low": value.low, "_high": value.high})
