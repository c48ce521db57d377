"""The tools that draw fresh cases and time the host's share. Their real runs are benchmarks."""

import tomllib

from benchmarks.attention import AttentionCase
from calibration import overhead
from calibration.fresh_cases import fresh_cases
from kernelgate.runtime import record_launches


def drawn(seed, count):
    return tomllib.loads("\n".join(fresh_cases(seed, count)))


def test_a_seed_decides_the_cases():
    few, more = drawn(1, 3), drawn(1, 40)
    assert few == {table: cases[:3] for table, cases in more.items()} != drawn(2, 3)
    for entry in more["attention"]:
        AttentionCase(**entry | {"source": "drawn", "shape": tuple(entry["shape"])}).check()


def test_the_bare_side_makes_the_calls_own_launches(one_queue):
    uploading = []
    for name, call in overhead.small_calls(one_queue).items():
        uploads, launches = overhead.bare_steps(one_queue, call)
        with record_launches(one_queue) as events:
            call()
        assert len([step().wait() for step in uploads + launches]) == len(uploads) + len(events)
        uploading += [name] * len(uploads)
    assert uploading == ["axpy_batched, new lists", "gemm_batched, new lists"]
