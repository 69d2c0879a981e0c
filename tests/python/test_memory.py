"""The memory calls report what is held, and do what they say."""

import gc
import json
import threading

import numpy as np
import pytest

import wootz.core as mx

MIB = 2**20


@pytest.fixture(autouse=True)
def settled():
    """No garbage of other tests is freed during one of these, and their limits do not last."""
    gc.collect()
    mx.synchronize()
    mx.clear_cache()
    memory, cache = mx.get_memory_limit(), mx.set_cache_limit(2**40)
    yield
    mx.set_memory_limit(memory)
    mx.set_cache_limit(cache)


def block(size):
    a = mx.ones(size, mx.uint8)
    mx.eval(a)
    return a


def resident_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmRSS"))


@pytest.mark.parametrize("size", [1024, 4 * MIB])
def test_an_array_is_active_until_its_last_view_goes(device, size):
    before = mx.get_active_memory()
    a = block(size)
    view = a[::2]
    mx.eval(view)
    assert mx.get_active_memory() == before + size
    del a
    assert mx.get_active_memory() == before + size
    del view
    assert mx.get_active_memory() == before


def test_borrowed_memory_is_not_counted():
    before = mx.get_active_memory()
    a = mx.from_dlpack(np.ones(MIB, np.uint8))
    assert (a.nbytes, mx.get_active_memory()) == (MIB, before)


def test_the_peak_outlasts_its_arrays_until_a_reset(device):
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    assert mx.get_peak_memory() == 0
    block(8 * MIB)
    block(MIB)
    assert 0 <= mx.get_peak_memory() - before - 8 * MIB < MIB


def test_the_count_is_exact_under_threads(cpu):
    def churn():
        for size in range(2, 300_000, 1499):
            block(size)

    before = mx.get_active_memory()
    threads = [threading.Thread(target=churn) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert mx.get_active_memory() == before


def test_clear_cache_gives_memory_back_to_the_system(cpu):
    empty = mx.get_cache_memory()
    block(32 * MIB)
    assert mx.get_cache_memory() >= empty + 32 * MIB
    held = resident_bytes()
    mx.clear_cache()
    assert mx.get_cache_memory() == empty
    assert held - resident_bytes() > 30 * MIB


def test_the_cache_keeps_to_its_limit(cpu):
    empty = mx.get_cache_memory()
    [block(4 * MIB) for _ in range(4)]
    assert mx.set_cache_limit(10 * MIB) == 2**40
    assert 8 * MIB <= mx.get_cache_memory() - empty <= 10 * MIB
    assert mx.set_cache_limit(0) == 10 * MIB
    block(4 * MIB)
    assert mx.get_cache_memory() == empty


def test_the_memory_limit_empties_the_cache_and_refuses_nothing(cpu):
    empty, limit = mx.get_cache_memory(), mx.get_active_memory() + 12 * MIB
    previous = mx.get_memory_limit()
    assert previous > limit
    assert mx.set_memory_limit(limit) == previous
    assert mx.get_memory_limit() == limit
    block(8 * MIB)
    assert mx.get_cache_memory() >= empty + 8 * MIB
    large = block(16 * MIB)
    assert mx.get_cache_memory() == empty
    assert large[-1].item() == 1


def test_the_wired_limit_is_remembered():
    previous = mx.set_wired_limit(MIB)
    assert mx.set_wired_limit(previous) == MIB


def test_each_buffer_is_measured_once(device):
    a, b = block(1000), block(24)
    view = a[:10]
    with pytest.raises(ValueError, match="evaluate it first"):
        mx.get_array_buffer_size(view)
    mx.eval(view)
    assert mx.get_array_buffer_size(view) == 1000
    assert mx.get_array_buffer_size(a, [view, {"b": (b, "text")}], mx.array(1)) == 1028
    assert mx.get_array_buffer_size() == 0


def test_the_metal_forms_share_the_same_state(device):
    a = block(MIB)
    assert not mx.metal.is_available()
    assert mx.metal.get_active_memory() == mx.get_active_memory() >= a.nbytes
    mx.metal.set_cache_limit(123)
    assert mx.set_cache_limit(0) == 123
    info = mx.metal.device_info()
    assert info["max_recommended_working_set_size"] == mx.device_info()["memory_size"]


def test_a_capture_is_a_trace_of_the_stages(device, tmp_path):
    path = tmp_path / "run.gputrace"
    mx.metal.start_capture(str(path))
    with pytest.raises(RuntimeError, match="already running"):
        mx.metal.start_capture(str(path))
    mx.eval(mx.tanh(mx.arange(10.0)))
    mx.metal.stop_capture()
    mx.metal.stop_capture()
    assert "tanh" in json.dumps(json.loads(path.read_text())).lower()
