"""A progress bar for fits that turn out to be slow."""

from __future__ import annotations

import sys
import threading
from contextvars import ContextVar
from typing import Any

DELAY = 2.0  # Seconds before the bar appears.

_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


def _is_watched(stream: Any) -> bool:
    """A terminal or a notebook, as opposed to a file or a pipe."""
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return in_notebook or (hasattr(stream, "isatty") and stream.isatty())


class Progress:
    """Counts the calls of `advance` in its unit. A thread draws, as one pass may take minutes."""

    def __init__(self, enabled: bool, unit: str = "passes", total: int | None = None) -> None:
        self.is_shown, self.unit, self.total = enabled and _is_watched(sys.stderr), unit, total
        self.done = 0

    def __enter__(self) -> None:
        self.token = _current.set(self)
        if self.is_shown:
            self.finished = threading.Event()
            self.painter = threading.Thread(target=self._paint, daemon=True)
            self.painter.start()

    def __exit__(self, *error: object) -> None:
        _current.reset(self.token)
        if self.is_shown:
            self.finished.set()
            self.painter.join()

    def _paint(self) -> None:
        if self.finished.wait(DELAY):
            return
        from tqdm import tqdm

        class Bar(tqdm):
            monitor_interval = 0  # No thread is left behind.

        # tqdm's own lock is one of multiprocessing, whose start method could then not be set.
        Bar.set_lock(threading.RLock())
        with Bar(
            desc="Fitting", total=self.total, unit=f" {self.unit}", initial=self.done, leave=False
        ) as bar:
            while not self.finished.wait(0.2):
                bar.n = self.done
                bar.refresh()


def advance(unit: str, steps: int = 1) -> None:
    """Report work to the fit that is under way, if there is one."""
    if (progress := _current.get()) is not None and unit == progress.unit:
        progress.done += steps
