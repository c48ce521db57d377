import dataclasses
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from benchmarks.mlp_cache import lookups_of
from kernelgate.kernels import OPERATIONS, Mlp, brgemm
from kernelgate.kernels.brgemm import Descriptor, cache
from kernelgate.runtime.launcher import launcher_for
from tests.support.checks import mlp_reference, random_layers, random_values
from tests.support.devices import general_variants, queue_apart

VARIANTS = general_variants("brgemm")


@pytest.fixture(scope="module")
def own_queue(one_queue):
    return queue_apart(one_queue.device)


@pytest.fixture
def fresh(own_queue):
    """A queue whose context has an empty cache, and its programs built."""
    cache.cache_for.cache_clear()
    cache._caches.pop(own_queue.context, None)
    return own_queue


def adding(beta):
    """C = beta * C + A @ B on single elements, so a result tells which kernel ran."""
    return Descriptor(1, 1, 1, 1, 1, 1, 0, 0, beta)


def test_equal_descriptors_are_merged_within_a_context(fresh, one_queue):
    handle = brgemm.dispatch(adding(0), fresh)
    respelled = dataclasses.replace(adding(-0.0), m=np.int8(1), dtype_a=np.float32, dtype_b="f4")
    assert brgemm.dispatch(respelled, cl.CommandQueue(fresh.context)) == handle
    assert len({handle, brgemm.dispatch(adding(1), fresh), brgemm.dispatch(adding(0), one_queue)}) == 3
    assert len(cache.cache_for(fresh.context).entries) == 2


def test_past_the_limit_only_known_descriptors_are_dispatched(fresh, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_LIMIT", 3)
    handles = [brgemm.dispatch(adding(beta), fresh) for beta in range(3)]
    with pytest.raises(brgemm.CacheFullError, match="3 different kernels, which is its limit"):
        brgemm.dispatch(adding(3), fresh)
    assert brgemm.dispatch(adding(2), fresh) == handles[2]
    one, c = (cla.to_device(fresh, np.ones(1, np.float32)) for _ in range(2))
    brgemm.execute(handles[2], one, one, c, 1)
    assert c.get() == 3


@pytest.mark.parametrize("variant", VARIANTS)
def test_threads_dispatch_and_execute_at_once_across_the_static_boundary(fresh, variant):
    threads, first, count = 8, cache.STATIC_SLOTS - 100, 200
    for beta in range(first):
        brgemm.dispatch(adding(-1 - beta), fresh)
    start = threading.Barrier(threads)

    def work(index):
        # All share one queue. Each has its own arrays, so a mixed-up argument would show.
        a, b, c = (cla.to_device(fresh, np.full(count, value, np.float32)) for value in (index, 1000, 1))
        handles = {}
        start.wait()
        for beta in np.random.default_rng(index).permutation(count).tolist():
            handles[beta] = brgemm.dispatch(adding(beta), fresh)
            brgemm.execute(handles[beta], a, b, c, 1, c_offset=beta, variant=variant)
        assert c.get().tolist() == [1000 * index + beta for beta in range(count)]
        return handles, list(launcher_for(fresh).thread.kernels.values())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(threads) as pool:
            results = list(pool.map(work, range(threads)))
    finally:
        sys.setswitchinterval(interval)
    assert all(handles == results[0][0] for handles, _ in results)
    assert len(cache.cache_for(fresh.context).entries) == first + count
    assert cache.cache_for(fresh.context).lookups.keys() == {"auto", variant}
    assert len({own.kernel.int_ptr for _, kernels in results for own in kernels}) == threads


@pytest.mark.parametrize("variant", VARIANTS)
def test_only_the_baseline_copies_and_each_keeps_what_it_should_for_its_thread(fresh, variant):
    brgemm.dispatch(adding(0), fresh)
    kernels = cache.cache_for(fresh.context)
    found = OPERATIONS["brgemm"].plan(variant, kernels, launcher_for(fresh).traits)(0)
    assert found == kernels.entries[0]
    assert (found.request is not kernels.entries[0].request) == (variant == "thread_local_map")
    assert bool(kernels.thread.by_index) == (variant in ("thread_local_map", "map_by_reference"))
    assert bool(kernels.thread.slots) == (variant == "thread_local_vector")


def test_an_mlp_looks_each_layer_up_on_each_call_in_the_way_that_it_is_told(fresh):
    (weights, biases), x = random_layers((9, 30, 4)), random_values((5, 9), np.float32)
    mlp, on_device = (
        Mlp(fresh, weights, biases, variant="fused", cache="map_by_reference"),
        cla.to_device(fresh, x),
    )
    assert lookups_of(lambda: mlp(on_device)) == [0, 1]
    assert list(cache.cache_for(fresh.context).thread.by_index) == [0, 1]
    for variant in VARIANTS:
        assert lookups_of(lambda variant=variant: mlp(on_device, cache=variant)) == [0, 1]
        result = mlp(on_device, cache=variant).get()
        np.testing.assert_allclose(result, mlp_reference(x, weights, biases, "relu"), atol=1e-5)


def test_an_mlp_cannot_fill_the_cache_with_batch_sizes(fresh):
    mlp, x = Mlp(fresh, *random_layers((2, 2))), cla.to_device(fresh, np.ones((1024, 2), np.float32))
    for batch in range(1, 1025):
        mlp(x[:batch])
    assert len(cache.cache_for(fresh.context).entries) == 16 + 6 * 8
