"""Cases files, as people type them."""

import dataclasses
import itertools
import re

import pytest

from benchmarks.attention import AttentionCase
from benchmarks.axpy import AxpyCase
from benchmarks.brgemm import BrgemmCase
from benchmarks.dino import FusionCase
from benchmarks.forest import ForestCase
from benchmarks.gemm import GemmCase
from benchmarks.lookups import LookupCase
from benchmarks.mlp import MlpCase
from benchmarks.reduce import ReduceCase
from benchmarks.split import SplitCase
from benchmarks.support.case_files import BUILT_IN, Coverage, InputError, Use
from benchmarks.support.tables import TableCase
from tests.support.commands import example

KINDS = {
    "attention": AttentionCase,
    "axpy": AxpyCase,
    "brgemm": BrgemmCase,
    "dino": FusionCase,
    "forest": ForestCase,
    "forest_fit": ForestCase,
    "forest_split": TableCase,
    "gemm": GemmCase,
    "lookups": LookupCase,
    "mlp": MlpCase,
    "reduce": ReduceCase,
    "split": SplitCase,
}
CLEAN = (
    '[[gemm]]\nname = "Up"\nshape = [1, 16, 512, 2048]\ndtype = "float32"\nb_transposed = true\ncount = 12\n'
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    numbers = itertools.count()

    def cases(*texts):
        paths = [tmp_path / str(next(numbers)) / "mine.toml" for _ in texts]
        for path, text in zip(paths, texts, strict=True):
            path.parent.mkdir()
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        monkeypatch.setenv("KERNELGATE_CASES", ":".join(map(str, paths)))
        return [case for table, kind in KINDS.items() for case in kind.load(table).values()]

    return cases


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("[[gemm]]", "\ufeff[[GEMM]]"),
        ("[[gemm]]", "[Gemm]"),
        ("shape", "Shape"),
        ("b_transposed = true", 'B-Transposed = "True"'),
        ('"Up"', "' Up '"),
        *(("float32", text) for text in ("f32", "F32", "FP32", "Float32", " float ", "torch.float32")),
        *(("= 12", f"= {text}") for text in ('"12"', "12.0")),
        *(
            ("[1, 16, 512, 2048]", text)
            for text in (
                '"16x512x2048"',
                '"1X16X512X2048"',
                '"16 \N{MULTIPLICATION SIGN} 512 * 2,048"',
                '"(16, 512, 2048)"',
                '"16 512 2048"',
                '["16", 512.0, 2_048]',
            )
        ),
    ],
)
def test_typed_forms_give_the_same_case(read, old, new):
    use = Use("mine", 12, "gemm", 12)
    assert read(CLEAN.replace(old, new)) == [
        GemmCase(name="Up", shape=(1, 16, 512, 2048), b_transposed=True, cpu="quick", gpu="quick", use=use)
    ]


FOREST = "like = 'higgs'; classes = 2; depth = 3; trees = 1"


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("gemm", "shpae = [1, 2, 3]", "unknown key 'shpae': did you mean shape?"),
        ("gemm", "shape = '1x2x3'; use = 1", "unknown key 'use': use name, shape,"),
        ("gemm", "shape = '1x2x3'; SHAPE = '4x5x6'", "it has the key 'shape' twice"),
        ("gemm", "dtype = 'f32'", "shape is missing"),
        ("gemm", "shape = [16, 512]", "shape must be [matrices, m, n, k], not [16, 512]"),
        ("gemm", "shape = '16x0x4'", "sizes of at least 1"),
        ("gemm", "shape = [16, -1, 4]", "sizes of at least 1"),
        ("gemm", "shape = '16xSx4'", "must be a whole number, not 'S'"),
        ("gemm", "shape = '16x512x'", "must be a whole number, not ''"),
        ("gemm", "shape = '1,024,512'", "must be a whole number, not '024'"),
        ("gemm", "shape = [1.5, 2, 3]", "must be a whole number, not 1.5"),
        ("gemm", "shape = [true, 2, 3]", "must be a whole number, not true"),
        ("gemm", "shape = [1e300, 2, 3]", "at most 18 digits"),
        ("gemm", "shape = '1x2x3'; dtype = 'i8'", "dtype must be float32 or bfloat16 or"),
        ("gemm", "shape = '1x2x3'; count = 0", "count must be at least 1"),
        ("gemm", "shape = '1x2x3'; count = 0.5", "count must be a whole number"),
        ("gemm", "shape = '1x2x3'; cpu = 'slow'", "cpu must be quick or gate or full or never, not 'slow'"),
        ("gemm", "shape = '1x2x3'; b_transposed = 1", "must be true or false"),
        ("reduce", "shape = []; op = 'max'", "sizes of at least 1"),
        ("reduce", "shape = [4, 4]", "op is missing"),
        *(
            ("reduce", f"shape = [4, 4]; op = 'max'; axes = {axes}", "from -2 to 1, each once")
            for axes in ([2], [1, -1], [])
        ),
        ("attention", "shape = '1x1x8x8x512'", "at most 256, not 512"),
        ("attention", "shape = '1x1x8x8x8'; kernel_m = 9", "kernel_m must be from 1 to 8"),
        ("split", "shape = '1x1x8x8x8'; kernel_m = 4", "leave it out"),
        ("axpy", "shape = '4x100'; stride = 99", "stride must be at least 100"),
        ("brgemm", "shape = '1x4x4x3'; dtype = 'bf16'; vnni = true", "a multiple of 2"),
        ("mlp", "shape = [16]; batch = 1", "the input's width, then"),
        ("lookups", "shape = '9999x1x99999'", "9,999 threads; the limit is 256"),
        ("forest_split", f"shape = '999x2'; {FOREST}", "at least 3 columns"),
        (
            "forest",
            f"shape = '999x9'; {FOREST}; features = 10; least_score = 0.5",
            "features must be from 1 to 9",
        ),
    ],
)
def test_a_wrong_entry_is_named(read, table, keys, message):
    where = rf"^mine\.toml, \[\[{table}\]\] number \d \('bad'\): .*{re.escape(message)}"
    with pytest.raises(InputError, match=where):
        read(f"{CLEAN}[[{table}]]\nname = 'bad'\n" + keys.replace("; ", "\n"))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([CLEAN * 2], "number 2 ('Up'): mine.toml, [[gemm]] number 1 ('Up') has the same name"),
        ([CLEAN, CLEAN], "has the same name"),
        ([CLEAN + "[[gemm]]\nshape = '1x2x3'"], "[[gemm]] number 2: name is missing"),
        ([CLEAN.replace("Up", r"a\nb")], "characters that print"),
        ([CLEAN.replace("gemm", "gem")], "unknown table 'gem': did you mean gemm?"),
        ([CLEAN.replace("gemm", "ceilings")], "unknown table 'ceilings'"),
        (["model = 'bert'\n" + CLEAN], "the key 'model' is in no case"),
        (
            [CLEAN.replace('"float32"', "f32")],
            "in 'dtype = f32': Invalid value (at line 4, column 9): text needs",
        ),
        ([CLEAN.replace("[1, 16, 512, 2048]", "16x512x256")], "text needs straight quotes"),
        (["a = " + "[" * 100_000], "is not TOML"),
        ([CLEAN.encode("utf-16")], "save it as UTF-8"),
        (["# Nothing yet.\n"], "holds no case"),
        (["#" * 2**20 + "\n"], "past the limit of 1 MiB"),
        (["".join(CLEAN.replace("Up", str(n)) for n in range(2001))], "past the limit of 2000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused(read, texts, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(*texts)


def test_the_built_in_files_are_cases_files(read):
    assert KINDS.keys() == {path.stem for path in BUILT_IN.iterdir()} - {"ceilings"}
    expected = [case for table, kind in KINDS.items() for case in kind.load(table).values()]
    given = read(*((BUILT_IN / f"{table}.toml").read_text() for table in KINDS))
    for own, case in zip(given, expected, strict=True):
        assert dataclasses.replace(own, use=None, cpu=case.cpu, gpu=case.gpu) == case


def test_the_documented_file(read):
    product, mean = read(example("docs/cases.md", "toml"))
    assert (product.shape, product.use) == ((1, 128, 384, 384), Use("mine", 24, "gemm", 50))
    assert (mean.axes, mean.bytes) == ((1,), 4 * 128 * 385)


def test_a_split_case_under_an_attention_cases_name_is_the_same_call(read):
    entry = "[[{}]]\nname = '{}'\nshape = '1x1x8x8x8'\ncount = 6\n"
    cases = read(entry.format("split", "a") + entry.format("attention", "a") + entry.format("split", "b"))
    assert [case.use for case in cases] == [
        Use("mine", 6, table, 12) for table in ("attention", "attention", "split")
    ]


def test_a_relative_path_is_the_shells(tmp_path, monkeypatch):
    (tmp_path / "here.toml").write_text(CLEAN)
    monkeypatch.setenv("PWD", str(tmp_path))
    monkeypatch.setenv("KERNELGATE_CASES", "here.toml")
    assert list(GemmCase.load("gemm")) == ["Up"]


def test_only_other_work_makes_another_edition(read):
    def edition(old, new):
        return read(CLEAN.replace(old, new))[0].edition

    assert edition("", "") == edition("12\n", "5\nsource = 'x'\n") == edition("float32", "f32")
    assert len({edition("", ""), edition("512", "513"), edition("true", "false"), edition("32", "16")}) == 4


MODEL = """
[[model]]
name = "mine"
calls = 12
flops = 1000
covered_flops = 600
left_out_flops = { Relu = 100, Conv = 300 }
"""


def test_joined_files_keep_each_models_share_and_add_up_those_of_one_name(read):
    other = MODEL.replace("mine", "other") + CLEAN.replace("Up", "Down") + 'model = "other"\n'
    second_part = MODEL + "uncounted_nodes.Loop = 1\n" + CLEAN.replace("Up", "Side")
    unstated = CLEAN.replace("Up", "Own") + 'model = "by hand"\n'
    up, down, side, own = (case.use.coverage for case in read(MODEL + CLEAN + other, second_part + unstated))
    assert down == Coverage(12, 1000, 600, (("Conv", 300), ("Relu", 100)), ())
    assert up == side == Coverage(24, 2000, 1200, (("Conv", 600), ("Relu", 200)), (("Loop", 1),))
    assert own is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nflops", "\nflop", "unknown key 'flop': did you mean flops"),
        ("calls = 12\n", "", "calls is missing"),
        ("= 1000", "= 0", "flops must be at least 1"),
        ("= 600", "= 601", "add up to more than flops"),
        ("{ Relu = 100, Conv = 300 }", "400", "left_out_flops must be like"),
        ("= 300", "= true", "must be a whole number"),
        (CLEAN, "", "holds no case"),
    ],
)
def test_faults_in_a_models_entry(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read((MODEL + CLEAN).replace(old, new))
