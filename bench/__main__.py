"""Races Wootz against its peers at seeded random sizes, and writes a table and a chart."""

import argparse
import datetime
import importlib.util
import os
import platform
import sys
from pathlib import Path

from bench import report
from bench.libraries import LIBRARIES
from bench.race import CORES, Race
from bench.row import COPY
from bench.rows import GROUPS, ROWS
from bench.trial import SIZES


def size_class(text: str) -> str:
    if text not in SIZES["cpu"] and not 10 <= float(text) < 2**31:
        raise ValueError(text)
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("--device", choices=SIZES, default="cpu")
    add("--seed", type=int, default=0)
    add("--groups", nargs="+", choices=GROUPS, default=list(GROUPS), help="each has its own page")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    add(
        "--sizes",
        nargs="+",
        type=size_class,
        default=["small", "medium", "large"],
        help="small, medium, large, huge, or a number of elements from 10",
    )
    add("--peers", nargs="*", choices=list(LIBRARIES)[1:], help="by default, all those installed")
    add(
        "--patience",
        type=float,
        default=600,
        metavar="SECONDS",
        help="how long one step may take before its process is left out",
    )
    add("--output", type=Path, default=Path("docs/benchmarks"), metavar="FOLDER")
    return parser.parse_args()


def installed_peers(device: str) -> list[str]:
    peers = []
    for name, library in list(LIBRARIES.items())[1:]:
        if device not in library.devices:
            continue
        if importlib.util.find_spec(library.package.partition(".")[0]):
            peers.append(name)
        else:
            print(f"{name} is not installed, and is left out.")
    return peers


def command_line(arguments: argparse.Namespace, group: str) -> str:
    words = ["python -m bench --device", arguments.device, "--seed", str(arguments.seed)]
    words += ["--groups", group, "--sizes", *arguments.sizes]
    if arguments.rows != list(ROWS):
        words += ["--rows", *arguments.rows]
    if arguments.peers is not None:
        words += ["--peers", *arguments.peers]
    return " ".join(words)


def run_group(arguments: argparse.Namespace, group: str) -> bool:
    """Whether Wootz failed in any trial."""
    device, rows = arguments.device, [row for row in GROUPS[group] if row.key in arguments.rows]
    if not rows:
        return False
    names = ["wootz", *(installed_peers(device) if arguments.peers is None else arguments.peers)]
    plan = [(row, size) for size in arguments.sizes for row in rows if not row.size]
    plan = [(row, "fixed") for row in [COPY, *rows] if row.size] + plan
    record: report.Record = {
        "device": device,
        "group": group,
        "command": command_line(arguments, group),
        "date": datetime.date.today().isoformat(),
        "host": f"{CORES} {platform.machine()} cores, Python {platform.python_version()}",
        "load": os.getloadavg()[0],
        "copy": None,
        "results": [],
    }
    race = Race(names, device, arguments.seed, arguments.patience)
    try:
        for result in race.run(plan):
            race.log(report.progress_line(result))
            if result["row"] == COPY.key:
                best = report.best_peer(result)
                record["copy"] = best and 2 * 4 * result["shape"][0] / best[1]
                facts = {name: race.describe(name) for name in names}
                record["libraries"] = {name: facts[name].pop("version") for name in names}
                record["hardware"] = facts["wootz"]
            else:
                record["results"].append(result)
                report.save(record, arguments.output, chart=False)
    finally:
        race.close()
    print(f"\n{report.summary(record)}\n", flush=True)
    report.save(record, arguments.output, chart=True)
    print(f"Wrote {report.stem(record)}.md, .json and .svg in {arguments.output}.")
    return any("wootz" in result["failures"] for result in record["results"])


def main() -> int:
    arguments = parse_arguments()
    failed = [run_group(arguments, group) for group in arguments.groups]
    return int(any(failed))


if __name__ == "__main__":
    sys.exit(main())
