"""Devices, streams, evaluation of trees, and threads."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wootz
import wootz.core as mx


def test_devices_compare_and_hash_by_value():
    cpu = mx.Device(mx.cpu)
    assert cpu == mx.cpu and mx.cpu == cpu and cpu != mx.gpu and cpu != "cpu"
    assert mx.Device(mx.gpu, 1) != mx.Device(mx.gpu)
    assert len({cpu, mx.Device(mx.cpu, 0), mx.cpu}) == 1
    assert (repr(cpu), cpu.type, cpu.index) == ("Device(cpu, 0)", mx.cpu, 0)


def test_what_is_available(device):
    assert mx.is_available(device)
    assert mx.device_info() == mx.device_info(device)
    assert {"device_name", "architecture", "memory_size"} <= mx.device_info().keys()
    assert mx.cuda.is_available() == mx.is_available(mx.gpu) == (mx.device_count(mx.gpu) > 0)
    assert not mx.metal.is_available()


def test_a_missing_gpu_is_an_error_at_the_call():
    missing = mx.Device(mx.gpu, mx.device_count(mx.gpu))
    assert mx.device_info(missing) == {}
    for use in (mx.set_default_device, mx.new_stream, lambda d: mx.add(1, 2, stream=d)):
        with pytest.raises(ValueError, match=r"(?i)gpu"):
            use(missing)


def test_a_stream_block_sets_the_defaults_and_restores_them(device):
    before, inner = mx.default_stream(mx.cpu), mx.new_stream(mx.cpu)
    assert inner != before and inner.device == mx.cpu
    block = mx.stream(inner)
    assert mx.default_stream(mx.cpu) == before
    with pytest.raises(KeyError), block:
        with block:
            pass
        assert (mx.default_device(), mx.default_stream(mx.cpu)) == (mx.cpu, inner)
        with ThreadPoolExecutor(1) as other:
            assert other.submit(mx.default_stream, mx.cpu).result() != inner
        raise KeyError
    assert (mx.default_device(), mx.default_stream(mx.cpu)) == (device, before)


def test_an_op_runs_where_it_is_told(device):
    a = mx.array([1.0, 2.0])
    for place in (mx.cpu, mx.Device(mx.cpu), mx.new_stream(mx.cpu), device, None):
        with wootz.profile() as run:
            assert mx.add(a, a, stream=place).tolist() == [2, 4]
        expected = device if place in (device, None) else mx.cpu
        assert [stage.device for stage in run.stages] == [expected]


@pytest.mark.parametrize("evaluate", [mx.eval, mx.async_eval])
def test_every_array_in_a_tree_is_evaluated(device, evaluate):
    class Module(dict):
        pass

    leaves = [mx.array([1, 2]) * n for n in range(4)]
    evaluate(leaves[0], [None, (leaves[1], "text")], Module(w=leaves[2], inner={"b": leaves[3]}))
    evaluate()
    mx.synchronize()
    with wootz.profile() as run:
        assert [leaf.tolist() for leaf in leaves] == [[n, 2 * n] for n in range(4)]
    assert run.stages == []


def test_an_asynchronous_error_comes_at_the_read(device):
    bad = mx.arange(3)[mx.array([3])]
    mx.async_eval(bad)
    with pytest.raises(IndexError):
        bad.tolist()


def test_other_threads_run_during_an_eval():
    x = mx.array(np.linspace(0, 1, 1_000_000))
    for _ in range(20):
        x = mx.sin(x, stream=mx.cpu)
    go, seen = threading.Event(), []
    watcher = threading.Thread(target=lambda: (go.wait(), seen.append("ran")))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # From here, only a release of the GIL lets the watcher in.
    try:
        watcher.start()
        go.set()
        for _ in range(100):
            if not seen:
                mx.eval(mx.cos(x, stream=mx.cpu))
        assert seen == ["ran"]
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


def test_an_array_can_be_updated_while_other_threads_read_it(device):
    a = mx.zeros(2000, mx.int32)

    def read(convert):
        return all(len(set(convert(a))) == 1 for _ in range(50))

    with ThreadPoolExecutor(3) as pool:
        reads = [pool.submit(read, how) for how in (mx.array.tolist, np.array, np.asarray)]
        for _ in range(200):
            a += 1
            mx.eval(a)
        assert all(done.result() for done in reads)
    assert a.tolist() == [200] * 2000


def test_the_interpreter_exits_quietly_with_work_in_flight():
    program = """
import threading
import wootz.core as mx

started = threading.Event()
def work():
    while True:
        mx.eval(mx.asarray(bytearray(1000)) + 1)
        started.set()

threading.Thread(target=work, daemon=True).start()
started.wait()
kept = mx.asarray(bytearray(1 << 22))
view = memoryview(mx.ones(3))
mx.async_eval(mx.sort(kept + 1))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_thread_local_stream_differs_between_threads(device):
    local = mx.new_thread_local_stream(device)

    def in_use():
        with mx.stream(local):
            mx.async_eval(total := mx.arange(5).sum(stream=local))
            mx.synchronize(local)
            assert total.item() == 10
            return mx.default_stream(device)

    mine = in_use()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(in_use).result() not in (mine, mx.default_stream(device))
    assert in_use() == mine
    assert mine.device == local.device == device
    mx.clear_streams()
    assert in_use() != mine


def test_the_workers_of_idle_streams_end_and_start_again():
    before = set(os.listdir("/proc/self/task"))
    streams = [mx.new_stream(mx.cpu) for _ in range(20)]
    for _ in range(2):
        results = [mx.add(i, 1, stream=stream) for i, stream in enumerate(streams)]
        mx.async_eval(results)
        assert [a.item() for a in results] == list(range(1, 21))
        deadline = time.monotonic() + 60
        while set(os.listdir("/proc/self/task")) - before:
            assert time.monotonic() < deadline
            time.sleep(0.05)
