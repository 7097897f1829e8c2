"""What a comparison is, and how its sides are timed."""

import gc
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

PAUSE = 0.3  # Seconds for the spinning BLAS threads of the side before to go to sleep.


class Skip(Exception):
    """A case cannot run here, and why."""


class Timed(NamedTuple):
    seconds: float
    value: object = None


@dataclass(frozen=True)
class Side:
    """Only `run` is timed; it returns a `Timed` if it keeps its own clock.

    `setup` makes a fresh argument for each run, and `value` turns the output into the numbers
    on which the sides should agree.
    """

    run: Callable
    value: Callable = lambda output: None
    setup: Callable | None = None

    def once(self):
        arguments = [self.setup()] if self.setup else []
        start = time.perf_counter()
        output = self.run(*arguments)
        return output if isinstance(output, Timed) else Timed(time.perf_counter() - start, output)

    def best(self, budget):
        """The best of three or more warm runs, or of fewer if they alone use up the budget."""
        gc.collect()
        time.sleep(PAUSE)
        modules, start = len(sys.modules), time.perf_counter()
        seconds, output = self.once()
        if len(sys.modules) > modules:  # That run paid for imports.
            start = time.perf_counter()
            seconds, output = self.once()
        times, value = [seconds], self.value(output)
        del output
        while sum(times) < budget and (len(times) < 3 or time.perf_counter() - start < budget):
            times.append(self.once().seconds)
        return Timed(min(times), value)


@dataclass(frozen=True)
class Case:
    """pdlogit should be `goal` times as fast as the best of `peers`.

    With `at_most`, the peer is a yardstick, and pdlogit may take `goal` times as long.
    """

    rows: int | None
    ours: Side
    peers: dict = field(default_factory=dict)
    goal: float = 2
    at_most: bool = False
    tolerance: float = 1e-6
    note: Callable = lambda seconds: ""

    def measure(self, options):
        """Our result, a note on it, and each peer's result or the error that stopped it."""
        ours = self.ours.best(options.budget)
        note, peers = self.note(ours.seconds), {}
        if self.at_most or not options.no_peers:
            for name, side in self.peers.items():
                try:
                    peers[name] = side.best(options.budget)
                except Exception as error:
                    peers[name] = error
        return ours, note, peers
