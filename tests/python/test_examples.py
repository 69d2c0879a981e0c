"""The examples print what a plain Python model of the same text gives."""

import math
import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

import wootz
import wootz.core as mx

ROOT = Path(__file__).parents[2]
PROGRAMS = {
    "python": [sys.executable, ROOT / "examples/language_model.py"],
    "c++": [Path(wootz.__file__).parents[2] / "examples/language_model"],  # In the build folder.
}


def run(program, *arguments):
    if not Path(PROGRAMS[program][-1]).exists():
        pytest.skip("the C++ example is built with WOOTZ_TESTS")
    return subprocess.run([*PROGRAMS[program], *arguments], capture_output=True, text=True)


def findings(program, *arguments):
    child = run(program, *arguments)
    assert child.returncode == 0, child.stderr
    return child.stdout


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_model_of_a_real_text(program):
    words = re.findall(r"\w+(?:'\w+)*", (ROOT / "LICENSE").read_text().lower())
    pairs = list(pairwise(words))
    learned = len(pairs) * 9 // 10
    counts = Counter(pairs[:learned])
    as_first, as_second = map(Counter, zip(*pairs[:learned], strict=True))
    followers = Counter(first for first, _ in counts)

    def probability(first, second):
        alone = (as_second[second] + 1) / (learned + len(set(words)))
        kept = max(counts[first, second] - 0.75, 0)
        return (
            (kept + 0.75 * followers[first] * alone) / as_first[first] if as_first[first] else alone
        )

    output = findings(program, ROOT / "LICENSE")
    assert f"{len(words)} words, {len(set(words))} distinct, in {len(set(pairs))} " in output
    for pair in sorted(counts, key=lambda pair: (-counts[pair], pair))[:5]:
        assert re.search(rf"{' '.join(pair)} +{counts[pair]} +{probability(*pair):.1%}", output)
    surprise = -sum(math.log(probability(*pair)) for pair in pairs[learned:])
    printed = float(re.search(r"last tenth: ([\d.]+)", output)[1])
    assert printed == pytest.approx(math.exp(surprise / (len(pairs) - learned)), abs=0.06)
    assert str(mx.default_device()) in output.splitlines()[-1]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(
    "content", [None, b"", b"three short words", "word ".encode("utf-16") * 30]
)
def test_an_unusable_file_is_named(program, content, tmp_path):
    path = tmp_path / "story.txt"
    if content is not None:
        path.write_bytes(content)
    child = run(program, path)
    assert child.returncode in (1, 2)
    assert "story.txt" in child.stderr
    assert "Traceback" not in child.stderr


def test_the_way_a_text_was_saved_does_not_matter(tmp_path):
    text = "The café isn't open.\nThe café is closed, isn't it?\n" * 4
    plain, windows = tmp_path / "plain.txt", tmp_path / "windows.txt"
    plain.write_text(text, "utf-8")
    typed = text.replace("'", "\u2019").replace("é", "e\u0301")
    windows.write_text(typed, "utf-16", newline="\r\n")
    expected = findings("python", plain)
    assert expected.startswith("40 words, 7 distinct")
    assert findings("python", windows, "--encoding", "utf-16") == expected
