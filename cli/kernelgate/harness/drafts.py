"""Writes a file through a draft beside it."""

import os
import shutil
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """In one step, so that neither a killed command nor a program that reads the file meets half of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
