"""Axes for Z in which one start and one tolerance suit all data, whatever its units and origins."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.mixed.checks import check_independent
from pdlogit.estimators.mixed.chunks import Chunk
from pdlogit.estimators.mixed.structure import Structure

_SAMPLE = 1_000  # Rows, which are enough for a median.
_OUTLYING = 10  # Median deviations: about seven standard ones.


def whitening(structure: Structure, chunks: list[Chunk]) -> Array:
    """The columns of each block become orthonormal, once outliers are drawn in.

    A code such as 9999 would otherwise set the scale of its slope's variance. The search would
    start next to zero, where that one row makes a lesser peak.
    """
    rows = sum(len(chunk.y) for chunk in chunks)
    sample = np.hstack([chunk.z[:, :: rows // _SAMPLE + 1] for chunk in chunks])
    low, high = np.array([_usual_range(column) for column in sample]).T[..., None]
    axes = np.zeros((structure.width, structure.width))
    for block in structure.blocks:
        parts = [np.linalg.qr(c.z[block].clip(low[block], high[block]).T, "r") for c in chunks]
        upper = np.linalg.qr(np.vstack([*parts, axes[block, block]]), "r") / rows**0.5
        check_independent(structure.columns[block], upper)
        axes[block, block] = np.linalg.inv(upper).T
    return axes


def _usual_range(values: Array) -> tuple[float, float]:
    """Values at the median do not count, so that the rare level of a factor is no outlier."""
    middle = np.sort(values)[len(values) // 2]
    deviations = np.sort(abs(values[values != middle] - middle))
    reach = _OUTLYING * deviations[len(deviations) // 2] if len(deviations) else np.inf
    return middle - reach, middle + reach
