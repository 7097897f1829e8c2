"""What the two ways of integrating a chunk's effects out take, give and share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.families.counts import NegativeBinomial
from pdlogit.families.mixable import Mixable

#: Modes are found once Newton's step moves no predictor by more. That step is taken too.
MODE_TOLERANCE = 3e-5
MODE_STEPS = 200  # A mean that is too large by a factor of e takes one.


@dataclass(frozen=True, eq=False)
class Parameters:
    family: Mixable
    coef: Array
    root: Array  # Q by Q.
    entries: tuple[Array, Array]  # Those of the root that are free.
    #: The same family, if its excess variance 1 / theta is free too.
    dispersed: NegativeBinomial | None
    mode_tolerance: float
    #: Whether a Hessian is only for a first step, and may leave out a small and costly part.
    is_first: bool


class Second(NamedTuple):
    """What comes with second derivatives. They are in `coef` and then the root's entries."""

    hessian: Array
    mode_slopes: Array  # Parameters by effects.
    #: Given the data, between each effect and those of its level: columns by effects.
    covariances: Array
    weights: Array  # The second derivative of each row's loss.


class Integral(NamedTuple):
    """Minus the log of a chunk's likelihood, less that of a perfect fit."""

    loss: float
    gradient: Array  # Of the loss in `coef`, the root's entries, and any 1 / theta.
    modes: Array  # The likeliest u.
    second: Second | None = None


def damping(moved: Array | float) -> Array:
    """The share to take of a Newton step that would move some predictor by `moved`.

    These losses have |f'''| <= f'', or nearly, under which this share is sure to lower them. So
    no loss need be computed, and there is no line search.
    """
    moved = np.maximum(moved, 1)
    return np.asarray((1 + np.log(moved)) / moved)
