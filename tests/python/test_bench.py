"""The benchmark runs, checks its results, and reports what it measured."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import report
from bench.rows import ROWS
from bench.trial import draw_trial
from bench.worker import Contender, Failure, wrong_share


@pytest.mark.parametrize("key", ROWS)
def test_wootz_gets_every_row_right(device, key):
    name = "cpu" if "cpu" in str(device) else "gpu"
    for size_class in ("small", "200000"):
        trial = draw_trial(ROWS[key], size_class, name, seed=1)
        Contender("wootz", name).check(trial, 0)
        trial.close()


def test_a_wrong_result_is_caught():
    trial = draw_trial(ROWS["add"], "1000", "cpu", seed=1)
    trial.expected[0] = trial.inputs[0]
    with pytest.raises(Failure, match="wrong in 100%"):
        Contender("numpy", "cpu").check(trial, 0)
    ones = np.ones(4, np.float32)
    assert wrong_share(np.array([1, np.nan, 1.5, 1.01], np.float32), ones, 0.1, 0) == 0.5
    assert wrong_share(ones.astype(np.float16), ones, 0.1, 0) == 1


def test_the_ratio_is_against_the_fastest_peer():
    def result(row, size, **seconds):
        size_class = "fixed" if ROWS[row].size else "large"
        return {"row": row, "class": size_class, "shape": [size], "seconds": seconds}

    results = [
        result("add", 10**6, wootz=1, numpy=9, torch=2),
        result("sort", 10**6, wootz=1, numpy=32, jax=99),
        result("chain", 64, wootz=8, numpy=1),
        result("where", 100, wootz=2e-6, numpy=1e-6),
    ]
    text = report.summary({"device": "cpu", "results": results})
    assert "| every row | 2.00x (3) | 3x |" in text
    assert "| without the two 100-op rows | 8.00x (2) |" in text
    assert text.endswith("behind: 100 ops on 64 elements, against eager peers (fixed, 0.12x).")


def test_a_race_writes_its_table_record_and_chart(tmp_path):
    command = [sys.executable, "-m", "bench", "--rows", "add", "top", "--sizes", "1e5"]
    command += ["--peers", "numpy", "--output", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    record = json.loads((tmp_path / "cpu.json").read_text())
    assert [list(result["seconds"]) for result in record["results"]] == [["wootz", "numpy"]] * 2
    assert record["copy"] > 0
    for name in ("cpu.md", "cpu.svg"):
        assert "add, contiguous" in (tmp_path / name).read_text()
