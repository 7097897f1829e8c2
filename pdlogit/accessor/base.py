"""What all of the accessor's groups of methods share."""

from __future__ import annotations

from typing import Any


class Accessor:
    def __init__(self, frame: Any) -> None:
        self._frame = frame
