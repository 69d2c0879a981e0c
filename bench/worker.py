"""Each library runs in processes of its own, so that none disturbs or brings down another."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

from bench.libraries import LIBRARIES, Function
from bench.trial import Trial

TURN_SECONDS = {"cpu": 0.03, "gpu": 0.012}  # After a warm-up of a third as long.
SLOW_CALL_SECONDS = 0.1  # One such call is a whole turn.

# Peers contract multiply-adds and use faster, looser functions, which is no reason to drop them.
PEER_TOLERANCE = 1e-4
PEER_WRONG_SHARE = 1e-4


class Failure(Exception):
    """A library could not run a row, or its result was wrong."""


def wrong_share(
    actual: np.ndarray, expected: np.ndarray, relative: float, absolute: float
) -> float:
    """The share of elements that are out of tolerance. NaN always is."""
    if actual.shape != expected.shape:
        return 1
    exact = expected.dtype.kind in "iu"
    if not exact and actual.dtype != expected.dtype:
        return 1
    actual, expected = actual.ravel(), expected.ravel()
    floor = 0 if exact or not absolute else absolute * float(np.abs(expected[: 2**24]).max())
    wrong = 0
    for start in range(0, expected.size, 2**16):
        got, wanted = actual[start : start + 2**16], expected[start : start + 2**16]
        good = got == wanted
        if not (exact or good.all()):
            wide = expected.dtype if expected.itemsize >= 4 else np.float32
            got, wanted = got.astype(wide), wanted.astype(wide)
            good = np.abs(got - wanted) <= floor + relative * np.abs(wanted)
        wrong += good.size - int(np.count_nonzero(good))
    return wrong / expected.size


def take_turn(call: Callable[[], Any], seconds: float) -> list[float]:
    """The seconds of each call after a warm-up."""

    def timed() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    spent = timed()
    if spent > SLOW_CALL_SECONDS:
        return [spent]
    while spent < seconds / 3:
        spent += timed()
    end = time.perf_counter() + seconds
    samples: list[float] = []
    while len(samples) < 3 or time.perf_counter() < end:
        samples.append(timed())
    return samples


def wait_until_idle() -> None:
    """Thread pools spin for a while after their work, on the cores that the next library needs."""
    for _ in range(25):
        used = time.process_time()
        time.sleep(0.004)
        if time.process_time() - used < 0.001:
            return


class Contender:
    """A library, inside its process."""

    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self.library = LIBRARIES[name](device)
        self.compiled: dict[tuple[str, str, int], Function] = {}
        self.calls: dict[int, Callable[[], Any]] = {}

    def describe(self) -> dict[str, Any]:
        return self.library.describe()

    def compile(self, trial: Trial, index: int) -> Function:
        way, xp, options = trial.row.ways_for(self.name)[index], self.library.xp, trial.options
        program = way.program
        key = (trial.key, trial.size_class, index)
        if key not in self.compiled:
            self.compiled[key] = self.library.compile(
                lambda *arrays: program(xp, *arrays, **options), way.fused
            )
        return self.compiled[key]

    def load(self, trial: Trial, indices: list[int]) -> None:
        """Uploads the inputs for these ways of writing the row."""
        ways = trial.row.ways_for(self.name)
        uploads = {}
        for long in {ways[index].long_indices for index in indices}:
            inputs = [x.read() for x in trial.inputs]
            uploads[long] = self.library.upload(
                [x.astype(np.int64) if long and x.dtype == np.int32 else x for x in inputs]
            )
        wait = self.library.wait

        def synchronised(function: Function, arrays: list[Any]) -> Callable[[], Any]:
            def call() -> Any:
                result = function(*arrays)
                wait(result)
                return result

            return call

        self.calls = {
            index: synchronised(self.compile(trial, index), uploads[ways[index].long_indices])
            for index in indices
        }
        if self.library.device == "gpu":  # A first call fills the memory pool, which takes long.
            for call in self.calls.values():
                call()

    def unload(self) -> None:
        self.calls = {}
        self.library.free_cache()

    def check(self, trial: Trial, index: int) -> None:
        """Compiles one way of writing the row, and compares all its results with NumPy's."""
        row, slack = trial.row, 0 if self.name == "wootz" else PEER_TOLERANCE
        try:
            self.load(trial, [index])
            result = self.calls[index]()
            results = result if isinstance(result, (tuple, list)) else [result]
            for output, expected in zip(results, trial.expected, strict=True):
                actual = self.library.download(output)
                if row.accept:
                    if not row.accept(actual, expected.read()):
                        raise Failure("fails the row's own check")
                    continue
                actual = np.sort(actual) if row.unordered else actual
                relative, absolute = row.relative + slack, row.absolute + slack
                share = wrong_share(actual, expected.read(), relative, absolute)
                if share > (PEER_WRONG_SHARE if slack else 0):
                    raise Failure(f"wrong in {100 * share:.3g}% of the elements")
        finally:
            self.unload()

    def time(self, index: int) -> list[float]:
        samples = take_turn(self.calls[index], TURN_SECONDS[self.library.device])
        wait_until_idle()
        return samples


def serve(connection: Connection, name: str, device: str) -> None:
    contender = None
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            method, arguments = connection.recv()
            try:
                contender = contender or Contender(name, device)
                reply = getattr(contender, method)(*arguments)
            except Failure as failure:
                reply = Failure(str(failure))
            except Exception as error:  # Whatever a library raises goes in the report.
                first_line = str(error).strip().partition("\n")[0][:160]
                reply = Failure(f"{type(error).__name__}: {first_line}")
            connection.send(reply)


class Worker:
    """Calls the methods of a Contender in another process.

    A process that crashes is replaced. One that does not reply within `patience` seconds is out.
    """

    def __init__(self, name: str, device: str, patience: float) -> None:
        self.name, self.device, self.patience = name, device, patience
        self.out = False
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process: BaseProcess = context.Process(
            target=serve, args=(theirs, self.name, self.device)
        )
        self.process.start()
        theirs.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()

    def ask(self, method: str, *arguments: Any) -> Any:
        try:
            if not self.out:
                self.connection.send((method, arguments))
                self.out = not self.connection.poll(self.patience)
            if self.out:
                self.stop()
                raise Failure(f"no reply in {self.patience:g} s")
            reply = self.connection.recv()
        except (EOFError, OSError) as error:
            self.stop()
            self.start()
            raise Failure("crashed") from error
        if isinstance(reply, Failure):
            raise reply
        return reply
