"""How to move data to and from each library, compile in it, and wait for it."""

import importlib
import os
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

Function = Callable[..., Any]


class Library:
    """NumPy, and the defaults of the others."""

    package = "numpy"
    devices: tuple[str, ...] = ("cpu",)
    cores_per_process = 0  # If it compiles slowly, its rows are shared out among processes.

    def __init__(self, device: str) -> None:
        self.device = device
        self.xp: Any = importlib.import_module(self.package)

    def describe(self) -> dict[str, Any]:
        return {"version": self.xp.__version__}

    def upload(self, inputs: list[np.ndarray]) -> list[Any]:
        return [np.array(x) for x in inputs]

    def download(self, result: Any) -> np.ndarray:
        return np.asarray(result)

    def compile(self, function: Function, fused: bool) -> Function:
        return function

    def wait(self, result: Any) -> None:
        pass

    def free_cache(self) -> None:
        pass


class Mlx(Library):
    package = "mlx.core"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.xp.set_default_device(getattr(self.xp, device))

    def upload(self, inputs: list[np.ndarray]) -> list[Any]:
        mx = self.xp
        arrays = [
            mx.array(x.view(np.uint16)).view(mx.bfloat16)
            if x.dtype == ml_dtypes.bfloat16
            else mx.array(x, mx.float64 if x.dtype == np.float64 else None)
            for x in inputs
        ]
        mx.eval(arrays)
        return arrays

    def download(self, result: Any) -> np.ndarray:
        if result.dtype == self.xp.bfloat16:
            return np.asarray(result.view(self.xp.uint16)).view(ml_dtypes.bfloat16)
        return np.asarray(result)

    def compile(self, function: Function, fused: bool) -> Function:
        return self.xp.compile(function) if fused else function

    def wait(self, result: Any) -> None:
        self.xp.eval(result)


class Wootz(Mlx):
    package = "wootz.core"
    devices = ("cpu", "gpu")

    def describe(self) -> dict[str, Any]:
        return super().describe() | self.xp.device_info(self.xp.default_device())


class Torch(Library):
    package = "torch"
    devices = ("cpu", "gpu")
    cores_per_process = 5

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.xp.backends.cudnn.allow_tf32 = False  # Every library computes float32 in full.
        self.xp.backends.cudnn.benchmark = True

    def upload(self, inputs: list[np.ndarray]) -> list[Any]:
        torch = self.xp
        tensors = [
            torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
            if x.dtype == ml_dtypes.bfloat16
            else torch.from_numpy(x)
            for x in inputs
        ]
        return [x.to("cuda" if self.device == "gpu" else "cpu", copy=True) for x in tensors]

    def download(self, result: Any) -> np.ndarray:
        if result.dtype == self.xp.bfloat16:
            return self.download(result.view(self.xp.int16)).view(ml_dtypes.bfloat16)
        return np.asarray(result.cpu().numpy())

    def wait(self, result: Any) -> None:
        if self.device == "gpu":
            self.xp.cuda.current_stream().synchronize()

    def free_cache(self) -> None:
        if self.device == "gpu":
            self.xp.cuda.empty_cache()


class TorchCompile(Torch):
    cores_per_process = 3

    def __init__(self, device: str) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # No pool of compilers that lingers.
        super().__init__(device)
        # Every row and size is a specialisation of one Python function.
        config: Any = importlib.import_module("torch._dynamo.config")
        config.recompile_limit = config.accumulated_recompile_limit = 4096

    def compile(self, function: Function, fused: bool) -> Function:
        return self.xp.compile(function, dynamic=False, fullgraph=True)


class Jax(Library):
    package = "jax.numpy"
    devices = ("cpu", "gpu")
    cores_per_process = 4

    def __init__(self, device: str) -> None:
        os.environ["JAX_PLATFORMS"] = "cuda" if device == "gpu" else "cpu"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        super().__init__(device)
        self.jax = importlib.import_module("jax")
        if device == "gpu":
            self.jax.config.update("jax_default_matmul_precision", "highest")

    def describe(self) -> dict[str, Any]:
        return {"version": self.jax.__version__}

    def upload(self, inputs: list[np.ndarray]) -> list[Any]:
        # Only where needed: with 64-bit types on, indices are wider and JAX is slower.
        self.jax.config.update("jax_enable_x64", any(x.itemsize == 8 for x in inputs))
        return list(self.jax.block_until_ready([self.xp.array(x) for x in inputs]))

    def compile(self, function: Function, fused: bool) -> Function:
        return self.jax.jit(function)

    def wait(self, result: Any) -> None:
        (result[0] if isinstance(result, tuple) else result).block_until_ready()


class Cupy(Library):
    package = "cupy"
    devices = ("gpu",)
    cores_per_process = 8

    def upload(self, inputs: list[np.ndarray]) -> list[Any]:
        return [self.xp.asarray(x) for x in inputs]

    def download(self, result: Any) -> np.ndarray:
        return np.asarray(result.get())

    def compile(self, function: Function, fused: bool) -> Function:
        return self.xp.fuse(kernel_name="fused")(function) if fused else function

    def wait(self, result: Any) -> None:
        self.xp.cuda.Stream.null.synchronize()

    def free_cache(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()


LIBRARIES: dict[str, type[Library]] = {
    "wootz": Wootz,
    "numpy": Library,
    "torch": Torch,
    "torch.compile": TorchCompile,
    "jax": Jax,
    "mlx": Mlx,
    "cupy": Cupy,
}
