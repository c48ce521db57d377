"""What a benchmark and asv.conf.json declare, in each form that asv accepts."""

import pytest

from tests.support.projects import SUITE, case_of, config, gate, library, statuses, two_folders

pytestmark = pytest.mark.inline_workers


def suite(folder, source, base="", head="", **settings):
    both = {"benchmarks/s.py": source, **config(**settings)}
    two_folders(folder, both, library(base), library(head), with_suites=False)


def values(report, side="head"):
    return {case["name"]: case[side]["value"] for case in report["cases"]}


@pytest.mark.variation
@pytest.mark.real_workers
def test_each_subclass_has_its_own_inherited_cache_and_the_longest_timeout(tmp_path):
    source = """
        import time, toy
        timer, number = toy.clock, 1
        class _Base:
            def setup_cache(self):
                return self.size
            def time_it(self, size):
                toy.now += size
        class Few(_Base):
            size = 2
        class Many(_Base):
            size = 200
        class Slow:
            def setup_cache(self):
                time.sleep(3)
            def track_brief(self):
                return 1
            track_brief.timeout = 2
            def track_patient(self):
                return 1
    """
    suite(tmp_path, source)
    assert values(gate(tmp_path, "--bench", "time_it|brief", code=0)) == {
        "s.Few.time_it": 2,
        "s.Many.time_it": 200,
        "s.Slow.track_brief": 1,
    }


def test_coroutines_are_awaited_on_one_loop(tmp_path):
    source = """
        import asyncio, functools, toy
        timer = toy.clock
        class Plain:
            async def setup(self):
                self.loop = asyncio.get_running_loop()
            async def time_it(self):
                await asyncio.sleep(0)
                assert asyncio.get_running_loop() is self.loop
                toy.work("a1")
            async def track_it(self):
                return 7
        async def _work():
            toy.work("a1")
        def time_hidden():
            return _work()
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3")
    assert values(gate(tmp_path, code=1)) == {"s.Plain.time_it": 3, "s.time_hidden": 3, "s.Plain.track_it": 7}


@pytest.mark.variation
@pytest.mark.real_workers
@pytest.mark.parametrize("method", ["auto", "spawn", "forkserver"])
def test_a_modules_seed_holds_under_each_launch_method(tmp_path, method):
    source = """
        import functools, os, random, toy
        timer, number, importer = toy.clock, 1, os.getpid()
        random.seed(0)
        size = functools.cache(lambda: random.randrange(1000))
        def time_it():
            toy.now += size()
        def track_is_forked():
            return int(os.getpid() != importer)
    """
    suite(tmp_path, source, launch_method=method)
    assert values(gate(tmp_path, code=0)) == {"s.time_it": 864, "s.track_is_forked": method == "forkserver"}


def test_declared_counts_and_times_are_honoured(tmp_path):
    source = """
        import os, toy
        timer, calls = toy.clock, 0
        def count(cost):
            global calls
            calls += 1
            toy.now += cost
        def time_number():
            count(6 if calls % 3 else 3)
        time_number.number = 3
        def time_counted():
            assert calls < 8
            count(1)
        time_counted.number, time_counted.repeat, time_counted.warmup_time = 2, (1, 4, 10), 0
        def time_rounds():
            count(1)
        time_rounds.rounds = 7
    """
    suite(tmp_path, source)
    report = gate(tmp_path, code=0)
    assert values(report) == {"s.time_number": 5, "s.time_counted": 1, "s.time_rounds": 1}
    assert report["measuring"]["rounds"] == 7
    assert "first calls of each process were timed in `s.time_counted`," in report["markdown"]


def test_a_benchmark_that_declares_no_repeat_is_looped_unless_it_cannot_bear_that(tmp_path):
    source = """
        import itertools, toy
        timer, number, warmup_time, calls = toy.clock, 1, 0, itertools.count()
        def time_warms_up():
            toy.work("a1" if next(calls) > 100 else "a2")
        class Consumes:
            def setup_cache(self):
                return list(range(6))
            def setup(self, jobs):
                pass
            def time_it(self, jobs):
                jobs.pop()
                toy.work("a1")
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3")
    report = gate(tmp_path, code=1)
    assert values(report) == {"s.time_warms_up": 3, "s.Consumes.time_it": 3}
    (note,) = report["notes"]
    assert "timed in s.Consumes.time_it," in note.replace("`", "")


def test_a_regression_in_any_environment_is_a_regression(tmp_path):
    head = "import os; COSTS['a1'] = {'a': 1, 'b': 3}[os.environ['MODE']]"
    suite(tmp_path, SUITE.format(names=["a1"]), head=head, matrix={"env_nobuild": {"MODE": ["a", "b"]}})
    report = gate(tmp_path, code=1)
    assert (report["head"]["environment"]["name"][-5:], report["geomean"]["ratio"]) == (
        "MODEb",
        pytest.approx(3),
    )
    assert [each["verdict"] for each in report["other_environments"]] == ["pass"]
    report = gate(tmp_path, "--environment", "MODEa", code=0)
    assert ("MODEb" in "".join(report["notes"]), report["other_environments"]) == (True, [])


@pytest.mark.variation
@pytest.mark.parametrize("mode", ["a", "b"])
def test_an_environment_that_lacks_the_chosen_case_hides_no_verdict(tmp_path, mode):
    source = f"""
        import os, toy
        timer, number = toy.clock, 1
        def time_always():
            toy.work("a2")
        if os.environ["MODE"] == {mode!r}:
            def time_only():
                toy.work("a1")
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3", matrix={"env_nobuild": {"MODE": ["a", "b"]}})
    report = gate(tmp_path, "--bench", "only", code=1)
    assert "matches nothing" in report["notes"][-1]
    assert gate(tmp_path, "--bench", "only", "--accept", "only", code=0)["verdict"] == "pass"
    assert "matches nothing" in gate(tmp_path, "--bench", "absent", code=2)["error"]


@pytest.mark.parametrize(("cost", "code"), [(3, 1), (1, 2)])
def test_an_error_in_a_later_environment_hides_no_regression_and_allows_no_pass(tmp_path, cost, code):
    source = "import os; assert os.environ['MODE'] == 'a', 'no such mode'" + SUITE.format(names=["a1"])
    suite(tmp_path, source, head=f"COSTS['a1'] = {cost}", matrix={"env_nobuild": {"MODE": ["a", "b"]}})
    markdown = gate(tmp_path, code=code)["markdown"]
    assert "no such mode" in markdown
    assert "MODEb" in markdown


def test_the_devices_clock_is_judged_beside_the_hosts(tmp_path):
    source = """
        import toy
        class Op:
            timer, number = staticmethod(toy.clock), 1
            def time_call(self):
                toy.work("a2")
            def track_device_time(self):
                return toy.COSTS["a1"] / 100
            track_device_time.unit, track_device_time.beside = "seconds", "time_call"
    """
    suite(tmp_path, source, head="COSTS['a1'] = 1.3")
    report = gate(tmp_path, "--bench", "time_call", code=1)
    assert (report["geomean"]["ratio"], report["device_geomean"]["ratio"]) == pytest.approx((1, 1.3))
    gate(tmp_path, "--accept", "time_call", code=0)


@pytest.mark.variation
@pytest.mark.real_workers
def test_a_case_that_never_becomes_steady_is_named(tmp_path):
    source = """
        import toy
        timer, seen = toy.clock, []
        def time_grows():
            seen.append([])
            toy.now += len(seen)
        def time_level():
            toy.now += 1
    """
    suite(tmp_path, source)
    report = gate(tmp_path, code=0)
    assert set(statuses(report).values()) == {"compared"}
    assert (case_of(report, "s.time_grows")["ratio"], case_of(report, "s.time_grows")["steady"]) == (1, False)
    assert "`s.time_grows` did not become steady" in report["markdown"]


@pytest.mark.variation
@pytest.mark.real_workers
def test_a_waiting_sides_threads_and_children_do_not_run_on(tmp_path):
    source = """
        import functools, os, subprocess, sys, time, toy
        from pathlib import Path
        timer, number, warmup_time, repeat = toy.clock, 1, 0, 4
        @functools.cache
        def start():
            child = subprocess.Popen(["sleep", "999"], start_new_session=True)
            Path(os.environ["FOLDER"], toy.SIDE).write_text(str(child.pid))
        def time_it():
            start()
            toy.now += 1
            other = Path(os.environ["FOLDER"], toy.OTHER)
            status = Path(f"/proc/{other.read_text() if other.exists() else 0}/status")
            for _ in range(500 if status.exists() else 0):  # A signal takes a moment to arrive.
                if "T (stopped)" in status.read_text():
                    return Path(os.environ["FOLDER"], "seen").touch()
                time.sleep(0.01)
            assert not status.exists()
    """
    suite(tmp_path, source, "SIDE, OTHER = 'base', 'head'", "SIDE, OTHER = 'head', 'base'")
    (note,) = gate(tmp_path, code=0, FOLDER=str(tmp_path))["notes"]
    assert note.startswith("Only the first calls")  # And no warning that the sides ran apart.
    assert (tmp_path / "seen").exists()


@pytest.mark.variation
@pytest.mark.real_workers
@pytest.mark.parametrize("path", ["os.environ['SHARED']", "os.path.dirname(__file__) + '/data'"])
def test_sides_whose_caches_write_one_file_each_read_their_own(tmp_path, path):
    source = f"""
        import os, pathlib, toy
        timer, number, repeat, warmup_time, path = toy.clock, 1, 2, 0, pathlib.Path({path})
        def setup_cache():
            path.write_text(str(toy.COSTS["a1"]))
        def time_it():
            toy.now += float(path.read_text())
    """
    suite(tmp_path, source, head="COSTS['a1'] = 20")
    report = gate(tmp_path, code=1, SHARED=str(tmp_path / "data"))
    assert report["geomean"]["ratio"] == pytest.approx(20)
    assert "setup_cache writes its own" in "".join(report["notes"])


@pytest.mark.variation
@pytest.mark.real_workers
@pytest.mark.parametrize(
    "writing",
    [
        "os.mkdir(draft := f'{data}.new'); write(f'{draft}/part', 'w'); os.rename(draft, data)",
        "os.mkdir(data); write(f'{data}/{os.getpid()}', 'w')",
        "os.mkdir(data); write(f'{data}/part', 'a')",
    ],
)
def test_sides_whose_caches_replace_one_folder_each_read_their_own(tmp_path, writing):
    source = f"""
        import os, pathlib, shutil, toy
        timer, number, repeat, warmup_time, data = toy.clock, 1, 2, 0, os.environ["SHARED"]
        def write(path, mode):
            with open(path, mode) as file:
                file.write("x" * int(toy.COSTS["a1"]))
        def setup_cache():
            shutil.rmtree(data, ignore_errors=True)
            {writing}
        def time_it():
            toy.now += sum(len(each.read_text()) for each in pathlib.Path(data).iterdir())
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3")
    assert gate(tmp_path, code=1, SHARED=str(tmp_path / "data"))["geomean"]["ratio"] == pytest.approx(3)


def test_benchmarks_that_use_something_up_work_in_every_round(tmp_path):
    source = """
        import os, toy
        timer, number, warmup_time = toy.clock, 1, 0
        class Once:
            repeat = rounds = 1
            def setup_cache(self):
                open("job", "w").close()
            def time_exports(self):
                os.makedirs("out/parts")
                toy.work("a1")
            def time_consumes(self):
                os.remove("job")
                toy.work("a1")
        jobs = list(range(5))
        def time_pops():
            jobs.pop()
            toy.work("a1")
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3")
    assert list(values(gate(tmp_path, code=1)).values()) == [3, 3, 3]


@pytest.mark.variation
def test_benchmarks_find_the_files_that_they_would_under_asv(tmp_path):
    source = """
        import os, toy
        timer, number = toy.clock, 1
        class Ordered:
            params = [1, 2]
            def setup_cache(self):
                pass
            def time_export(self, n):
                open(f"out{n}", "w").close()
                toy.work("a2")
            def time_load(self, n):
                open(f"out{n}").close()
                toy.work("a1")
        class OnDisk:
            repeat, warmup_time, rounds = 1, 0, 5
            def setup_cache(self):
                pass
            def time_it(self):
                toy.work("a1" if os.path.exists("compiled") else "a2")
                open("compiled", "w").close()
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3")
    assert values(gate(tmp_path, "--bench", "load|OnDisk", code=1)) == {
        "s.Ordered.time_load(1)": 3,
        "s.Ordered.time_load(2)": 3,
        "s.OnDisk.time_it": 3,
    }


@pytest.mark.variation
@pytest.mark.real_workers
def test_sides_whose_caches_start_a_server_each_ask_their_own(tmp_path):
    source = """
        import os, socket, toy
        timer, number, repeat, warmup_time = toy.clock, 1, 2, 0
        address = chr(0) + os.environ["NAME"]
        def setup_cache():
            server = socket.socket(socket.AF_UNIX)
            server.bind(address), server.listen()
            if not os.fork():
                while True:
                    server.accept()[0].send(str(toy.COSTS["a1"]).encode())
        def time_it():
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(address)
                toy.now += float(client.recv(99))
    """
    suite(tmp_path, source, head="COSTS['a1'] = 3")
    assert gate(tmp_path, code=1, NAME=str(tmp_path)[-90:])["geomean"]["ratio"] == pytest.approx(3)


@pytest.mark.variation
@pytest.mark.real_workers
def test_what_a_pilot_writes_into_the_cache_is_undone(tmp_path):
    source = """
        import os, time, toy
        timer = toy.clock
        def setup_cache():
            open("log", "w").close()
            with open(os.environ["RUNS"], "a") as runs:
                runs.write("x")
        def time_it():
            with open("log", "a") as log:
                toy.now += log.write("x") + log.tell()
            time.sleep(toy.PAUSE)
    """
    suite(tmp_path, source, "PAUSE = 0.004", "PAUSE = 0.002")
    assert gate(tmp_path, code=0, RUNS=str(tmp_path / "runs"))["geomean"]["ratio"] == 1
    assert (tmp_path / "runs").read_text() == "xx" * 2


@pytest.mark.variation
@pytest.mark.real_workers
@pytest.mark.parametrize("method", ["auto", "spawn"])
def test_cases_do_not_share_the_position_in_a_modules_open_file(tmp_path, method):
    source = """
        import functools, toy
        timer, number, file = toy.clock, 1, open(__file__)
        read = functools.cache(lambda: bool(file.read()))
        def time_it(n):
            toy.now += 1 + read()
        time_it.params = [1, 2]
    """
    suite(tmp_path, source, launch_method=method)
    assert list(values(gate(tmp_path, code=0)).values()) == [2, 2]
