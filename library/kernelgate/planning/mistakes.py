"""Says where in a plug-in an error arose, and which names would have been valid there."""

import inspect
import re
import sys
import traceback
import types
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

_LIBRARY = "kernelgate"
_MOST_NAMES = 40


def explained(error: BaseException, folders: Collection[Path], suspect: types.CodeType | None = None) -> str:
    """`folders` hold the plug-ins' files. `suspect` is blamed if none of their lines raised the error."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    own = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if Path(frame.f_code.co_filename).parent in folders
    ]
    if not own and suspect and Path(suspect.co_filename).parent in folders and ".py, line " not in text:
        return f"{Path(suspect.co_filename).name}, line {suspect.co_firstlineno}: {text}"
    if not own:
        return text
    frame, line = own[-1]
    names = [name for name in _valid_names(error, frame) if not name.startswith("_")][:_MOST_NAMES]
    return f"{Path(frame.f_code.co_filename).name}, line {line}: {text}" + (
        f"; the valid names are {', '.join(names)}" if names else ""
    )


def _valid_names(error: BaseException, frame: types.FrameType) -> Iterable[str]:
    if isinstance(error, AttributeError) and _is_ours(error.obj):
        return _attributes(error.obj)
    if isinstance(error, ImportError) and (error.name or "").startswith(_LIBRARY):
        return getattr(sys.modules.get(error.name or ""), "__all__", ())
    if found := re.match(r"([\w.]+)\(\) got an unexpected keyword", str(error)):
        name = found[1].rpartition(".")[2]
        values = [*frame.f_globals.values(), *frame.f_locals.values()]
        holders = [each for each in values if _is_ours(each)]
        functions = [*holders, *(getattr(each, name, None) for each in holders)]
        function = next((each for each in functions if getattr(each, "__name__", None) == name), None)
        return inspect.signature(function).parameters if function else ()
    return ()


def _is_ours(value: Any) -> bool:
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return isinstance(home, str) and home.startswith(f"{_LIBRARY}.")


def _attributes(value: Any) -> list[str]:
    inherited = dir(tuple) if isinstance(value, tuple) else ()
    return list(getattr(value, "__all__", ())) or [name for name in dir(value) if name not in inherited]
