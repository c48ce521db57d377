"""Runs the catalogue, which takes about an hour. Exits 1 when kernelgate disagrees with a plain loop."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from calibration.catalogue import behaviours, tools

_OURS = {"gate": tools.gate, "pytest": tools.pytest, "run": tools.run, "nightly": tools.nightly}
_TOOLS = {**_OURS, "asv": tools.asv}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.catalogue", description=__doc__)
    parser.add_argument("--bench", type=re.compile, default="", help="only the behaviours that match")
    parser.add_argument("--tool", action="append", choices=_TOOLS, help="only this tool; repeatable")
    options = parser.parse_args()
    if not (names := list(filter(options.bench.search, behaviours.names()))):
        parser.error(f"--bench matches none of {', '.join(behaviours.names())}")
    found = {}
    with tempfile.TemporaryDirectory(prefix="kernelgate-catalogue-") as scratch:
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        tools.create(folder := Path(scratch, "project"), names)
        truth = tools.loop(folder, names)
        for tool in options.tool or _TOOLS:
            print(f"Asking {tool}", file=sys.stderr)
            found[tool] = _TOOLS[tool](folder, names)
    right = {
        tool: {name for name in names if answers[name].agrees_with(truth[name])}
        for tool, answers in found.items()
    }
    rows = [["Name", "The head", "Plain loop", *found], ["---"] * (3 + len(found))]
    for name in names:
        cells = (_cell(found[tool][name], is_right=name in right[tool]) for tool in found)
        rows.append(
            [f"`{name}`", str(behaviours.find(name).__doc__), _cell(truth[name], is_right=True), *cells]
        )
    rows.append(["Right", "", "", *(f"{len(right[tool])} of {len(names)}" for tool in found)])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return int(any(len(right[tool]) < len(names) for tool in found if tool in _OURS))


def _cell(answer: tools.Answer, *, is_right: bool) -> str:
    if answer.finding == "failed":
        return "**failed**"
    return f"{answer.ratio:.3g}x" if is_right else f"**{answer.ratio:.3g}x, {answer.finding}**"


if __name__ == "__main__":
    sys.exit(main())
