import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelgate.harness.measure.worker import Worker
from kernelgate.harness.sources.base import Side


def test_a_ctrl_c_while_a_worker_closes_closes_nothing_twice(tmp_path, monkeypatch, ctrl_c):
    worker, close = Worker(Side(tmp_path)), os.close
    with monkeypatch.context() as patch:
        patch.setattr(os, "close", lambda descriptor: close(descriptor) or ctrl_c())
        with pytest.raises(KeyboardInterrupt):
            worker.close()
    worker.close()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_one_thread_may_close_a_worker_that_another_awaits(tmp_path):
    for _ in range(5):
        worker = Worker(Side(tmp_path))
        assert worker.ask("start", 60)["status"] == "ok"
        with ThreadPoolExecutor(3) as threads:
            reply = threads.submit(worker.receive, 60)
            closings = [threads.submit(worker.close) for _ in range(2)]
        assert [each.exception() for each in closings] == [None, None]
        assert reply.result()["status"] == "failed"
