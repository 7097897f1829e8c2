"""Maximum likelihood."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.estimators.firth import maximise_firth
from pdlogit.estimators.theta import maximise_with_theta
from pdlogit.families.family import Family
from pdlogit.matrix.basis import Basis
from pdlogit.matrix.data import Data
from pdlogit.optimize.boundary import maximise_in_range
from pdlogit.optimize.maximise import Maximum, maximise
from pdlogit.optimize.newton import TOLERANCE
from pdlogit.optimize.problem import Likelihood, Problem


def find_maximum(
    problem: Problem, start: Array | None = None, tolerance: float = TOLERANCE
) -> Maximum:
    """The maximum at the family's present parameters."""
    return (maximise_in_range if problem.family.has_boundary else maximise)(
        problem, start, tolerance
    )


def solve(
    basis: Basis,
    data: Data,
    family: Family,
    method: str,
    start: Array | None = None,
    tolerance: float = TOLERANCE,
) -> Maximum:
    """`start` is in the formula's terms."""
    problem = Problem(Likelihood(basis, family), data)
    if method == "firth":
        return maximise_firth(problem)
    if getattr(family, "theta", 0) is None:
        poisson: Any = family
        return maximise_with_theta(
            problem.with_(family=replace(poisson, theta=np.inf)), find_maximum
        )
    return find_maximum(
        problem, None if start is None else problem.predictor.from_user(start), tolerance
    )
