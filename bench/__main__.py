"""Races Wootz against its peers at seeded random sizes, and writes a table and a chart."""

import argparse
import contextlib
import datetime
import importlib.util
import itertools
import platform
import sys
from pathlib import Path

from bench import report
from bench.libraries import LIBRARIES
from bench.race import CORES, Race, Result
from bench.row import COPY, Row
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


def plan_of(arguments: argparse.Namespace, group: str) -> list[tuple[Row, str]]:
    rows = [row for row in GROUPS[group] if row.key in arguments.rows]
    sized = [(row, size) for size in arguments.sizes for row in rows if not row.size]
    return [(row, "fixed") for row in rows if row.size] + sized


def setting(race: Race, copy: Result) -> report.Record:
    """What the pages of all groups share."""
    best = report.best_peer(copy)
    facts = {name: race.describe(name) for name in race.teams}
    return {
        "device": race.device,
        "date": datetime.date.today().isoformat(),
        "host": f"{CORES} {platform.machine()} cores, Python {platform.python_version()}",
        "load": race.load,
        "copy": best and 2 * 4 * copy["shape"][0] / best[1],
        "libraries": {name: facts[name].pop("version") for name in facts},
        "hardware": facts["wootz"],
    }


def main() -> int:
    arguments = parse_arguments()
    plans = {group: plan for group in arguments.groups if (plan := plan_of(arguments, group))}
    peers = installed_peers(arguments.device) if arguments.peers is None else arguments.peers
    race = Race(["wootz", *peers], arguments.device, arguments.seed, arguments.patience)
    failed = False
    with contextlib.closing(race):
        results = race.run([(COPY, "fixed"), *itertools.chain(*plans.values())])
        shared = setting(race, next(results))
        for group, plan in plans.items():
            command = command_line(arguments, group)
            record = shared | {"group": group, "command": command, "results": []}
            for result in itertools.islice(results, len(plan)):
                race.log(report.progress_line(result))
                failed |= "wootz" in result["failures"]
                record["results"].append(result)
                report.save(record, arguments.output, chart=False)
            print(f"\n{report.summary(record)}\n", flush=True)
            report.save(record, arguments.output, chart=True)
            print(f"Wrote {report.stem(record)}.md, .json and .svg in {arguments.output}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
