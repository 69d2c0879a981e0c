"""Files go to and from NumPy, safetensors and gguf, and a damaged one gets a clear error."""

import gzip
import io
import json
import os
import struct
import subprocess
import sys
import threading
import zipfile

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from arrays import DTYPES, dtype_name, from_numpy, numpy_dtype, to_numpy

import wootz.core as mx

Quantized = gguf.GGMLQuantizationType
SHAPES = [(), (0,), (2, 0, 3), (7,), (3, 1, 5)]
NAME = "層.0/wéight \N{SNOWMAN}"
SAVERS = {
    "npy": lambda file, a: mx.save(file, a),
    "npz": lambda file, a: mx.savez(file, a=a),
    "deflated.npz": lambda file, a: mx.savez_compressed(file, a=a),
    "safetensors": lambda file, a: mx.save_safetensors(file, {"a": a}, {"key": "value"}),
    "gguf": lambda file, a: mx.save_gguf(file, {"a": a}, {"words": ["x"], "n": mx.array([1, 2])}),
}
each_format = pytest.mark.parametrize("kind", SAVERS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def sample(shape, dtype=mx.float32):
    x = np.random.default_rng(1).uniform(0, 100, shape)
    x = x > 50 if dtype == mx.bool_ else x + 1j * x**2 if dtype == mx.complex64 else x
    return np.asarray(x).astype(numpy_dtype(dtype))


def assert_same(actual, expected):
    actual = to_numpy(actual) if isinstance(actual, mx.array) else actual
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def load_one(file, kind):
    loaded = mx.load(file, format=kind.rpartition(".")[2])
    return loaded if kind == "npy" else loaded["a"]


def saved_bytes(kind, x):
    file = io.BytesIO()
    SAVERS[kind](file, from_numpy(x))
    return file.getvalue()


def run_script(text):
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    result = subprocess.run(
        [sys.executable, "-c", "import wootz.core as mx\nmx.set_default_device(mx.cpu)\n" + text],
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


# NumPy's formats


@pytest.mark.parametrize("dtype", DTYPES, ids=dtype_name)
def test_numpy_formats_go_both_ways(device, dtype):
    arrays = {f"{NAME}{i}": sample(shape, dtype) for i, shape in enumerate(SHAPES)}
    as_saved = "V2" if dtype == mx.bfloat16 else numpy_dtype(dtype)
    for x in arrays.values():
        np.save("theirs", x)
        assert_same(mx.load("theirs.npy"), x)
        mx.save("ours", from_numpy(x))
        assert_same(np.load("ours.npy"), x.view(as_saved))
    for name in ("savez", "savez_compressed"):
        getattr(np, name)("theirs", **arrays)
        getattr(mx, name)("ours", **{key: from_numpy(x) for key, x in arrays.items()})
        loaded = mx.load("theirs.npz")
        with np.load("ours.npz") as ours:
            assert list(loaded) == list(ours) == list(arrays)
            for key, x in arrays.items():
                assert_same(loaded[key], x)
                assert_same(ours[key], x.view(as_saved))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("code", ["i2", "f2", "u4", "f8", "c8"])
def test_big_endian_fortran_order_in_each_version(device, version, code):
    x = sample((3, 4, 5), mx.complex64 if code == "c8" else mx.float32).astype(code)
    stored = np.asfortranarray(x.astype(">" + code))
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, stored, version)
    np.savez_compressed("a", a=stored)
    assert_same(mx.load("a.npy"), x)
    assert_same(mx.load("a.npz")["a"], x)


def npy_file(header, data=b""):
    with open("a.npy", "wb") as file:
        file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)
    return "a.npy"


def test_headers_of_other_writers(device):
    path = npy_file('{"shape":(3L,),"fortran_order":False,"descr":"|b1"}\n', b"\0\1\xff")
    assert mx.load(path).astype(mx.int32).tolist() == [0, 1, 1]


def test_zip64_archives_and_folders(monkeypatch):
    x = sample((100,))
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("inner/", "")
        archive.writestr("__MACOSX/._a.npy", "attributes")
        archive.writestr("inner/a.npy", saved_bytes("npy", x))
    with open("a.npz", "rb") as file:
        assert b"PK\6\6" in file.read()
    loaded = mx.load("a.npz")
    assert list(loaded) == ["inner/a"]
    assert_same(loaded["inner/a"], x)


def test_archives_name_their_arrays_and_compress_them(device):
    mx.savez("none")
    assert mx.load("none.npz") == dict(np.load("none.npz")) == {}
    x = np.arange(300_000, dtype=np.int32) % 1000
    mx.savez_compressed("a", from_numpy(x), mx.array(1), z=mx.array(2))
    assert os.path.getsize("a.npz") < x.nbytes / 20
    with np.load("a.npz") as archive:
        assert list(archive) == ["arr_0", "arr_1", "z"]
        assert_same(archive["arr_0"], x)
    with pytest.raises(ValueError, match="arr_0"):
        mx.savez("a", mx.array(1), arr_0=mx.array(2))


def test_an_archive_takes_as_many_names_as_a_model_has():
    arrays = {f"layer{i}": mx.array(i) for i in range(1100)}
    mx.savez("a", file=mx.array(-1), **arrays)
    mx.savez(file="b", **arrays)
    with np.load("a.npz") as a, np.load("b.npz") as b:
        assert (len(a), a["file"], len(b), b["layer1099"]) == (1101, -1, 1100, 1099)


# Safetensors


def test_safetensors_go_both_ways(device):
    arrays = {f"{NAME}{d}{shape}": sample(shape, d) for d in DTYPES for shape in SHAPES}
    metadata = {"format": "mlx", NAME: 'a "quoted"\nline'}
    safetensors.numpy.save_file(arrays, "theirs.safetensors", metadata)
    loaded, found = mx.load("theirs.safetensors", return_metadata=True)
    assert (set(loaded), found) == (set(arrays), metadata)
    mx.save_safetensors("ours", loaded, metadata)
    with safetensors.safe_open("ours.safetensors", "numpy") as ours:
        assert ours.metadata() == metadata
        for name, x in arrays.items():
            assert_same(loaded[name], x)
            assert_same(ours.get_tensor(name), x)


def safetensors_file(header, data):
    text = json.dumps(header).encode()
    with open("a.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + data)
    return "a.safetensors"


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_eight_bit_floats_load_as_their_bits(device):
    path = safetensors_file({"__metadata__": None, "a": entry("F8_E4M3")}, b"\x38\x40")
    loaded, metadata = mx.load(path, return_metadata=True)
    assert_same(loaded["a"], np.array([0x38, 0x40], np.uint8))
    assert metadata == {}


# GGUF


def gguf_file(fill, **options):
    writer = gguf.GGUFWriter("a.gguf", "llama", **options)
    fill(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return "a.gguf"


@pytest.mark.parametrize("order", gguf.GGUFEndian, ids=lambda order: order.name)
def test_gguf_goes_both_ways(device, order):
    dtypes = [mx.float16, mx.float32, mx.float64, mx.int8, mx.int16, mx.int32, mx.int64]
    arrays = {NAME + dtype_name(dtype): sample((3, 5), dtype) for dtype in dtypes}
    tokens = [f"{i}é" for i in range(2000)]

    def fill(writer):
        writer.add_custom_alignment(128)
        writer.add_array("tokens", tokens)
        writer.add_array("scores", [0.5, -2.0])
        writer.add_float64("third", 1 / 3)
        writer.add_uint64("large", 2**63)
        writer.add_bool("flag", True)
        for name, x in arrays.items():
            writer.add_tensor(name, x.copy())

    expected = {"general.architecture": "llama", "general.alignment": 128, "tokens": tokens}
    expected |= {"scores": [0.5, -2.0], "third": 1 / 3, "large": 2**63, "flag": True}
    loaded, metadata = mx.load(gguf_file(fill, endianess=order), return_metadata=True)
    assert {
        k: v.tolist() if isinstance(v, mx.array) else v for k, v in metadata.items()
    } == expected
    mx.save_gguf("ours", loaded, metadata)
    ours = gguf.GGUFReader("ours.gguf")
    assert {key: ours.fields[key].contents() for key in expected} == expected
    assert {tensor.name for tensor in ours.tensors} == set(loaded) == set(arrays)
    for tensor in ours.tensors:
        assert_same(loaded[tensor.name], arrays[tensor.name])
        assert_same(np.array(tensor.data), arrays[tensor.name])


def test_gguf_keeps_bfloat16_and_bytes_that_are_not_utf8(device):
    x = (sample((2, 3)) * 1e20).astype(ml_dtypes.bfloat16)
    mx.save_gguf("a", {"a": from_numpy(x)}, {"tokens": ["\udcff"]})
    (tensor,) = gguf.GGUFReader("a.gguf").tensors
    assert_same(gguf.dequantize(tensor.data, tensor.tensor_type), x.astype(np.float32))
    loaded, metadata = mx.load("a.gguf", return_metadata=True)
    assert_same(loaded["a"], x)
    assert metadata == {"tokens": ["\udcff"]}


def quantized_file(name):
    """Random blocks, and their values. A float16 scale is below 1 when its high byte is small."""
    kind = Quantized[name]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(2).integers(0, 256, (150 * 512 // values, size), np.uint8)
    first = {"Q2_K": 80, "Q3_K": 108, "Q6_K": 208}.get(name, 0)
    scales = 2 if name in ("Q4_1", "Q5_1", "Q2_K", "Q4_K", "Q5_K") else 1
    blocks[:, first + 1 : first + 2 * scales : 2] &= 0xB7
    rows = blocks.reshape(2, 75, -1)
    path = gguf_file(lambda writer: writer.add_tensor("x.weight", rows, raw_dtype=kind))
    return path, rows, kind


@pytest.mark.parametrize("name", ["Q4_0", "Q4_1", "Q8_0"])
def test_quantized_tensors_that_stay_packed(device, name):
    path, rows, kind = quantized_file(name)
    loaded = {key: to_numpy(a) for key, a in mx.load(path).items()}
    words, scales, biases = loaded["x.weight"], loaded["x.scales"], loaded["x.biases"]
    bits = int(name[1])
    assert (words.dtype, words.shape) == (np.uint32, (2, 75, 16 * bits))
    assert (scales.dtype, scales.shape) == (biases.dtype, biases.shape) == (np.float16, (2, 75, 16))
    quanta = (words[..., None] >> np.arange(0, 32, bits) & 2**bits - 1).reshape(2, 75, 16, 32)
    values = quanta.astype(np.float32) * scales[..., None] + biases[..., None]
    np.testing.assert_array_equal(values.reshape(2, 75, 512), gguf.dequantize(rows, kind))


@pytest.mark.parametrize("name", ["Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"])
def test_quantized_tensors_that_become_float16(device, name):
    path, rows, kind = quantized_file(name)
    expected = gguf.dequantize(rows, kind).astype(np.float16)
    with open(path, "rb") as file:
        for loaded in (mx.load(path), mx.load(file)):
            np.testing.assert_array_equal(to_numpy(loaded["x.weight"]), expected, strict=True)


def test_what_gguf_cannot_hold_is_named():
    with pytest.raises(RuntimeError, match=r'a\.gguf.*"x\.weight" has the GGML type 20'):
        mx.load(quantized_file("IQ4_NL")[0])
    with pytest.raises(ValueError, match="list of lists"):
        mx.load(gguf_file(lambda writer: writer.add_array("nested", [[1], [2]])))
    with pytest.raises(RuntimeError, match='"a" is uint32'):
        mx.save_gguf("a", {"a": mx.zeros(2, mx.uint32)})
    with pytest.raises(RuntimeError, match="one axis at most"):
        mx.save_gguf("a", {}, {"a": mx.zeros((2, 2))})


# Every format


@each_format
def test_any_layout_is_saved(device, kind):
    x = sample((300, 700))
    a = from_numpy(x)
    for ours, theirs in [(a, x), (a.T, x.T), (a[::-3, 5:9] * 2, x[::-3, 5:9] * 2), (a[7], x[7])]:
        SAVERS[kind](f"a.{kind}", ours)
        assert_same(load_one(f"a.{kind}", kind), theirs)
    for shape in SHAPES:
        SAVERS[kind](f"a.{kind}", mx.ones(shape))
        assert_same(load_one(f"a.{kind}", kind), np.ones(shape, np.float32))


@each_format
def test_mlx_reads_ours_and_we_read_its(kind):
    theirs = pytest.importorskip("mlx.core")
    x = sample((3, 4))
    SAVERS[kind](f"ours.{kind}", from_numpy(x).T)
    a = theirs.load(f"ours.{kind}")
    a = a if kind == "npy" else a["a"]
    assert_same(np.array(a), x.T)
    if kind in ("gguf", "safetensors"):
        getattr(theirs, f"save_{kind}")(f"theirs.{kind}", {"a": a}, {})
    elif kind == "npy":
        theirs.save("theirs", a)
    else:
        (theirs.savez if kind == "npz" else theirs.savez_compressed)(f"theirs.{kind}", a=a)
    assert_same(load_one(f"theirs.{kind}", kind), x.T)


@each_format
def test_file_objects_are_read_at_once(device, folder, kind):
    x = sample((70_000,))
    path = folder / f"é.{kind}"
    SAVERS[kind](path, from_numpy(x))
    assert saved_bytes(kind, x) == path.read_bytes()
    with open(path, "rb") as file:
        loaded = mx.load(file)
    path.write_bytes(b"")
    assert_same(loaded if kind == "npy" else loaded["a"], x)
    assert_same(load_one(io.BytesIO(saved_bytes(kind, x)), kind), x)


def test_arrays_follow_one_another_in_a_stream(device):
    with gzip.open("a.gz", "wb") as file:
        for size in (3, 0, 5):
            mx.save(file, mx.arange(size))
    with gzip.open("a.gz", "rb") as file:
        assert [mx.load(file, "npy").size for _ in range(3)] == [3, 0, 5]


@each_format
def test_a_file_objects_own_error_comes_through(kind):
    class Broken(io.BytesIO):
        def read(self, size):
            raise KeyError("read")

        def write(self, data):
            raise KeyError("write")

    with pytest.raises(KeyError, match="write"):
        SAVERS[kind](Broken(), mx.ones(100_000))
    with pytest.raises(KeyError, match="read"):
        load_one(Broken(saved_bytes(kind, sample((4,)))), kind)
    with pytest.raises(ValueError, match="binary mode"):
        SAVERS[kind](io.StringIO(), mx.ones(1))


@each_format
def test_saving_over_the_source_of_a_pending_array(device, kind):
    x, path = sample((1000,)), f"a.{kind}"
    SAVERS[kind](path, from_numpy(x))
    before = mx.get_active_memory()
    first, second = load_one(path, kind), load_one(path, kind)
    assert mx.get_active_memory() <= before
    SAVERS[kind](path, first * 2)
    assert_same(second, x)
    assert_same(load_one(path, kind), x * 2)


@each_format
def test_a_failed_save_leaves_the_old_file(device, folder, kind):
    path = folder / f"a.{kind}"
    path.write_bytes(b"old")
    with pytest.raises(IndexError):
        SAVERS[kind](path, mx.ones(3)[mx.array([7])])
    assert (os.listdir(), path.read_bytes()) == ([path.name], b"old")
    with pytest.raises(FileNotFoundError if "npz" in kind else RuntimeError, match="no/a"):
        SAVERS[kind]("no/a", mx.ones(3))


def test_a_failed_write_leaves_the_old_file():
    output = run_script("""
import os, resource
for name, save in ("a.npy", mx.save), ("a.npz", mx.savez):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    save(name, mx.ones(2))
    size = os.path.getsize(name)
    try:
        save(name, mx.ones(100_000))
    except (RuntimeError, OSError) as error:
        print("too large" in str(error), os.path.getsize(name) == size)
""")
    assert (output.split(), sorted(os.listdir())) == (["True"] * 4, ["a.npy", "a.npz"])


def test_saving_keeps_links_and_permissions():
    mx.save("a", mx.array(1))
    os.chmod("a.npy", 0o600)
    os.symlink("a.npy", "link.npy")
    mx.save("link", mx.array(2))
    assert os.path.islink("link.npy")
    assert (np.load("a.npy"), os.stat("a.npy").st_mode & 0o777) == (2, 0o600)


@each_format
def test_a_file_that_changes_before_eval_gives_an_error(device, kind):
    path = f"a.{kind}"
    SAVERS[kind](path, from_numpy(sample((100_000,))))
    cut, rewritten = load_one(path, kind), load_one(path, kind)
    os.utime(path, (1, 1))
    with pytest.raises(RuntimeError, match=f"{path}.*changed after it was opened"):
        mx.eval(rewritten)
    os.truncate(path, 5000)
    with pytest.raises(RuntimeError, match=f"{path}.*after it was opened"):
        mx.eval(cut + 1)


@each_format
def test_every_truncation_is_refused_and_no_damage_crashes(folder, kind):
    whole = saved_bytes(kind, sample((8,)))
    for size in range(len(whole)):
        with pytest.raises((RuntimeError, ValueError), match=r"Cannot read the .*BytesIO"):
            load_one(io.BytesIO(whole[:size]), kind)
    messages = []
    for at in range(len(whole)):
        for byte in b"\0\x7f\xff9":
            try:
                file = io.BytesIO(whole[:at] + bytes([byte]) + whole[at + 1 :])
                mx.eval(mx.load(file, kind.rpartition(".")[2]))
            except (RuntimeError, ValueError) as error:
                messages.append(str(error))
    assert messages
    assert [message for message in messages if "BytesIO" not in message] == []


def test_an_archives_checksums_and_sizes_are_checked(folder):
    whole, path = bytearray(saved_bytes("npz", sample((100,)))), folder / "a.npz"
    whole[300] ^= 1
    path.write_bytes(whole)
    with pytest.raises(RuntimeError, match=r'"a\.npy" in "a\.npz".*CRC'):
        mx.eval(mx.load("a.npz"))
    whole = bytearray(saved_bytes("deflated.npz", sample((100,))))
    struct.pack_into("<I", whole, whole.rfind(b"PK\1\2") + 24, 2**31)
    path.write_bytes(whole)
    with pytest.raises(RuntimeError, match="claims 2147483648 bytes"):
        mx.load("a.npz")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"a": entry(shape=(3,))}, "takes 3 bytes"),
        ({"a": entry(shape=(-2,))}, "not a size"),
        ({"a": entry(shape=(2**40,), offsets=(0, 2**40))}, "cut short"),
        ({"a": entry(shape=(2**40, 2**40))}, "too large"),
        ({"a": entry(), "b": entry()}, "data before it ends at 2"),
        ({"a": entry(shape=(1,), offsets=(0, 1))}, "belong to no tensor"),
        ({"a": entry("F4")}, "not supported"),
        ({"a": 1}, "no dtype"),
        ({"a": entry(), "__metadata__": {"n": 1}}, "not a string"),
        ([], "not a JSON object"),
    ],
)
def test_an_inconsistent_safetensors_header(header, cause):
    with pytest.raises(RuntimeError, match=cause) as error:
        mx.load(safetensors_file(header, b"12"))
    assert "a.safetensors" in str(error.value)


def test_what_is_refused_before_anything_is_allocated(folder):
    starts = {
        "npy": b"\x93NUMPY\2\0" + struct.pack("<I", 100_000_001),
        "safetensors": struct.pack("<Q", 100_000_001),
        "gguf": b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 100_000_001),
    }
    for kind, start in starts.items():
        (folder / f"b.{kind}").write_bytes(start)
        os.truncate(f"b.{kind}", 200_000_000)
        with pytest.raises(RuntimeError, match="limit is 100 MB"):
            mx.load(f"b.{kind}")
    with pytest.raises(RuntimeError, match="cut short"):
        mx.load(npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}"))
    np.save("objects", np.array([{}]))
    with pytest.raises(ValueError, match="pickled objects"):
        mx.load("objects.npy")
    (folder / "pointer.safetensors").write_text("version 1\noid sha256:0\nsize 1\n")
    with pytest.raises(RuntimeError, match="Git LFS pointer"):
        mx.load("pointer.safetensors")


def test_arguments_that_name_no_file_or_format():
    for name, error in [("a.npy", RuntimeError), ("a.npz", ValueError), ("a.gguf", ValueError)]:
        with pytest.raises(error, match=f"{name}.*No such file"):
            mx.load(name)
    for file in ("a", "a.txt", io.BytesIO()):
        with pytest.raises(ValueError, match="Pass `format`"):
            mx.load(file)
    with pytest.raises(ValueError, match="no metadata"):
        mx.load("a.npy", return_metadata=True)


@pytest.mark.parametrize("save", [np.savez_compressed, safetensors.numpy.save_file])
def test_threads_evaluate_arrays_of_one_file(device, save):
    arrays = {str(i): sample((20_000,)) + i for i in range(8)}
    path = "a.npz" if save is np.savez_compressed else "a.safetensors"
    save(path, **arrays) if save is np.savez_compressed else save(arrays, path)
    loaded = mx.load(path)
    mx.async_eval(loaded["0"])
    threads = [threading.Thread(target=mx.eval, args=(a,)) for a in loaded.values()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for name, x in arrays.items():
        assert_same(loaded[name], x)


def test_more_arrays_than_file_descriptors():
    output = run_script("""
import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
mx.save("a", mx.arange(3))
before = os.listdir("/proc/self/fd")
arrays = [mx.load("a.npy") for _ in range(200)]
mx.eval(arrays)
print(sum(arrays).tolist(), os.listdir("/proc/self/fd") == before)
""")
    assert output == "[0, 200, 400] True\n"


def test_loading_needs_little_more_than_the_files_size():
    mx.save_safetensors("a", {str(i): mx.ones(2**22, stream=mx.cpu) for i in range(4)})
    output = run_script("""
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
before = peak()
mx.eval(mx.load("a.safetensors"))
print(peak() - before, mx.get_peak_memory())
""")
    resident, counted = map(int, output.split())
    assert counted == 2**26
    assert resident < 1.1 * 2**26


@pytest.mark.parametrize("size", [16_384, 16_385, 1_300_001])
def test_a_loaded_array_is_held_once(device, size):
    x = np.arange(size, dtype=">i4")
    np.save("a", x)
    before = mx.get_active_memory()
    a = mx.load("a.npy")
    assert a.max().item() == size - 1
    assert x.nbytes <= mx.get_active_memory() - before < 1.2 * x.nbytes
    assert_same(a, x.astype(np.int32))


@each_format
def test_saving_leaves_no_copy_behind(device, kind):
    a = mx.arange(100_000) * 2
    mx.eval(a)
    before = mx.get_active_memory()
    SAVERS[kind](f"a.{kind}", a)
    assert mx.get_active_memory() == before
