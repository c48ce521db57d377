"""Writes JSON without the constants that only Python reads."""

import json
import re

_TEXT_OR_CONSTANT = re.compile(r'"(?:\\.|[^"\\])*"|Infinity|NaN')
# JSON has neither. Readers take a number this large for infinity.
_CONSTANTS = {"Infinity": "1e999", "NaN": "null"}


def strict_json(data: object, indent: int | None = None) -> str:
    """What any JSON reader takes."""
    text = json.dumps(data, indent=indent)
    if "Infinity" not in text and "NaN" not in text:
        return text
    return _TEXT_OR_CONSTANT.sub(lambda found: _CONSTANTS.get(found[0], found[0]), text)
