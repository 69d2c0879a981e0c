"""A record of the stages that run."""

from __future__ import annotations

import os

# Every child process of an aliased program imports this package, so it loads nothing heavy.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from wootz.core import StageRecord, StageRecorder


class Profile:
    """The stages that any thread runs inside a `with` block. It prints as a table."""

    def __init__(self) -> None:
        self._started: StageRecorder | None = None

    def __enter__(self) -> Profile:
        from wootz.core import StageRecorder

        self._started = StageRecorder()
        return self

    def __exit__(self, *error: object) -> None:
        self._recorder.stop()

    @property
    def _recorder(self) -> StageRecorder:
        if self._started is None:
            raise RuntimeError("[profile] Nothing is recorded before `with wootz.profile()`.")
        return self._started

    @property
    def stages(self) -> list[StageRecord]:
        """Each has `kind`, `ops`, `device`, `bytes_moved`, `start` and `seconds`."""
        return self._recorder.stages()

    @property
    def bytes_moved(self) -> int:
        """What all the stages read and wrote."""
        return sum(stage.bytes_moved for stage in self.stages)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace that Perfetto opens. The file is replaced whole, or not at all."""
        trace = self._recorder.trace()
        temporary = f"{os.fspath(path)}.{os.getpid()}.tmp"
        try:
            with open(temporary, "w", encoding="utf-8") as file:
                file.write(trace)
            os.replace(temporary, path)
        finally:
            if os.path.exists(temporary):
                os.remove(temporary)

    def __str__(self) -> str:
        return self._recorder.table()


def profile() -> Profile:
    """Records what is evaluated inside `with wootz.profile() as run:`.

    Meanwhile each GPU stage is waited for, so that its time is its own.
    """
    return Profile()
