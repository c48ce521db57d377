import pytest

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.settings import Settings, settings_near


@pytest.mark.parametrize(
    "header",
    [
        "[tool.KernelGate]",
        "[tool.kernel-gate]",
        "[tool.kernel_gate.gate]",
        "[tool.kernalgate]",
        "[tools.kernelgate]",
        "[Tool.kernelgate]",
        "[kernelgate]",
        '["tool.kernelgate"]',
        "[tool.asv.kernelgate]",
        "[[tool.kernelgates]]",
        "[tool.kernelgate]\n[tool.Kernelgate]",
    ],
)
def test_a_near_miss_of_the_table_is_refused(tmp_path, header):
    (tmp_path / "pyproject.toml").write_text(f'{header}\ncase_threshold = "1%"')
    with pytest.raises(HarnessError, match=r"reads \[tool.kernelgate\], and not \[.*(?i:kern)"):
        settings_near(tmp_path)


def test_other_tools_tables_may_name_kernelgate(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.uv.sources]\nkernelgate = {git = "x", branch = "b"}\n[tool.other]\nthreshold = 1\n'
        '[tool.poetry.dependencies.kernelgate]\nversion = "1"\nextras = ["onnx"]\nsource = "own"\n'
        '[tool.hatch.envs.kernelgate.scripts]\nbench = "kernelgate run"'
    )
    assert settings_near(tmp_path) == Settings()
