"""Words are fitted to the size of an Axes, which a layout or the user may change later."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context, rcParams
from matplotlib.artist import Artist

from pdlogit.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE = [name for name in rcParams if name.startswith(("font.", "text.", "legend.", "axes."))]
_SHRUNK = 0.95  # Words have enough slack for a smaller change than this.


class Watch(Artist):
    """A figure draws it after its layout and before its Axes. It shows nothing."""

    zorder = -1

    def __init__(self, ax: Axes, fit: Callable[[Axes], None]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.ax, self.fit = ax, fit
        # A notebook draws at the end of a cell, when a style's context is over.
        self.style = {name: rcParams[name] for name in _STYLE}
        self._note()

    def _note(self) -> None:
        self.size, self.state = self._size(), self._state()

    def _size(self) -> Array:
        return np.array(self.ax.bbox.size) / self.ax.figure.dpi

    def _state(self) -> tuple[Any, ...]:
        """What fitting would overwrite. If the user has changed any of it, theirs stands."""
        ax, legend = self.ax, self.ax.get_legend()
        words = legend and [text.get_text() for text in (legend.get_title(), *legend.get_texts())]
        is_shown = legend and legend.get_visible()
        return ax.get_xlim(), ax.get_ylim(), len(ax.lines), legend, words, is_shown

    def draw(self, renderer: Any) -> None:
        if self.ax.figure is None or self._state() != self.state:
            return
        if (self._size() < _SHRUNK * self.size).any():
            with rc_context(self.style):
                self.fit(self.ax)
            self._note()
