"""Replays the programs of oracle.py, whose file WOOTZ_ORACLE names, and compares with MLX."""

import json
import os
from pathlib import Path

import calls
import numpy as np
import pytest
from oracle import describe

import wootz.core as mx

BATCHES = 10


@pytest.fixture(scope="module")
def programs():
    if "WOOTZ_ORACLE" not in os.environ:
        pytest.skip("WOOTZ_ORACLE is not set; `make test-python` sets it")
    return json.loads(Path(os.environ["WOOTZ_ORACLE"]).read_text())


def differences(steps):
    """The whole program is recorded before any of it is read, so that it fuses."""
    scope = calls.helpers(mx)
    for number, step in enumerate(steps):
        try:
            scope[f"v{number}"] = eval(step["source"], scope)
        except Exception as error:
            return [f"{step['source']}: {error!r}"]
    mx.eval(scope[f"v{len(steps) - 1}"])
    for number, step in enumerate(steps):
        results = describe(mx, scope[f"v{number}"])
        kinds, wanted = ([each[:2] for each in side] for side in (results, step["results"]))
        if kinds != wanted:
            return [f"{step['source']}: {kinds}, not {wanted}"]
        for (*kind, ours), (*_, theirs) in zip(results, step["results"], strict=True):
            if not np.allclose(ours, theirs, 0, step["error"]):
                gap = np.abs(np.subtract(ours, theirs)).max()
                return [f"{step['source']}: {kind} is off by {gap:g}"]
    return []


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs_agree_with_mlx(device, programs, batch):
    found = [
        f"program {seed}: {difference}"
        for seed in range(batch, len(programs), BATCHES)
        for difference in differences(programs[seed])
    ]
    assert not found, "\n".join(found)
