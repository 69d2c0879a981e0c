"""Draws seeded random programs, runs them in MLX, and stores them with their results.

`python oracle.py FILE` needs MLX and NumPy, and not Wootz.
"""

import json
import random
import re
import sys
from pathlib import Path

import calls
import numpy as np

PROGRAMS = 300
STEPS = 30
DTYPES = [
    "bool_",
    "uint8",
    "int8",
    "int16",
    "uint32",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float64",
    "complex64",
]
DTYPES += ["float32"] * 8
LARGEST = 100  # Arrays with larger values, or with more elements, feed no later step.
MOST_ELEMENTS = 400


def describe(mx, result):
    """Each array of a result as its dtype, shape, and real and imaginary parts."""
    described = []
    for a in result if isinstance(result, (list, tuple)) else [result]:
        values = np.array(a.astype(mx.float32) if a.dtype == mx.bfloat16 else a)
        parts = values.astype(np.complex128).ravel().view(np.float64).tolist()
        described.append([str(a.dtype).rpartition(".")[2], list(a.shape), parts])
    return described


class Program:
    """Each step assigns its source to `v0`, `v1` and so on, and holds what MLX made of it."""

    def __init__(self, mx, seed):
        self.mx, self.random = mx, random.Random(seed)
        self.scope = calls.helpers(mx)
        self.steps = []
        self.calls = set()  # Those that MLX took.
        self.arrays = {}  # By source: the error that each may have, where 0 is none.
        shape = [self.random.randint(1, 5) for _ in range(self.random.randint(1, 4))]
        for skip in 0, 0, 1:
            dtype = self.random.choice(DTYPES)
            values = np.random.default_rng([seed, len(self.steps)]).integers(-12, 13, shape[skip:])
            values = abs(values) if dtype[0] == "u" else values / 4 if "t" in dtype[3:] else values
            values = values + 1j * values.round() if dtype == "complex64" else values
            self.run(f"mx.array({values.tolist()}).astype(mx.{dtype})", [], False)

    def grow(self):
        kind = self.random.choices([calls.EXACT, calls.STEPS, calls.SMOOTH], [3, 2, 5])[0]
        usable = [name for name, error in self.arrays.items() if kind != calls.STEPS or not error]
        a, b, c = (self.random.choice(usable[-8:]) for _ in range(3))
        rank = max(1, eval(a, self.scope).ndim)
        values = {
            "a": a,
            "b": b,
            "c": c,
            "k": self.random.randrange(-rank, rank),
            "ks": self.random.sample(range(rank), self.random.randint(1, rank)),
            "n": self.random.randint(1, 3),
            "flag": self.random.random() < 0.5,
            "dt": f"mx.{self.random.choice(DTYPES)}",
            "key": f"mx.random.key({self.random.randrange(99)})",
        }
        call, names = self.random.choice(kind), rf"(?<![.\w'])({'|'.join(values)})\b(?![='])"
        inputs = [values[name] for name in re.findall(names, call) if name in "abc"]
        count = len(self.steps)
        source = re.sub(names, lambda name: f"({values[name[0]]})", call)
        self.run(source, inputs, kind is calls.SMOOTH)
        if len(self.steps) > count:
            self.calls.add(call)

    def run(self, source, inputs, rounds):
        mx, name = self.mx, f"v{len(self.steps)}"
        try:
            result = self.scope[name] = eval(source, self.scope)
            described = describe(mx, result)
        except (ValueError, IndexError, TypeError, RuntimeError, ZeroDivisionError):
            return
        values = np.abs(np.concatenate([[1], *(parts for _, _, parts in described)]))
        if not np.isfinite(values).all():
            return
        dtypes = {dtype for dtype, _, _ in described}
        dtypes |= {str(eval(x, self.scope).dtype).rpartition(".")[2] for x in inputs}
        rounding = 2e-2 if "bfloat16" in dtypes else 3e-3 if "float16" in dtypes else 1e-5
        inherited = sum(self.arrays[x] for x in inputs)
        error = (4 * inherited + rounding) * values.max() if rounds or inherited else 0
        self.steps.append({"source": source, "results": described, "error": error})
        if values.max() > LARGEST or error > 0.05:
            return
        several = isinstance(result, (list, tuple))
        for i, a in enumerate(result if several else [result]):
            if 0 < a.size <= MOST_ELEMENTS and a.ndim <= 5:
                self.arrays[f"{name}[{i}]" if several else name] = error


def main():
    import mlx.core as mx

    programs, unused = [], {*calls.EXACT, *calls.STEPS, *calls.SMOOTH}
    for seed in range(PROGRAMS):
        program = Program(mx, seed)
        while len(program.steps) < STEPS:
            program.grow()
        programs.append(program.steps)
        unused -= program.calls
    assert not unused, f"No program compares these: {unused}"
    Path(sys.argv[1]).write_text(json.dumps(programs))


if __name__ == "__main__":
    main()
