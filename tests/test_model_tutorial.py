"""The model tutorial's commands, as they stand on its page."""

import os
import re
import subprocess

import pytest

from tests.support.commands import BIN, CHECKOUT, example
from tests.support.onnx_models import encoder, found_in

PAGE = "docs/model-tutorial.md"
DOWNLOAD, *STEPS = re.findall(r"```sh\n(.*?)```", (CHECKOUT / PAGE).read_text(), re.DOTALL)


def follow(folder, steps):
    (folder / "short_tasks.py").write_text(example(PAGE, "python"))
    done = subprocess.run(
        ["bash", "-ec", "".join(steps)],
        cwd=folder,
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert example(PAGE, "text") in done.stderr


def check_review(folder):
    review = (folder / "review.md").read_text()
    shown = re.findall(r"^\| `(minilm\S+)` \|", (CHECKOUT / PAGE).read_text(), re.MULTILINE)
    assert shown == re.findall(r"^\| `(minilm\S+)` \|.*\dx \[.*\dx \[", review, re.MULTILINE) != []
    assert (
        len(
            re.findall(
                r"^\| `split` \| `short_tasks` \| 6 \|.* over `auto` \| \w+ \| [\d.]+x \[",
                review,
                re.MULTILINE,
            )
        )
        == 2
    )


def check_cases(folder):
    assert found_in((folder / "minilm.toml").read_text()) == sorted(
        case
        for tokens in (7, 128)
        for case in [
            ("attention", [1, 12, tokens, tokens, 32], 6, "padding"),
            ("gemm", [1, tokens, 384, 384], 24),
            ("gemm", [1, tokens, 384, 1536], 6),
            ("gemm", [1, tokens, 1536, 384], 6),
            ("reduce", [tokens, 384], 26, "mean", [1]),
        ]
    )


@pytest.mark.sweep
def test_on_a_model_with_minilms_sizes(tmp_path):
    (tmp_path / "onnx").mkdir()
    encoder(layers=6, hidden=384, heads=12).save(tmp_path / "onnx/model.onnx")
    follow(tmp_path, STEPS[:1])  # The test below also measures the cases, which are the same.
    check_cases(tmp_path)


@pytest.mark.installs
def test_on_the_real_model(tmp_path):
    follow(tmp_path, [DOWNLOAD, *STEPS])
    check_cases(tmp_path)
    check_review(tmp_path)
