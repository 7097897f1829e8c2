"""Centres for the slopes of a factor's levels.

A level's slope in a number such as the year is nearly its intercept. Centred within the level it is
not, and then neither the normal equations nor the search for separation lose digits.
"""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout, Piece

ROUNDING = 1e-14  # Of a stored value, with room for the arithmetic that made it.
NEAR_ZERO = 4  # Columns within so many spreads of zero gain nothing from centring.
FAR = 50  # Spreads from zero at which even a small factor is eliminated, for the sake of centring.


def with_centred_slopes(layout: Layout, data: Data) -> Design | None:
    """None if no slopes can be centred, or none need it. Only eliminated ones can."""
    if not layout.eliminated:
        slopes = [piece for piece in layout.dense + layout.coded if piece.factors and piece.numbers]
        centres = _centres(slopes, layout, data, FAR)
        if not (far := [piece.columns[-1] for piece, centre in zip(slopes, centres) if centre]):
            return None
        layout = Layout(layout.variables, layout.terms, coded=True, eliminate=far)
    if layout.level_intercepts is None:
        return None
    centres = _centres(layout.eliminated[1:], layout, data, NEAR_ZERO)
    return Design(layout, slope_centre=np.array(centres)) if any(centres) else None


def _centres(slopes: list[Piece], layout: Layout, data: Data, spreads: float) -> list[float]:
    """The median of each one's number, or 0 if that lies within so many spreads of zero."""
    if not slopes:
        return []
    columns = data.glimpse(Design(layout)).columns
    values = np.sort(np.array([piece.value(columns) for piece in slopes], np.float64))
    median = values[:, values.shape[1] // 2]
    typical = typical_distance(values, median)
    is_far = (typical > ROUNDING * abs(median)) & (abs(median) > spreads * typical)
    return list(np.where(is_far, rounded(median, power_of_two(typical)), 0))


def typical_distance(ordered: Array, centre: Array) -> Array:
    """For each row of sorted values, from its centre to the further of its outer deciles."""
    tenth = ordered.shape[1] // 10
    return np.asarray(np.maximum(ordered[:, -1 - tenth] - centre, centre - ordered[:, tenth]))


def power_of_two(sizes: Array) -> Array:
    return np.asarray(np.ldexp(0.5, np.frexp(sizes + (sizes == 0))[1]))


def rounded(centre: Array, scale: Array) -> Array:
    """Round numbers subtract exactly, and a saved fit then holds no row's value."""
    grain = scale / 16
    return np.asarray(np.rint(centre / grain) * grain)
