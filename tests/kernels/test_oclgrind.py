"""Oclgrind exits 0 whatever it finds, so these read its log."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import CHECKOUT, kernelgate
from tests.support.programs import missing, require_program
from tests.support.sampling import sample


@pytest.fixture
def oclgrind(tmp_path):
    prefix = Path(require_program("oclgrind")).resolve().parents[1]
    driver = next(prefix.glob("lib*/**/liboclgrind-rt-icd.so"), None) or missing("Oclgrind's ICD")
    (tmp_path / "oclgrind.icd").write_text(str(driver))
    return {
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCLGRIND_LOG": str(tmp_path / "log"),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_UNIFORM_WRITES": "1",
        "OCLGRIND_LOCAL_MEM_SIZE": str(48 << 10),
        "PYOPENCL_NO_CACHE": "1",
    }


def diagnostics(environment, scenario, form):
    command = [sys.executable, "-m", "tests.support.simulated", scenario, form]
    done = subprocess.run(
        command, cwd=CHECKOUT, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )
    assert done.stdout.endswith("done\n"), done.stderr
    return Path(environment["OCLGRIND_LOG"]).read_text()


@pytest.mark.parametrize("form", ["cpu", "gpu"])
@sample("scenario", ["updates", "reductions", "layers", "products"])
def test_no_races_or_overruns(oclgrind, scenario, form):
    assert diagnostics(oclgrind, scenario, form) == ""


@pytest.mark.sweep
@pytest.mark.parametrize("form", ["cpu", "gpu"])
@pytest.mark.parametrize("scenario", ["attentions", "graphs", "forests"])
def test_no_races_or_overruns_in_attention_graphs_or_forests(oclgrind, scenario, form):
    assert diagnostics(oclgrind, scenario, form) == ""


@pytest.mark.sweep
def test_no_races_or_overruns_in_any_gpu_tile(oclgrind):
    assert diagnostics(oclgrind, "tiles", "gpu") == ""


def test_a_planted_race_is_found(oclgrind):
    assert "data race" in diagnostics(oclgrind, "planted_race", "gpu")


@pytest.mark.variation
def test_a_planted_overrun_is_found(oclgrind):
    assert "Invalid read" in diagnostics(oclgrind, "planted_overrun", "gpu")


def test_the_simulator_is_never_the_default(oclgrind, tmp_path):
    lines = kernelgate("devices", cwd=tmp_path, **oclgrind).stdout.splitlines()
    (simulator,) = [line for line in lines if "Oclgrind" in line]
    assert "simulator" in simulator
    assert not simulator.startswith("*")
