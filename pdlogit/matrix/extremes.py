"""The least and greatest of a vector and zero. On a short one, `max` takes four times as long."""

from __future__ import annotations

from pdlogit.arrays import Array


def greatest(values: Array) -> float:
    """NaN if any is."""
    return max(values.item(values.argmax()), 0.0) if values.size else 0.0


def least(values: Array) -> float:
    return min(values.item(values.argmin()), 0.0) if values.size else 0.0
