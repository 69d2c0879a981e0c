"""Builds a word-level language model from a text file, and prints what it found.

The model predicts each word from the one before. It learns from the first nine tenths of the
text, and is scored on the rest.
"""

import argparse
import re
import unicodedata
from pathlib import Path

import wootz
import wootz.core as mx

DISCOUNT = 0.75  # Taken from each pair's count, and shared among the pairs that were not seen.
FEWEST_WORDS = 20


def read_words(path: Path, encoding: str) -> list[str]:
    text = unicodedata.normalize("NFKC", path.read_text(encoding)).lower()
    if "\0" in text:
        raise UnicodeError("it has NUL characters")
    return re.findall(r"\w+(?:'\w+)*", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def distinct(values: mx.array) -> tuple[mx.array, mx.array]:
    """The distinct values in order, and the place of each value among them."""
    order = mx.argsort(values)
    ordered = values[order]
    is_new = mx.concatenate([mx.array([True]), ordered[1:] != ordered[:-1]])
    places = mx.zeros(values.size, mx.int32)
    places[order] = mx.cumsum(is_new) - 1
    return ordered[is_new], places


def perplexity(probabilities: mx.array) -> float:
    return mx.exp(-mx.mean(mx.log(probabilities))).item()


def describe(words: list[str]) -> None:
    vocabulary = sorted(set(words))
    size = len(vocabulary)
    numbers = {word: number for number, word in enumerate(vocabulary)}
    tokens = mx.array([numbers[word] for word in words], mx.int64)

    # Each pair of neighbours is one number, so sorting finds the distinct pairs.
    pairs, places = distinct(tokens[:-1] * size + tokens[1:])
    first, second = mx.divmod(pairs, size)
    learned = places.size * 9 // 10
    counts = mx.zeros(pairs.size).at[places[:learned]].add(1)

    as_first = mx.zeros(size).at[first].add(counts)[first]
    followers = mx.zeros(size).at[first].add(counts > 0)[first]
    alone = mx.ones(size).at[second].add(counts)[second] / (learned + size)
    kept = mx.maximum(counts - DISCOUNT, 0)
    model = mx.where(as_first > 0, (kept + DISCOUNT * followers * alone) / as_first, alone)

    print(f"{len(words)} words, {size} distinct, in {pairs.size} distinct pairs.")
    print("The commonest pairs, with their counts and how often the second word follows the first:")
    commonest = mx.argsort(-counts)[:5].tolist()
    for pair in commonest:
        text = f"{vocabulary[first[pair].item()]} {vocabulary[second[pair].item()]}"
        print(f"  {text:24} {counts[pair].item():8.0f} {model[pair].item():6.1%}")
    unseen = places[learned:]
    print(
        f"Perplexity on the last tenth: {perplexity(model[unseen]):.1f},"
        f" against {perplexity(alone[unseen]):.1f} from word counts alone."
    )

    word = first[commonest[0]]
    sentence = [vocabulary[word.item()]]
    while len(sentence) < 16 and (choices := mx.where(first == word, counts, 0)).any():
        pair = mx.argmax(choices)
        counts[pair] = 0
        word = second[pair]
        sentence.append(vocabulary[word.item()])
    print("Its likeliest words, using no pair twice:", *sentence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", default="/usr/share/common-licenses/GPL-3")
    parser.add_argument("--encoding", default="utf-8", help="such as utf-16 or cp1252")
    arguments = parser.parse_args()
    try:
        words = read_words(arguments.text, arguments.encoding)
    except UnicodeError as error:
        parser.error(f"{arguments.text} is not {arguments.encoding} ({error}); name its --encoding")
    except (OSError, LookupError) as error:
        parser.error(str(error))
    if len(words) < FEWEST_WORDS:
        parser.error(f"{arguments.text} has {len(words)} words; the model needs {FEWEST_WORDS}")

    with wootz.profile() as run:
        describe(words)
    device = mx.default_device()
    print(f"Ran {len(run.stages)} stages on {device}: {mx.device_info(device)['device_name']}.")


if __name__ == "__main__":
    main()
