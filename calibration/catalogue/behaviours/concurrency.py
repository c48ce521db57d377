"""Threads, queues, child processes, timers and coroutines."""

import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from . import Call, keep_busy, spin


def _in_background(step: Callable[[], object]) -> None:
    def loop() -> None:
        while True:
            step()

    threading.Thread(target=loop, daemon=True).start()


def polling_thread(changed: bool) -> Call:
    """Starts a polling thread"""
    if changed:
        _in_background(lambda: spin(10))
    return lambda: spin(2000)


def idle_thread(changed: bool) -> Call:
    """Starts a thread that sleeps"""
    if changed:
        _in_background(lambda: time.sleep(1))
    return lambda: spin(2000)


def slower_consumer(changed: bool) -> Call:
    """Has a slower consumer behind a queue of 40"""
    items: queue.Queue[None] = queue.Queue(40)

    def consume() -> None:
        items.get()
        time.sleep(0.003 if changed else 0.0005)

    def call() -> None:
        time.sleep(0.001)
        items.put(None)

    _in_background(consume)
    return call


def thread_pool(changed: bool) -> Call:
    """Waits for four jobs on two threads, not one"""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(2 if changed else 1)
    return lambda: list(pool.map(time.sleep, [0.001] * 4))


def child_job(changed: bool) -> Call:
    """Hands a longer job to a child, and collects it in the next call"""
    seconds = 0.019 if changed else 0.005
    job = f"import os, time\nwhile os.write(1, b'.') and os.read(0, 1): time.sleep({seconds})"
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        [sys.executable, "-S", "-c", job], stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
    )

    def call() -> None:
        assert child.stdin and child.stdout  # noqa: PT018
        child.stdout.read(1)
        child.stdin.write(b".")
        time.sleep(0.01)

    return call


def child_each_call(changed: bool) -> Call:
    """Starts two processes in each call, not one"""
    return lambda: [subprocess.run(["true"], check=True) for _ in range(2 if changed else 1)]


def interval_timer(changed: bool) -> Call:
    """Does work on a timer's signal, every 10 ms"""
    if changed:
        signal.signal(signal.SIGALRM, lambda *_: keep_busy(0.004))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    return lambda: spin(2000)


def idle_connection(changed: bool) -> Call:
    """Reconnects after 10 ms with no call"""
    used = time.monotonic()

    def call() -> None:
        nonlocal used
        is_dropped = changed and time.monotonic() - used > 0.01
        time.sleep(0.04 if is_dropped else 0.02)
        used = time.monotonic()

    return call


def coroutine(changed: bool) -> Call:
    """Does three times the work after an `await`"""
    import asyncio

    async def call() -> None:
        await asyncio.sleep(0)
        spin(6000 if changed else 2000)

    return call


def background_task(changed: bool) -> Call:
    """Starts a task that shares the event loop"""
    import asyncio

    tasks: list[asyncio.Task[None]] = []

    async def report() -> None:
        while True:
            spin(2000)
            await asyncio.sleep(0)

    async def call() -> None:
        if changed and not tasks:
            tasks.append(asyncio.create_task(report()))
        await asyncio.sleep(0)
        spin(2000)

    return call
