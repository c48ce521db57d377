import os
import signal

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
