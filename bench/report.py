"""Turns a race's record into a Markdown page and a chart.

`python -m bench.report RECORD.json` draws them again from a saved record.
"""

import json
import math
import statistics
import sys
from pathlib import Path
from typing import Any

from bench.race import Result
from bench.rows import ROWS

Record = dict[str, Any]

TARGETS = {"cpu": {"all": 3, "sort": 4, "scatter": 3}, "gpu": {"all": 2, "sort": 3, "scatter": 3}}
SMALL_ALLOWANCE = {"cpu": 2e-6, "gpu": 15e-6}  # Seconds over the peer's, where ratios do not apply.
RATIOS_FROM = 100_000
PARITY = 0.95


def is_headline(record: Record) -> bool:
    return bool(record.get("group", "families") == "families")


def stem(record: Record) -> str:
    return str(record["device"]) + ("" if is_headline(record) else f"-{record['group']}")


def best_peer(result: Result) -> tuple[str, float] | None:
    peers = [item for item in result["seconds"].items() if item[0] != "wootz"]
    return min(peers, key=lambda item: item[1], default=None)


def ratio(result: Result) -> float | None:
    best = best_peer(result)
    return best[1] / result["seconds"]["wootz"] if best and "wootz" in result["seconds"] else None


def family(result: Result) -> str:
    return ROWS[result["row"]].family


def ratio_applies(result: Result) -> bool:
    return family(result) == "chain" or math.prod(result["shape"]) >= RATIOS_FROM


def misses(result: Result, device: str) -> bool:
    """Whether Wootz is behind the best peer by more than a row may be."""
    best, ours = best_peer(result), result["seconds"].get("wootz", math.inf)
    if best is None:
        return False
    if not ratio_applies(result):
        return bool(ours > best[1] + SMALL_ALLOWANCE[device])
    # Wootz's float scatter-add is repeatable on the GPU, and the peers' is not.
    floor = 0.5 if (device, result["row"]) == ("gpu", "scatter-spread") else PARITY
    return bool(best[1] / ours < floor)


def times(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}x"


def geometric_mean(results: list[Result]) -> str:
    ratios = [value for result in results if ratio_applies(result) and (value := ratio(result))]
    return f"{times(statistics.geometric_mean(ratios))} ({len(ratios)})" if ratios else ""


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.9 else f"{seconds * 1e3:.0f}"


def progress_line(result: Result) -> str:
    cells = [f"{name} {milliseconds(seconds)}" for name, seconds in result["seconds"].items()]
    cells += [f"{name} FAILED ({why})" for name, why in result["failures"].items()]
    shape = "x".join(map(str, result["shape"]))
    return f"{result['row']:18}{shape:18}{times(ratio(result)):>7}  ms: {', '.join(cells)}"


def table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def by_class(record: Record) -> dict[str, list[Result]]:
    classes: dict[str, list[Result]] = {}
    for result in record["results"]:
        classes.setdefault(result["class"], []).append(result)
    return classes


def summary(record: Record) -> str:
    """The geometric means beside their targets, and the trials in which Wootz is behind."""
    device, results = record["device"], record["results"]
    chains = [result for result in results if family(result) == "chain"]
    groups = {
        name: members + chains
        for name, members in by_class(record).items()
        if any(ratio_applies(result) and family(result) != "chain" for result in members)
    }
    if len(groups) != 1:
        groups["all trials"] = results
    lines = []
    headline = [
        ("every row", "all", ("map", "chain", "scatter", "sort")),
        ("without the two 100-op rows", None, ("map", "scatter", "sort")),
        ("element-wise rows", None, ("map",)),
        ("scatter rows", "scatter", ("scatter",)),
        ("sort rows", "sort", ("sort",)),
    ]
    every_row = [("every row", None, tuple(map(family, results)))]
    for title, target, families in headline if is_headline(record) else every_row:
        means = [
            geometric_mean([r for r in group if family(r) in families]) for group in groups.values()
        ]
        lines.append([title, *means, f"{TARGETS[device][target]}x" if target else ""])
    behind = [
        f"{ROWS[result['row']].title} ({result['class']}, {times(ratio(result)) or 'failed'})"
        for result in results
        if misses(result, device)
    ]
    return (
        table(["geometric mean (trials)", *groups, "target"], lines)
        + f"\n\nTrials under {PARITY}x, or under {RATIOS_FROM:,} elements and more than"
        + f" {SMALL_ALLOWANCE[device] * 1e6:.0f} µs behind: {'; '.join(behind) or 'none'}."
    )


def class_table(record: Record, results: list[Result]) -> str:
    lines = []
    for result in results:
        best, seconds = best_peer(result), result["seconds"]
        cells = []
        for name in record["libraries"]:
            absent = "failed" if name in result["failures"] else ""
            cell = milliseconds(seconds[name]) if name in seconds else absent
            cells.append(f"**{cell}**" if best and name == best[0] else cell)
        share = ""
        if (
            family(result) in ("map", "reduction")
            and ratio_applies(result)
            and "wootz" in seconds
            and record["copy"]
        ):
            share = f"{result['bytes'] / seconds['wootz'] / record['copy']:.0%}"
        drawn = f"{'x'.join(map(str, result['shape']))}, {result['detail']}"
        lines.append([ROWS[result["row"]].title, drawn, *cells, times(ratio(result)), share])
    return table(["row", "drawn", *record["libraries"], "ratio", "of copy bandwidth"], lines)


def page(record: Record) -> str:
    device, libraries = record["device"], record["libraries"]
    facts = [
        ["command", f"`{record['command']}`"],
        ["date", record["date"]],
        ["host", record["host"]],
        ["load average at the start", f"{record['load']:.1f}"],
        *([key.replace("_", " "), str(value)] for key, value in record["hardware"].items()),
        [
            "copy bandwidth",
            f"{record['copy'] / 1e9:.1f} GB/s" if record["copy"] else "not measured",
        ],
        ["versions", ", ".join(f"{name} {version}" for name, version in libraries.items())],
    ]
    parts = [
        f"# Benchmark: {device.upper()}" + ("" if is_headline(record) else f", {record['group']}"),
        "A ratio is the fastest peer's time over Wootz's. The benchmark writes this page;"
        " [testing.md](../testing.md#the-benchmark) gives its method.",
        table(["", ""], facts),
        summary(record),
        f"![The ratio of each row]({stem(record)}.svg)",
        "Times are in milliseconds, with the fastest peer in bold. Wootz has no `compile` yet, so"
        " it runs its plain code against the compiled peers.",
    ]
    for name, results in by_class(record).items():
        parts += [f"## Size: {name}", class_table(record, results)]
    failures = [
        [result["row"], result["class"], name, why.replace("|", "/")]
        for result in record["results"]
        for name, why in result["failures"].items()
    ]
    if failures:
        parts += ["## Left out", table(["row", "size", "library", "reason"], failures)]
    return "\n\n".join(parts) + "\n"


def save_chart(record: Record, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    keys = list(dict.fromkeys(result["row"] for result in record["results"]))
    keys.sort(key=list(ROWS).index)
    figure = Figure(figsize=(9, 1.4 + 0.28 * len(keys)), layout="constrained")
    axes = figure.add_subplot()
    for name, results in by_class(record).items():
        points = [
            (ratio(r), keys.index(r["row"])) for r in results if ratio_applies(r) and ratio(r)
        ]
        if points:
            axes.scatter(*zip(*points, strict=True), label=name, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(keys)), [ROWS[key].title for key in keys])
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.set_xlabel("the fastest peer's time over Wootz's")
    axes.set_title(record["hardware"].get("device_name", record["device"]))
    if axes.collections:
        axes.legend(title="size")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "wootz"}):
        figure.savefig(path, metadata={"Date": None})


def save(record: Record, folder: Path, chart: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / stem(record)
    path.with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n")
    path.with_suffix(".md").write_text(page(record), encoding="utf-8")
    if chart:
        save_chart(record, path.with_suffix(".svg"))


if __name__ == "__main__":
    saved = Path(sys.argv[1])
    save(json.loads(saved.read_text()), saved.parent, chart=True)
