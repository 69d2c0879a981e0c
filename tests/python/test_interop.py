"""Exchange with NumPy, PyTorch and JAX, through the buffer protocol and DLPack."""

import array
import ctypes
import gc
import hashlib
import io
import os
import threading
import weakref

import numpy as np
import pytest
from arrays import DTYPES, dtype_name, from_numpy, numpy_dtype
from precision import assert_same

import wootz.core as mx

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)

VIEWS = {
    "dense": lambda x: x[...],
    "transposed": lambda x: x.T,
    "gaps": lambda x: x[1:, ::2],
    "reversed": lambda x: x[::-1, ::-1],
    "rank 0": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0],
}


def sample(dtype=mx.float32):
    x = np.arange(24).reshape(4, 6) % 7
    return (x * (1 + 2j) if dtype == mx.complex64 else x).astype(numpy_dtype(dtype))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        yield jax


@pytest.fixture
def torch_device(torch, device):
    if device == mx.gpu and not torch.cuda.is_available():
        pytest.skip("This PyTorch has no CUDA.")
    return "cuda" if device == mx.gpu else "cpu"


@pytest.fixture
def jax_device(jax, device):
    if device == mx.gpu and jax.default_backend() != "gpu":
        pytest.skip("This JAX has no CUDA.")
    return jax.devices("gpu" if device == mx.gpu else "cpu")[0]


def computed(x):
    """The values of `x`, in the default device's memory."""
    a = from_numpy(x)
    return mx.where(mx.ones(a.shape, mx.bool_), a, a)


@every_dtype
def test_numpy_in_both_directions_and_every_layout(device, dtype):
    for view in VIEWS.values():
        x = view(sample(dtype))
        assert_same(mx.array(x, dtype), x)
        assert_same(mx.asarray(x, dtype, copy=False), x)
        assert_same(np.array(view(computed(sample(dtype)))), x)
        if dtype != mx.bfloat16:
            assert_same(np.from_dlpack(view(computed(sample(dtype))), device="cpu"), x)


@pytest.mark.parametrize("name", ["i2", "u4", "f2", "f8", "c8", "c16"])
def test_swapped_misaligned_and_packed_sources_are_copied(device, name):
    x = (sample(mx.complex64) if name[0] == "c" else sample()).astype(name)
    packed = np.zeros(x.shape, [("flag", "u1"), ("value", name)])
    packed["value"] = x
    misaligned = np.frombuffer(bytearray(b"?" + x.tobytes()), name, offset=1).reshape(x.shape)
    for source in (x.astype(">" + name), packed["value"], misaligned):
        for view in VIEWS.values():
            assert mx.asarray(view(source)).tolist() == view(x).tolist()
        with pytest.raises(ValueError, match="needs a copy"):
            mx.asarray(source, copy=False)
        copied = mx.array(source)
        source[...] = 0
        assert copied.tolist() == x.tolist()


def test_double_precision_narrows_unless_it_is_named(device):
    x = np.array([0.1])
    assert [make(x).dtype for make in (mx.array, mx.asarray, mx.from_dlpack)] == [mx.float32] * 3
    assert mx.array(x, mx.float64).item() == 0.1
    assert mx.array(x * 1j).dtype == mx.complex64


def test_any_buffer_makes_an_array(device):
    assert mx.array(b"ab").tolist() == [97, 98]
    assert mx.array(array.array("h", [1, -2])).tolist() == [1, -2]
    assert mx.array((ctypes.c_int64 * 2 * 2)((1, 2), (3, 4))).tolist() == [[1, 2], [3, 4]]
    assert mx.array(np.broadcast_to(np.int8(3), (2, 2))).tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("view", ["dense", "reversed"])
def test_array_copies_and_asarray_shares(device, view):
    x = VIEWS[view](sample())
    first = x[0, 0].item()
    copies = [mx.array(x), mx.asarray(x, copy=True), mx.zeros(1) + x, mx.array(mx.asarray(x))]
    shared = [mx.asarray(x), mx.from_dlpack(x), mx.from_dlpack(x.__dlpack__())]
    for value in (50, 60):
        x[0, 0] = value
        assert [(a + 0)[0, 0].item() for a in shared] == [value] * 3
    assert [a[0, 0].item() for a in copies] == [first] * 4


def test_borrowed_memory_is_never_written(device):
    source = np.array([1, 2, 3])
    a = mx.asarray(source)
    a[1] = 9
    a += 1
    assert (a.tolist(), source.tolist()) == ([2, 10, 4], [1, 2, 3])


def test_read_only_memory_stays_read_only(device):
    source = np.array([1, 2, 3])
    source.flags.writeable = False
    for a in (mx.asarray(source), mx.from_dlpack(source.__dlpack__(max_version=(1, 0)))):
        assert np.shares_memory(a, source) and not np.asarray(a).flags.writeable
        np.from_dlpack(a)[0] = 9
        assert source.tolist() == [1, 2, 3]
        with pytest.raises(BufferError, match="read-only"):
            np.from_dlpack(a, copy=False)


@pytest.mark.parametrize("view", ["transposed", "gaps", "reversed"])
def test_reading_a_borrowed_array_leaves_it_shared(device, view):
    x = VIEWS[view](sample())
    a = mx.asarray(x)
    exported = np.from_dlpack(a)
    assert_same(exported, x)
    assert np.shares_memory(exported, x) == (view == "transposed")
    assert np.shares_memory(a, x)


@pytest.mark.parametrize("evaluate", [mx.eval, mx.async_eval])
def test_a_source_lives_as_long_as_it_is_needed(device, evaluate):
    x = np.ones(100_000, np.float32)
    source = weakref.ref(x)
    total = (mx.asarray(x) * 2).sum()
    del x
    assert source() is not None
    worker = threading.Thread(target=evaluate, args=(total,))
    worker.start()
    worker.join()
    assert total.item() == 200_000
    mx.synchronize()
    assert source() is None


@pytest.mark.parametrize("dtype", [mx.int32, mx.bfloat16], ids=dtype_name)
@pytest.mark.parametrize("view", ["dense", "transposed", "gaps", "reversed"])
def test_a_numpy_view_writes_to_its_array_and_no_other(device, dtype, view):
    whole = computed(sample(dtype))
    a = VIEWS[view](whole)
    expected = VIEWS[view](sample(dtype))
    pending, snapshot = a + 1, mx.array(a)
    first = np.array(a, copy=False)
    later_snapshot = mx.array(a)
    second = np.asarray(a)
    first[0, 0] = 50
    assert (a * 1)[0, 0].item() == second[0, 0] == 50
    assert_same(whole, sample(dtype))
    assert snapshot.tolist() == later_snapshot.tolist() == (pending - 1).tolist()
    assert_same(snapshot, expected)


def test_while_a_view_lives_an_op_reads_when_it_is_evaluated(device):
    a = mx.arange(4.0)
    first = np.asarray(a)
    pending, evaluated, snapshot = a + 0, a + 0, mx.array(a)
    mx.eval(evaluated)
    np.asarray(a)[1] = 7
    assert first.tolist() == pending.tolist() == [0, 7, 2, 3]
    assert evaluated.tolist() == snapshot.tolist() == [0, 1, 2, 3]


def test_a_view_of_a_broadcast_has_its_own_elements(device):
    a = mx.zeros((2, 2))
    np.asarray(a)[0, 0] = 1
    assert a.tolist() == [[1, 0], [0, 0]]


def test_a_view_outlives_its_array_and_is_not_reused(device):
    a = computed(np.ones(100_000, np.float32))
    view = np.asarray(a)
    b = a + 1
    del a
    mx.eval(b)
    gc.collect()
    mx.eval(b * 3)
    assert (view == 1).all()


def test_consumers_of_plain_bytes_get_row_major_order(device):
    for dtype in (mx.float32, mx.bfloat16):
        x = sample(dtype)
        assert hashlib.sha1(computed(x).T).digest() == hashlib.sha1(x.T.tobytes()).digest()
    a = mx.zeros(3, mx.uint8)
    io.BytesIO(b"abc").readinto(a)
    assert a.tolist() == [97, 98, 99]


def test_an_error_in_the_array_reaches_the_consumer(device):
    for consume in (np.array, memoryview, np.from_dlpack):
        with pytest.raises(IndexError):
            consume(mx.arange(3)[mx.array([5])])


def test_dlpack_copies_on_request(device):
    a = computed(sample())
    np.from_dlpack(a, device="cpu", copy=True)[0, 0] = 50
    np.from_dlpack(a, device="cpu")[0, 1] = 60
    assert a[0, :2].tolist() == [0, 60]


def test_a_capsule_is_used_once():
    capsule = mx.arange(3).__dlpack__()
    assert mx.from_dlpack(capsule).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="already used"):
        mx.from_dlpack(capsule)
    with pytest.raises(TypeError, match="list"):
        mx.from_dlpack([1])


@every_dtype
def test_pytorch_in_both_directions(torch, torch_device, dtype):
    for view in VIEWS.values():
        x = view(sample(dtype))
        tensor = torch.from_dlpack(view(computed(sample(dtype))))
        assert tensor.dtype == getattr(torch, dtype_name(dtype))
        assert tensor.tolist() == x.tolist()
        assert x.size == 0 or tensor.device.type == torch_device
        assert_same(mx.array(tensor, dtype), x)
        assert_same(mx.asarray(tensor, dtype, copy=False), x)


def test_pytorch_shares_memory(torch, torch_device):
    a = computed(sample())
    torch.from_dlpack(a)[0, 0] = 50
    tensor = torch.zeros(4, 6, device=torch_device)
    shared, copied = mx.from_dlpack(tensor.T[::2]), mx.array(tensor)
    tensor[1, 2] = 7
    assert [x.max().item() for x in (a, shared, copied)] == [50, 7, 0]
    pairs = torch.tensor([1 + 2j, 3j], dtype=torch.complex128, device=torch_device)
    assert mx.array(pairs).tolist() == [1 + 2j, 3j]


def test_work_on_another_cuda_stream_is_waited_for(torch):
    if not (mx.is_available(mx.gpu) and torch.cuda.is_available()):
        pytest.skip("It needs CUDA.")
    tensor = torch.zeros(1 << 20, device="cuda")
    mx.eval(mx.from_dlpack(tensor).min(stream=mx.gpu))  # No compile hides the race below.
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        tensor += 1
        assert mx.from_dlpack(tensor).min(stream=mx.gpu).item() == 1


@every_dtype
def test_jax_in_both_directions(jax, jax_device, dtype):
    for view in VIEWS.values():
        x = view(sample(dtype))
        assert_same(np.asarray(jax.numpy.from_dlpack(view(computed(sample(dtype))))), x)
        theirs = jax.device_put(x, jax_device)
        assert_same(mx.array(theirs, dtype), x)
        assert_same(mx.asarray(theirs, dtype, copy=False), x)
