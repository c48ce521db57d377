from unittest import mock

from kernelgate.runtime.pool import Pool


def test_only_a_new_buffer_waits_for_its_migration(one_queue):
    pool = Pool(one_queue.context, one_queue.device)
    pool._queue = mock.Mock(wraps=pool._queue)
    waits = []
    for step in (pool.allocate, pool.allocate, lambda _: pool.free_held(), pool, pool):
        step(1000)
        waits.append(pool._queue.finish.call_count)
    assert waits == [1, 1, 1, 2, 2]


def test_an_allocation_may_interrupt_another(one_queue):
    pool, inner = Pool(one_queue.context, one_queue.device), []
    pool.allocate(10)
    pool._queue = mock.Mock(finish=lambda: inner.append(pool.allocate(10)))
    assert pool.allocate(1000).size >= 1000
    assert len(inner) == 1
