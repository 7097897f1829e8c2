"""A progress bar for fits that turn out to be slow."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from time import monotonic
from typing import Any

DELAY = 2.0  # Seconds before the bar appears.

_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


def _is_watched(stream: Any) -> bool:
    """A terminal or a notebook, as opposed to a file or a pipe."""
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return in_notebook or (hasattr(stream, "isatty") and stream.isatty())


class Progress:
    """Counts the calls of `advance` with its unit. The bar is made late: quick fits pay nothing."""

    def __init__(self, enabled: bool, unit: str = "passes", total: int | None = None) -> None:
        self.enabled, self.unit, self.total = enabled, unit, total
        self.done = 0
        self.bar: Any = None

    def __enter__(self) -> None:
        self.started = monotonic()
        self.token = _current.set(self if self.enabled else None)

    def __exit__(self, *error: object) -> None:
        _current.reset(self.token)
        if self.bar is not None:
            self.bar.close()

    def advance(self, steps: int, note: str) -> None:
        self.done += steps
        if self.bar is None and monotonic() - self.started > DELAY and _is_watched(sys.stderr):
            from tqdm import tqdm

            self.bar = tqdm(
                desc="Fitting", total=self.total, unit=f" {self.unit}", leave=False, miniters=0
            )
        if self.bar is not None:
            self.bar.set_postfix_str(note, refresh=False)
            self.bar.update(self.done - self.bar.n)


def advance(unit: str = "passes", steps: int = 1, note: str = "") -> None:
    """Report work to the fit that is under way, if there is one."""
    if (progress := _current.get()) is not None:
        progress.advance(steps if unit == progress.unit else 0, note)
