"""Runs a program written for MLX on Wootz, or describes this machine's devices."""

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from importlib.util import find_spec
from types import ModuleType

import wootz

USAGE = """\
usage: python -m wootz SCRIPT [ARGS...]     run a script, with `import mlx` giving Wootz
       python -m wootz -m MODULE [ARGS...]  run a module in the same way
       python -m wootz --info               show devices, instruction set, threads and libraries"""


def print_info() -> None:
    import wootz.core as mx

    print(f"Wootz {mx.__version__} on Python {sys.version.split()[0]}")
    print(f"default device: {mx.default_device()}")
    for kind in (mx.cpu, mx.gpu):
        for index in range(mx.device_count(kind)):
            device = mx.Device(kind, index)
            print(device)
            for key, value in mx.device_info(device).items():
                shown = f"{int(value) / 2**30:.1f} GiB" if key == "memory_size" else value
                print(f"  {key.replace('_', ' ')}: {shown}")
    if mx.device_count(mx.gpu) == 0:
        try:
            mx.default_stream(mx.gpu)
        except ValueError as reason:
            print(f"no GPU: {str(reason).partition('] ')[2]}")


def new_main(**attributes: object) -> ModuleType:
    """Replaces `__main__` for good, since the program's threads and exit handlers need it too."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(attributes, __builtins__=builtins)
    return module


def run_as_main(name: str, alter_argv: bool) -> None:
    new_main()
    # What `python -m` calls. The public functions of runpy put the old `__main__` back.
    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def run_script(path: str, arguments: list[str]) -> None:
    if not os.path.exists(path):
        print(f"wootz: cannot open {path!r}: no such file", file=sys.stderr)
        sys.exit(2)
    sys.argv = [path, *arguments]
    path = os.path.abspath(path)
    wootz.alias_mlx()
    # `python -m` put the working directory first, where `python SCRIPT` puts the script's.
    safe_path = sys.flags.isolated or getattr(sys.flags, "safe_path", False)
    if pkgutil.get_importer(path) is not None:  # A folder or a zip file, with a __main__.py.
        sys.path[: 0 if safe_path else 1] = [path]
        run_as_main("__main__", alter_argv=False)
        return
    if not safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    compiled = path.endswith(".pyc")
    loader = (SourcelessFileLoader if compiled else SourceFileLoader)("__main__", path)
    # For a source file, `get_code` would write a cache.
    code = loader.get_code("__main__") if compiled else compile(loader.get_data(path), path, "exec")
    assert code is not None
    exec(code, vars(new_main(__file__=path, __cached__=None, __loader__=loader)))


def run_module(name: str, arguments: list[str]) -> None:
    sys.argv = [name, *arguments]
    wootz.alias_mlx()
    if find_spec(name.partition(".")[0]) is None:
        sys.exit(f"wootz: no module named {name!r}")
    run_as_main(name, alter_argv=True)


def main() -> None:
    match sys.argv[1:]:
        case ["--info"]:
            print_info()
        case ["-h" | "--help"]:
            print(USAGE)
        case ["-m", name, *arguments]:
            run_module(name, arguments)
        case [path, *arguments] if not path.startswith("-"):
            run_script(path, arguments)
        case _:
            print(USAGE, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
