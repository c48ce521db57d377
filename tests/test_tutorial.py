"""The tutorial's files and commands, as they stand on its page."""

import os
import re
import subprocess

import pytest

from kernelgate.planning.tuning import read_tuning
from tests.support.commands import BIN, CHECKOUT, example

PAGE = "docs/tutorial.md"
*STEPS, GATE = re.findall(r"```sh\n(.*?)```", (CHECKOUT / PAGE).read_text(), re.DOTALL)
PLUGIN, PROGRAM = re.findall(r"```python\n(.*?)```", (CHECKOUT / PAGE).read_text(), re.DOTALL)


def test_the_operation_takes_at_most_30_lines():
    assert len(PLUGIN.splitlines()) <= 30


@pytest.mark.parametrize("page", [PAGE, "docs/tuning.md"])
def test_the_manuals_tuning_files_can_be_read(tmp_path, page):
    (tmp_path / "tuning.txt").write_text(example(page, "text"))
    assert read_tuning(tmp_path / "tuning.txt").rules


@pytest.mark.sweep
def test_from_a_new_kernel_to_a_gated_one(tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name, text in {"rmsnorm.cl": example(PAGE, "c"), "rmsnorm.py": PLUGIN, "use.py": PROGRAM}.items():
        (folder / name).write_text(text)
    person = {f"GIT_{role}_{key}": "a@b" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    own = {"PATH": f"{BIN}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache"), **person}

    def follow(commands, code):
        done = subprocess.run(
            ["bash", "-ec", commands], cwd=folder, capture_output=True, text=True, env=os.environ | own
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    printed = follow("".join(STEPS), 0)
    assert "timed once: auto as plain" in printed
    assert printed.endswith("\n3.0\n")
    assert read_tuning(folder / "tuning.txt").rule_for(
        "rmsnorm", {"dtype": "float32", "rows": 512, "width": 1024}
    )
    assert "tuning file tuning.txt" in follow(GATE, 1)
    assert re.search("device time of the kernel `?(grouped|plain)", (folder / "review.md").read_text())
