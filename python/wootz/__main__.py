"""Runs a program written for MLX on Wootz, or describes this machine's devices."""

import os
import runpy
import sys
from importlib.util import find_spec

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


def run_script(path: str, arguments: list[str]) -> None:
    if not os.path.exists(path):
        print(f"wootz: cannot open {path!r}: no such file", file=sys.stderr)
        sys.exit(2)
    sys.argv = [path, *arguments]
    # `python -m` put the working directory first, where `python SCRIPT` puts the script's.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    wootz.alias_mlx()
    runpy.run_path(os.path.abspath(path), run_name="__main__")


def run_module(name: str, arguments: list[str]) -> None:
    sys.argv = [name, *arguments]
    wootz.alias_mlx()
    if find_spec(name.partition(".")[0]) is None:
        sys.exit(f"wootz: no module named {name!r}")
    runpy.run_module(name, run_name="__main__", alter_sys=True)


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
