"""Reads the values in a cases file, as people type them. Each error completes a sentence after the key."""

import re
import types
from collections.abc import Collection
from typing import Any, Literal, Union, get_args, get_origin

_DTYPE_SPELLINGS = {
    "float16": ("f16", "fp16", "half"),
    "bfloat16": ("bf16",),
    "float32": ("f32", "fp32", "float", "single"),
    "float64": ("f64", "fp64", "double"),
    "complex64": ("c64",),
    "complex128": ("c128",),
    "int8": ("i8", "s8"),
}
_DTYPES = {spelling: name for name, spellings in _DTYPE_SPELLINGS.items() for spelling in spellings}
_TIMES = re.compile(r"[xX\N{MULTIPLICATION SIGN}*]")
_WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17}|[1-9][0-9]{0,2}([,_][0-9]{3}){1,5})")
_LARGEST = 10**18
_LONGEST_QUOTE = 60
_LONGEST_NAME = 200


def quoted(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def read(value: object, kind: Any) -> Any:
    """`kind` is a field's annotation."""
    if get_origin(kind) in (Union, types.UnionType):
        return None if word(value) == "none" else read(value, get_args(kind)[0])
    if get_origin(kind) is Literal:
        return choice(value, get_args(kind))
    if get_origin(kind) is tuple:
        return integers(value)
    return {bool: _flag, int: integer, float: _number, str: _text}[kind](value)


def word(value: object) -> str | None:
    return value.strip().casefold() if isinstance(value, str) else None


def choice(value: object, allowed: Collection[str]) -> str:
    if (chosen := word(value)) is None or chosen not in allowed:
        raise ValueError(f"must be {' or '.join(allowed)}, not {quoted(value)}")
    return chosen


def dtype(value: object, allowed: Collection[str]) -> str:
    bare = re.sub(r"^(np|numpy|torch)\.", "", word(value) or "")
    return choice(name if (name := _DTYPES.get(bare, bare)) in allowed else value, allowed)


def integer(value: object) -> int:
    number = value
    if isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value.strip()):
        number = int(value.replace(",", ""))
    elif isinstance(value, float) and value.is_integer():
        number = int(value)
    if type(number) is not int:
        raise ValueError(f"must be a whole number, not {quoted(value)}")
    if abs(number) >= _LARGEST:
        raise ValueError("must have at most 18 digits")
    return number


def integers(value: object) -> tuple[int, ...]:
    """Beside an x, a comma marks thousands; otherwise it parts the numbers."""
    pieces = value if isinstance(value, list) else [value]
    if isinstance(value, str):
        inner = value.strip().lstrip("[(").rstrip(")]").strip().removesuffix(",")
        pieces = _TIMES.split(inner) if _TIMES.search(inner) else inner.split("," if "," in inner else None)
    try:
        return tuple(map(integer, pieces))
    except ValueError as error:
        raise ValueError(f'must be like [16, 512, 256] or "16x512x256": each number {error}') from None


def name(value: object) -> str:
    text = _text(value)
    if not (0 < len(text) <= _LONGEST_NAME and text.isprintable()):
        raise ValueError(f"must be 1 to {_LONGEST_NAME} characters that print, not {quoted(value)}")
    return text


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be text in quotes, not {quoted(value)}")
    return value.strip()


def _flag(value: object) -> bool:
    return value if isinstance(value, bool) else choice(value, ("true", "false")) == "true"


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"must be a number, not {quoted(value)}")
    return float(value)
