"""Margins, effects and contrasts against R's marginaleffects and emmeans."""

import json
from operator import methodcaller as call

import numpy as np
import pytest
from helpers import REFERENCE, assert_close, sample

EXPECTED = json.loads((REFERENCE / "margins.json").read_text())
ROWS = sample().assign(treated=lambda d: (d.h == "v") * 1)


def model(formula, family="binomial", **options):
    return lambda: ROWS.glm.fit(formula, family, **options)


def logarithms(*variables, **options):
    def table(fit):
        ratios = fit.marginal_effects(*variables, **options)
        return ratios.assign(
            estimate=np.log(ratios.estimate), std_error=ratios.std_error / ratios.estimate
        )

    return table


LOGIT = model("y ~ g * treated + x * z")
PROBIT = model("y ~ g * x + h", link="probit")
COUNTS = model("k ~ g + ns(z, 3) + poly(x, 2)", "poisson", exposure="t")
MULTINOMIAL, ORDINAL = model("o ~ g + x", "multinomial"), model("o ~ g + x", "ordinal")
CASES = {
    "as they are": (LOGIT, call("margins")),
    "two variables": (LOGIT, call("margins", "g", "treated")),
    "quartiles": (LOGIT, call("margins", "z")),
    "by a column outside the model": (LOGIT, call("margins", "g", by="w")),
    "on the treated": (LOGIT, call("marginal_effects", "treated", by="treated")),
    "slopes by group": (LOGIT, call("marginal_effects", "x", by="g")),
    "slopes on a grid": (LOGIT, call("marginal_effects", "x", at={"z": [2, 4]})),
    "a change": (LOGIT, call("marginal_effects", "z", change={"z": 2})),
    "log ratio": (LOGIT, logarithms("g", scale="ratio")),
    "log odds ratio": (LOGIT, logarithms("g", scale="odds_ratio")),
    "log ratio of a change": (LOGIT, logarithms("z", scale="ratio", change={"z": 2})),
    "other rows": (LOGIT, call("margins", "g", data=ROWS[ROWS.x > 0].drop(columns="y"))),
    "clustered": (model("y ~ g * treated + x * z", cluster="site"), call("margins", "g")),
    "pairs in strata": (LOGIT, call("contrasts", "g", by="treated")),
    "two values in strata": (LOGIT, call("contrasts", "treated", by="g")),
    "pairs at the mean of a number": (PROBIT, call("contrasts", "g")),
    "probit slope": (PROBIT, call("marginal_effects", "x")),
    "trials": (model("cbind(wins, losses) ~ g + x", link="cloglog"), call("margins", "g")),
    "counts": (COUNTS, call("margins", "g")),
    "spline and polynomial": (COUNTS, call("marginal_effects", "x", "z")),
    "inverse link": (model("cost ~ g + log(z)", "gamma"), call("marginal_effects", "z", by="g")),
    "multinomial": (MULTINOMIAL, call("margins", "g")),
    "multinomial slopes": (MULTINOMIAL, call("marginal_effects", "x")),
    "ordinal": (ORDINAL, call("margins", "g")),
    "ordinal slopes": (ORDINAL, call("marginal_effects", "x")),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_matches_r(name):
    fit, table = CASES[name]
    found = table(fit())
    for column, expected in EXPECTED[name].items():
        assert_close(found[column], expected, rtol=2e-5, atol=1e-7)  # R differentiates numerically.
