"""Small data to try things on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.validation import whole


def study_hours() -> pd.DataFrame:
    """Twenty students: the hours that each studied, and whether they passed.

    It is the example of Wikipedia's article on logistic regression.

    >>> pdlogit.datasets.study_hours().tail(2)
        hours  passed
    18    5.0       1
    19    5.5       1
    """
    quarters = [2, 3, 4, 5, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 22]
    passed = [0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 1, 1, 1, 1, 1]
    return pd.DataFrame({"hours": np.array(quarters) / 4, "passed": passed})


def simulate_logit(
    n: int = 500,
    coefficients: Sequence[float] | Mapping[str, float] = (-2, 3),
    seed: int | None = None,
) -> pd.DataFrame:
    """Standard normal predictors, and a 0/1 response `y` whose log odds are linear in them.

    `coefficients` holds the intercept and then the slopes. One predictor is named `x`, and several
    `x1`, `x2` and so on. A dict gives slopes by name, and the intercept as "Intercept".

    >>> pdlogit.datasets.simulate_logit(100, {"Intercept": -1, "dose": 2}, seed=1).columns.tolist()
    ['dose', 'y']
    """
    whole("n", n, 1_000_000_000)
    try:
        if isinstance(coefficients, Mapping):
            slopes = {name: float(value) for name, value in coefficients.items()}
            intercept = slopes.pop("Intercept", 0.0)
        else:
            intercept, *values = map(float, coefficients)
            slopes = {"x" if len(values) == 1 else f"x{j + 1}": v for j, v in enumerate(values)}
        if "y" in slopes or not np.isfinite([intercept, *slopes.values()]).all():
            raise ValueError
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise GlmError(
            "Give finite coefficients, the intercept first and none named 'y', such as [-2, 3], "
            "and a seed that is a whole number."
        ) from error
    x = rng.standard_normal((len(slopes), n))
    log_odds = intercept + np.array([*slopes.values()]) @ x
    return pd.DataFrame(
        dict(zip(slopes, x)) | {"y": (rng.logistic(size=n) < log_odds).astype(np.int64)}
    )
