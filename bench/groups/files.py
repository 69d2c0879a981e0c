"""Loading and saving, with the files in the page cache.

JAX has no formats of its own and sits out. The others use the `safetensors` and `gguf` packages
where they need them. Arrays start or end on the device.
"""

import functools
import importlib
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import problems
from bench.problems import Problem
from bench.row import Array, Module, Row, Way, ways

TENSORS = 6
MOST = 7_000_000  # Elements of an array. Some peers take seconds over that many.
FOLDERS: list[tempfile.TemporaryDirectory[str]] = []  # One for each trial, removed at exit.


@functools.cache
def safetensors(library: str) -> Module:
    return importlib.import_module(f"safetensors.{library}")


def new_path(extension: str) -> str:
    folder = tempfile.TemporaryDirectory(prefix="wootz-bench-")
    FOLDERS.append(folder)
    return os.path.join(folder.name, f"arrays.{extension}")


@functools.cache
def own(path: str) -> str:
    """The libraries are checked at the same time, so each process saves to a file of its own."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f"{os.getpid()}-{name}")


def named(arrays: Any) -> dict[str, Array]:
    return {f"layers.{i}.weight": a for i, a in enumerate(arrays)}


def in_order(loaded: Any) -> tuple[Array, ...]:
    return tuple(loaded[name] for name in sorted(loaded))


def drawn(extension: str, tensors: int, write: Callable[..., Any] | None = None) -> Any:
    """Draws the arrays, and the path of a file that holds them if there is a way to `write` it."""

    def draw(rng: np.random.Generator, size: int) -> Problem:
        shapes = [problems.any_shape(rng, min(size, MOST)) for _ in range(tensors)]
        problem = problems.of_floats(rng, *shapes, spreads=["normal", "many ties"])
        for x in problem.inputs:  # Each library orders the arrays in its own way.
            x.flat[-1] = problem.inputs[0].flat[-1]
        problem.options["path"] = new_path(extension)
        if write:
            write(problem.options["path"], problem.inputs)
        return problem

    return draw


def last_value(xp: Module, path: str) -> Array:
    """What a file ends with, which shows at little cost that it was saved."""
    descriptor = os.open(own(path), os.O_RDONLY)
    end = os.pread(descriptor, 4, os.fstat(descriptor).st_size - 4)
    os.close(descriptor)
    return xp.asarray(np.frombuffer(bytearray(end), np.float32))


def save(xp: Module, a: Array, path: str) -> Array:
    xp.save(own(path), a)
    return last_value(xp, path)


def save_safetensors(xp: Module, *arrays: Array, path: str) -> Array:
    xp.save_safetensors(own(path), named(arrays))
    return last_value(xp, path)


def save_file(xp: Module, *arrays: Array, path: str) -> Array:
    safetensors(xp.__name__).save_file(named(arrays), own(path))
    return last_value(xp, path)


def cupy_save_file(xp: Module, *arrays: Array, path: str) -> Array:
    safetensors("numpy").save_file(named(a.get() for a in arrays), own(path))
    return last_value(xp, path)


def load_all(xp: Module, *_: Array, path: str) -> tuple[Array, ...]:
    return in_order(xp.load(path))


def numpy_load_file(_: Module, *_arrays: Array, path: str) -> tuple[Array, ...]:
    return in_order(safetensors("numpy").load_file(path))


def torch_load_file(_: Module, *arrays: Array, path: str) -> tuple[Array, ...]:
    """`load_file` only maps the file, so each tensor is copied in order to be read."""
    mapped = in_order(safetensors("torch").load_file(path))
    return tuple(x.to(arrays[0].device, copy=True) for x in mapped)


def uploaded(program: Callable[..., Any]) -> Callable[..., Any]:
    """CuPy's form of a program that loads with NumPy."""

    def upload(xp: Module, *arrays: Array, path: str) -> Any:
        loaded = program(np, *arrays, path=path)
        return tuple(map(xp.asarray, loaded)) if isinstance(loaded, tuple) else xp.asarray(loaded)

    return upload


def round_trip(name: str) -> Callable[..., Any]:
    def program(xp: Module, a: Array, path: str) -> Array:
        getattr(xp, name)(own(path), a=a)
        return xp.load(own(path))["a"]

    return program


def quantized(name: str) -> Any:
    """Draws random blocks of a GGUF type, whose small bytes make finite scales, and their file."""

    def draw(rng: np.random.Generator, size: int) -> Problem:
        gguf = importlib.import_module("gguf")
        kind = gguf.GGMLQuantizationType[name]
        width = gguf.GGML_QUANT_SIZES[kind][1] * int(rng.integers(1, 9))
        blocks = rng.integers(32, 48, (1 + min(size, MOST) // width, width), np.uint8)
        writer = gguf.GGUFWriter(path := new_path("gguf"), "llama")
        writer.add_tensor("x.weight", blocks, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return Problem([blocks], "bytes of blocks", {"path": path})

    return draw


def numpy_q4_0(_: Module, _blocks: Array, path: str) -> tuple[Array, ...]:
    (tensor,) = importlib.import_module("gguf").GGUFReader(path).tensors
    blocks = np.asarray(tensor.data).reshape(len(tensor.data), -1, 18)
    scales = blocks[..., :2].copy().view(np.float16)[..., 0]
    nibbles = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], -1)
    words = (nibbles[..., ::2] | nibbles[..., 1::2] << 4).reshape(len(blocks), -1).view(np.uint32)
    return -8 * scales, scales, words


def numpy_dequantize(_: Module, _blocks: Array, path: str) -> Array:
    gguf = importlib.import_module("gguf")
    (tensor,) = gguf.GGUFReader(path).tensors
    return gguf.dequantize(np.asarray(tensor.data), tensor.tensor_type).astype(np.float16)


def the_inputs(_: Module, *arrays: Array, path: str) -> tuple[Array, ...]:
    return arrays


def their_last_value(_: Module, *arrays: Array, path: str) -> Array:
    return arrays[-1].ravel()[-1:]


def file_row(key: str, title: str, draw: Any, program: Any, reference: Any, **peers: Any) -> Row:
    others: dict[str, list[Way]] = {"torch": [], "torch.compile": [], "jax": []}
    if key.startswith("load"):
        others["cupy"] = ways(uploaded(peers["numpy"][0].program if "numpy" in peers else program))
    return Row(key, title, "files", draw, program, others | peers, reference)


ROWS = [
    file_row(
        "load-npy",
        "load, npy",
        drawn("npy", 1, lambda path, arrays: np.save(path, *arrays)),
        lambda xp, _, path: xp.load(path),
        the_inputs,
    ),
    file_row("save-npy", "save, npy", drawn("npy", 1), save, their_last_value),
    file_row(
        "load-safetensors",
        f"load, {TENSORS} safetensors",
        drawn(
            "safetensors",
            TENSORS,
            lambda path, arrays: safetensors("numpy").save_file(named(arrays), path),
        ),
        load_all,
        the_inputs,
        numpy=ways(numpy_load_file),
        torch=ways(torch_load_file),
    ),
    file_row(
        "save-safetensors",
        f"save, {TENSORS} safetensors",
        drawn("safetensors", TENSORS),
        save_safetensors,
        their_last_value,
        numpy=ways(save_file),
        torch=ways(save_file),
        cupy=ways(cupy_save_file),
    ),
    file_row(
        "load-npz",
        "load, npz",
        drawn("npz", 1, lambda path, arrays: np.savez(path, *arrays)),
        load_all,
        the_inputs,
    ),
    file_row(
        "load-q4", "load, GGUF Q4_0", quantized("Q4_0"), load_all, None, numpy=ways(numpy_q4_0)
    ),
    file_row(
        "load-q6",
        "load, GGUF Q6_K to float16",
        quantized("Q6_K"),
        load_all,
        None,
        numpy=ways(numpy_dequantize),
    ),
    file_row("savez", "savez, then load", drawn("npz", 1), round_trip("savez"), the_inputs),
    file_row(
        "savez-compressed",
        "savez_compressed, then load",
        drawn("npz", 1),
        round_trip("savez_compressed"),
        the_inputs,
    ),
]
