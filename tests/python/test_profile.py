"""`wootz.profile`."""

import json

import numpy as np
import pytest

import wootz
import wootz.core as mx


@pytest.fixture
def run(device):
    """A map over 1,000 floats, then a sort."""
    a = mx.array(np.arange(1000, dtype=np.float32))
    mx.eval(a - 1)
    with wootz.profile() as run:
        b = mx.exp(a * -0.5)
        mx.eval(b)
        mx.eval(mx.sort(b))
    mx.eval(a + 1)
    return run


def test_it_records_the_stages_of_its_block(device, run):
    fused, ordered = run.stages
    assert (fused.kind, fused.ops, fused.device) == ("map", ["multiply", "exp"], device)
    assert (fused.bytes_moved, ordered.kind, run.bytes_moved) == (8000, "sort", 16000)
    assert fused.start <= ordered.start and ordered.seconds > 0


def test_it_prints_a_table(run):
    lines = str(run).splitlines()
    assert sum("multiply" in line and "exp" in line for line in lines) == 1
    assert any("sort" in line for line in lines)


def test_it_saves_a_trace(run, tmp_path):
    run.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len([event for event in events if event["ph"] == "X"]) == 2
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        run.save(tmp_path / "folder")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder", "trace.json"]


def test_profiles_nest_and_end_with_an_exception(device):
    a = mx.array([1, 2])
    with pytest.raises(KeyError), wootz.profile() as outer:
        mx.eval(a + 1)
        with wootz.profile() as inner:
            mx.eval(a * 2)
        raise KeyError
    mx.eval(a - 1)
    assert [stage.ops for stage in outer.stages] == [["add"], ["multiply"]]
    assert [stage.ops for stage in inner.stages] == [["multiply"]]


def test_there_is_nothing_to_read_before_the_block():
    with pytest.raises(RuntimeError, match="with"):
        print(wootz.profile())
