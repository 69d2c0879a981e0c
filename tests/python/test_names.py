"""Each of MLX's public names in names.txt exists, and a call of it runs."""

import operator
import re
from pathlib import Path

import calls
import pytest
from domains import generator

import wootz.core as mx

NAMES = Path(__file__).with_name("names.txt").read_text().split()


def uses(call, name):
    method = name.removeprefix("array.")
    return re.search(rf"(?<!mx)\.{method}\b" if method != name else rf"mx\.{name}\b", call)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_can_be_called(device, name, tmp_path):
    operator.attrgetter(name)(mx)
    call = next(c for c in calls.FACTS + calls.EXACT + calls.STEPS + calls.SMOOTH if uses(c, name))
    on_bits = "bitwise" in name or "_shift" in name
    a, b, c = mx.array(
        generator(name).integers(1, 9, (3, 4, 4)), mx.int32 if on_bits else mx.float32
    )
    scope = {"a": a, "b": b, "c": c, "k": -1, "ks": [0], "n": 2, "flag": True, "dt": mx.float16}
    scope |= {"key": mx.random.key(0), "folder": tmp_path, **calls.helpers(mx)}
    mx.eval(a)
    result = eval(call, scope)
    if call in calls.FACTS:
        assert result, call
        return
    for part in result if isinstance(result, (list, tuple)) else [result]:
        assert part.size > 0 and mx.isfinite(part).all(), call


def test_the_reference_has_every_function():
    text = (Path(__file__).parents[2] / "docs/api.md").read_text()
    for owner in mx, mx.array, mx.fft, mx.linalg, mx.random:
        for name, value in vars(owner).items():
            if not name.startswith("_") and hasattr(value, "__nb_signature__"):
                assert re.search(rf"`{name}[(`]", text), f"Run `make docs`, for {name}."
