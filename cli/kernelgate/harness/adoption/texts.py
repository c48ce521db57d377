"""The texts that `init` writes: the settings, the workflow, and the line that says where kernelgate is."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import unquote, urlsplit

from kernelgate.harness.builds.git_facts import web_address
from kernelgate.harness.builds.repository import git_or_nothing
from kernelgate.harness.suite_options import SuiteOptions

_TEST_GROUPS = re.compile(r"tests?|testing|bench(marks?)?|perf")
_NEEDS_STEP = """\
      - name: Install what the benchmarks need
        if: steps.install.outputs.ready
        run: |
"""


def settings_text(suite: SuiteOptions) -> str:
    values: dict[str, list[str]] = {}
    for name, value in suite.given():
        values.setdefault(name, []).append(_toml_string(value))
    lines = [
        f"{name} = [{', '.join(own)}]" if len(own) > 1 else f"{name} = {own[0]}"
        for name, own in values.items()
    ]
    return "\n".join(
        [*lines, 'threshold = "3%"', "budget = 900  # seconds at most; the gate stops at its verdict", ""]
    )


def workflow_text(folder: Path, subdir: Path, suite: SuiteOptions, config: Path | None) -> str:
    """`subdir` leads from the repository's root to the project's folder, and `config` from that to asv's."""
    needs = "".join(f"          {line}\n" for line in _needs(folder, suite))
    options = ' --python "$RUNNER_TEMP/tests"' if suite.pytest else ""
    options += f" --config {shlex.quote(str(config))}" if config and config.parent.name else ""
    fields = {
        "FOLDER": json.dumps(str(subdir), ensure_ascii=False),
        "NEEDS": _NEEDS_STEP + needs if needs else "",
        "OPTIONS": options,
    }
    template = resources.files(__package__).joinpath("gate.yml").read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda found: fields[found[1]], template)


def own_requirement() -> str | None:
    """What pip needs to install this very kernelgate on another machine, if that is known."""
    origin = json.loads(metadata.distribution("kernelgate").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and ((checkout := Path(unquote(urlsplit(url).path))) / ".git").exists():
        url = git_or_nothing(checkout, "config", "--get", "remote.origin.url")
        commit = commit or git_or_nothing(checkout, "rev-parse", "HEAD")
    return f"git+{address}@{commit}" if commit and (address := web_address(url)) else None


def _needs(folder: Path, suite: SuiteOptions) -> Iterator[str]:
    if suite.google_benchmark:
        yield "sudo apt-get update -qq"
        yield "sudo apt-get install -y -qq --no-install-recommends cmake libbenchmark-dev"
    if suite.pytest:
        yield 'python -m venv "$RUNNER_TEMP/tests"'
        wanted = [
            "pytest",
            "pytest-benchmark",
            *(["setuptools"] if suite.build else []),
            *_requirements(folder),
        ]
        yield '"$RUNNER_TEMP/tests/bin/pip" install --quiet --upgrade pip'
        yield f'"$RUNNER_TEMP/tests/bin/pip" install --quiet {shlex.join(wanted)}'


def _requirements(folder: Path) -> Iterator[str]:
    """pip's arguments for the project's own needs, and those of its tests."""
    document = {}
    with suppress(OSError, ValueError):
        document = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    if "project" in document or "build-system" in document or (folder / "setup.py").is_file():
        extras = list(
            filter(_TEST_GROUPS.fullmatch, document.get("project", {}).get("optional-dependencies", {}))
        )
        yield f".[{','.join(extras)}]" if extras else "."
    for group in filter(_TEST_GROUPS.fullmatch, document.get("dependency-groups", {})):
        yield from ("--group", group)
    for path in sorted(folder.glob("*requirements*.txt")):
        if re.fullmatch(
            rf"(({_TEST_GROUPS.pattern})[-_])?requirements([-_]({_TEST_GROUPS.pattern}))?", path.stem
        ):
            yield from ("-r", path.name)


def _toml_string(text: str) -> str:
    """A literal one where that spares a pattern or a command its escapes."""
    if re.search(r'["\\]', text) and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
