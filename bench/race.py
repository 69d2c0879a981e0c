"""Runs trials in two phases: all libraries compile and check at once, then each is timed alone."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from bench.libraries import LIBRARIES
from bench.row import Row
from bench.trial import Trial, draw_trial, size_range
from bench.worker import Failure, Worker

ROUNDS = 3
CORES = len(os.sched_getaffinity(0))
BYTES_PER_ELEMENT = 16  # Of a trial's inputs and expected results, on average.

Result = dict[str, Any]


@dataclass
class Entry:
    """One library in one trial."""

    worker: Worker
    samples: dict[int, list[float]] = field(default_factory=dict)  # By way, for those that work.
    failures: dict[int, str] = field(default_factory=dict)

    def attempt(self, ways: list[int], method: str, *arguments: Any) -> Any:
        try:
            return self.worker.ask(method, *arguments)
        except Failure as failure:
            for way in ways:
                self.samples.pop(way, None)
                self.failures[way] = str(failure)
            return None

    def median(self, way: int) -> float:
        return statistics.median(self.samples[way] or [math.inf])

    def seconds(self) -> float:
        return min(map(self.median, self.samples), default=math.inf)


class Race:
    def __init__(self, names: list[str], device: str, seed: int, patience: float) -> None:
        self.device, self.seed = device, seed
        self.start = time.monotonic()
        self.load = os.getloadavg()[0]
        self.teams = {}
        for name in names:
            cores = LIBRARIES[name].cores_per_process or CORES
            self.teams[name] = [
                Worker(name, device, patience) for _ in range(max(1, CORES // cores))
            ]
        self.workers = [worker for team in self.teams.values() for worker in team]
        self.pool = ThreadPoolExecutor(len(self.workers))
        self.drawing = ThreadPoolExecutor(CORES)

    def close(self) -> None:
        for worker in self.workers:
            worker.stop()
        self.drawing.shutdown(wait=False, cancel_futures=True)

    def log(self, message: str) -> None:
        print(f"[{time.monotonic() - self.start:4.0f} s] {message}", flush=True)

    def describe(self, name: str) -> dict[str, Any]:
        try:
            return dict(self.teams[name][0].ask("describe"))
        except Failure as failure:
            return {"version": f"not usable ({failure})"}

    def run(self, plan: list[tuple[Row, str]]) -> Iterator[Result]:
        """Races each row at its class of sizes, in waves that fit in a third of the memory."""
        room = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 3
        wave: list[Future[Trial]] = []
        used = 0.0
        for row, size_class in plan:
            need = BYTES_PER_ELEMENT * (row.size or size_range(self.device, size_class)[1])
            if wave and used + need > room:
                yield from self.run_wave(wave)
                wave, used = [], 0
            wave.append(self.drawing.submit(draw_trial, row, size_class, self.device, self.seed))
            used += need
        yield from self.run_wave(wave)

    def run_wave(self, wave: list[Future[Trial]]) -> Iterator[Result]:
        self.log(f"Compiling and checking {len(wave)} trials.")
        entries: list[dict[str, Entry]] = [{} for _ in wave]
        queues = {name: iter(enumerate(wave)) for name in self.teams}  # Shared by each team.

        list(
            self.pool.map(
                lambda one: self.check_share(one, queues[one.name], entries), self.workers
            )
        )
        for future, by_name in zip(wave, entries, strict=True):
            trial = future.result()
            yield self.time(trial, {name: by_name[name] for name in self.teams if name in by_name})
            trial.close()

    def check_share(
        self,
        worker: Worker,
        queue: Iterator[tuple[int, Future[Trial]]],
        entries: list[dict[str, Entry]],
    ) -> None:
        Entry(worker).attempt([], "describe")  # Imports the library while the inputs are drawn.
        self.log(f"A process of {worker.name} has started.")
        for position, future in queue:
            trial = future.result()
            for way in range(len(trial.row.ways_for(worker.name))):
                entry = entries[position].setdefault(worker.name, Entry(worker))
                entry.samples[way] = []
                entry.attempt([way], "check", trial, way)
                if way in entry.failures:
                    self.log(f"{worker.name} failed at {trial.key}: {entry.failures[way]}")
            if worker.out and not all(other.out for other in self.teams[worker.name]):
                return
        self.log(f"A process of {worker.name} is ready.")

    def time(self, trial: Trial, entries: dict[str, Entry]) -> Result:
        def on_all(action: Callable[[Entry], Any]) -> None:
            list(self.pool.map(action, [entry for entry in entries.values() if entry.samples]))

        on_all(lambda entry: entry.attempt(list(entry.samples), "load", trial, list(entry.samples)))
        peers = [entry for name, entry in entries.items() if name != "wootz"]
        for _ in range(ROUNDS):
            for name, entry in entries.items():
                for way in list(entry.samples):
                    # A peer that is slow and far behind the best gets only one turn.
                    far_behind = max(0.02, 3 * min(map(Entry.seconds, peers), default=math.inf))
                    if name != "wootz" and entry.samples[way] and entry.median(way) > far_behind:
                        continue
                    if samples := entry.attempt([way], "time", way):
                        entry.samples[way] += samples
        on_all(lambda entry: entry.attempt([], "unload"))
        return {
            "row": trial.key,
            "class": trial.size_class,
            "shape": trial.inputs[0].shape,
            "detail": trial.detail,
            "bytes": sum(x.nbytes for x in trial.inputs + trial.expected),
            "seconds": {name: entry.seconds() for name, entry in entries.items() if entry.samples},
            "failures": {
                name: "; ".join(sorted(set(entry.failures.values())))
                for name, entry in entries.items()
                if entry.failures
            },
        }
