"""Takes a number and its unit from what a command prints."""

import math
import re
from typing import NamedTuple

from kernelgate.harness.sources.command.units import SECONDS, Scaled, Unit, known_unit
from kernelgate.harness.sources.processes.launcher import LaunchError

# Alone, these could mean something else. Beside another part of a time, they do not.
_PARTS = {**SECONDS, "m": 60.0, "mins": 60.0, "hr": 3600.0, "hrs": 3600.0}
_PARTS |= dict.fromkeys(("d", "day", "days"), 86400.0)
# A word before a colon is the next number's name, and one in brackets must be all that they hold.
_WORD = re.compile(r"[ \t]*([(\[])?([^\W\d_]+(?:/[^\W\d_]+)?|/s)(?(1)[)\]]|(?![\w/]|[ \t]*[:=]))")
_SPREAD = re.compile(r"[ \t]*\(?(?:\N{PLUS-MINUS SIGN}|\+/?-)[ \t]*[\d.]+(?:[eE][+-]?\d+)?\)?")
# A word of the number's label, which is no other number's unit. A lone letter is more often a name.
_LABEL = re.compile(r"(?<![^\W_]|/)(?<!\d )([^\W\d_]{2,}(?:/[^\W\d_]+)?|(?<=[(\[_])[^\W\d_]\b)")
_NEXT_WORD = re.compile(r"[\W\d]*([^\W\d_]+(?:/[^\W\d_]+)?)(?![\w/]|[ \t]*[:=])")
_PLAIN_WORDS = ("min", "second")
# Letters that touch the number, or a word that may scale it.
_SCALING = re.compile(
    r"[^\W\d_]+|[ \t]+([kKmMGTPB]i?|[dh]|mins?|hrs?|days?|thousand|[mb]illion)\b(?![ \t]*[:=])"
)
_PART_BEFORE = re.compile(r"(?<![\d.])\d+ ?([^\W\d_]+),? ?(?:and )?$")
_PART_AFTER = re.compile(r" ?[^\W\d_]+,? ?(?:and )?[\d.]+ ?([^\W\d_]*)")
_THOUSANDS = re.compile(r"(?<![\w.,])\d{1,3}[^\S\t\n]\d{3}(?!\d)")
# Beside the number, these show that the pattern has cut it.
_CUT_BEFORE, _CUT_AFTER = (
    re.compile(r"(\d[,.:'_]?|\d[eE][+-]?|(?<![\w.])\.)$"),
    re.compile(r"[,.:'_]?\d|[eE][+-]?\d"),
)


class Printed(NamedTuple):
    """A number from a command's output."""

    value: float
    unit: Unit
    word: str
    """What follows it, if that is no known unit. Only numbers with the same word are surely on one scale."""


def printed_number(pattern: re.Pattern[str], output: str, default_unit: str | None) -> Printed:
    """The first group that is not named `unit` is the number. The unit is that group, or the next word."""
    matches = list(
        re.compile(pattern.pattern, pattern.flags | re.MULTILINE).finditer(output.replace("\r\n", "\n"))
    )
    if len(matches) != 1:
        found = f"{len(matches)} matches of" if matches else "nothing that matches"
        raise LaunchError(f"printed {found} {pattern.pattern!r}, and must print one", output)
    (match,) = matches
    group = next((at for at in range(1, pattern.groups + 1) if at != pattern.groupindex.get("unit")), 0)
    text, before, after = (
        match[group] or "",
        match.string[: match.start(group)],
        match.string[match.end(group) :],
    )
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        hint = "" if group else ": put a group around the number"
        raise LaunchError(f"printed {text[:40]!r} for {pattern.pattern!r}, which is no plain number{hint}")
    if _CUT_BEFORE.search(before[-8:]) or _CUT_AFTER.match(after) or re.search(r"(?<![\w-])-$", before[-2:]):
        around = "".join((*before.split()[-1:], text, *after.split()[:1]))[:60]
        raise LaunchError(f"printed {around!r}, of which {pattern.pattern!r} takes only {text!r}")
    if grouped := _thousands_around(match, group):
        raise LaunchError(
            f"printed {grouped!r}, of which {pattern.pattern!r} takes only {text!r}: "
            "if those are two numbers, make the pattern match both"
        )
    if "unit" in pattern.groupindex:
        word = suffix = match["unit"] or ""
    else:
        rest = after[spread.end() :] if (spread := _SPREAD.match(after)) else after
        word = follows[2] if (follows := _WORD.match(rest)) else ""
        suffix = scale[0].strip() if (scale := _SCALING.match(rest)) else ""
    is_known = known_unit(word) is not None
    if suffix and default_unit not in (suffix, word) and not is_known:
        raise LaunchError(
            f"printed {text} with {suffix!r}, which is no known unit and may scale it: print a plain number"
        )
    scaled = _scaled(text, word, default_unit)
    if not is_known and (other := _other_scale(before, after, scaled)):
        raise LaunchError(
            f"printed {text} on a line that says {other!r}, though --unit is {default_unit}: "
            "take the unit from the output, with a group (?P<unit>...)"
        )
    if scaled.unit.metric == "time" and _is_one_part(before[-40:], text, after, scaled.factor):
        raise LaunchError(f"printed {text} as one part of a time in several units: print a single number")
    if scaled.unit.metric == "time" and number <= 0:
        raise LaunchError(f"printed a time of {text}: print more digits, or time more work")
    return Printed(number * scaled.factor, scaled.unit, "" if is_known else word)


def _thousands_around(match: re.Match[str], group: int) -> str | None:
    """A number such as 1 800, if the group holds a part of it, and the rest lies outside the whole match."""
    start, end = match.span(group)
    for at in range(max(start - 4, 0), start + 1):
        found = _THOUSANDS.match(match.string, at)
        if found and found.end() > start and (at < match.start() or found.end() > max(match.end(), end)):
            return found[0]
    return None


def _other_scale(before: str, after: str, given: Scaled) -> str | None:
    """Another multiple of the unit, in a label such as `time (us):` or after a list such as `1/2/3 us`."""
    following = _NEXT_WORD.match(after.partition("\n")[0])
    words = [*_LABEL.findall(before.rpartition("\n")[2]), *(following.groups() if following else ())]
    for word in words:
        if (
            word not in _PLAIN_WORDS
            and (said := known_unit(word))
            and said.unit == given.unit
            and said != given
        ):
            return str(word)
    return None


def _is_one_part(before: str, number: str, after: str, seconds: float) -> bool:
    """Of a time such as 1 s 800 ms, whose larger parts are whole numbers. `seconds` are its own unit's."""
    larger, smaller = _PART_BEFORE.search(before), _PART_AFTER.match(after)
    if larger and _PARTS.get(larger[1].lower(), 0) > seconds:
        return True
    if smaller and seconds >= SECONDS["min"]:
        return True
    return bool(smaller and number.isdigit() and _PARTS.get(smaller[1].lower(), math.inf) < seconds)


def _scaled(number: str, word: str, default_unit: str | None) -> Scaled:
    printed = known_unit(word)
    given = (
        (known_unit(default_unit) or Scaled(Unit(default_unit, "tracked", 0), 1)) if default_unit else None
    )
    if printed and given and printed.unit != given.unit:
        raise LaunchError(f"printed {number} {word}, which is no number of {default_unit}: mend --unit")
    if not (scaled := printed or given):
        raise LaunchError(
            f"printed {number} with no known unit after it: give one, such as --unit ms or --unit GB/s"
        )
    return scaled
