"""Fits that between them use every field of the saved format."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import RESPONSES, fit_family, quietly, sample

import pdlogit  # noqa: F401

HERE = Path(__file__).parent

LABELS = {
    "integers": [3, 1, 2],
    "floats": [0.5, 2.0, np.inf],
    "truths": [True, False, True],
    "mixed": ["a", 1, 2.5],
    "markup": ["<b>", '"$"', "größe\n"],
    "moments": list(pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")),
    "dates": [datetime.date(2024, 1, day) for day in (1, 2, 3)],
    "times": [datetime.time(hour) for hour in (1, 2, 3)],
    "spans": list(pd.to_timedelta([1, 2, 3], "h")),
    "periods": list(pd.period_range("2024Q1", periods=3, freq="Q")),
    "intervals": list(pd.interval_range(0, 3)),
    "decimals": [Decimal("1.10"), Decimal("2"), Decimal("3")],
    "pairs": [("a", 1), ("a", 2), ("b", 1)],
}


def frame():
    df = sample()
    df["many"] = [f"m{row % 70:02d}" for row in range(len(df))]
    df["year"] = (2000 + 5 * df.z).round()
    return df.assign(total=df.x + df.z, pure=df.y.mask(df.g == "a", 0))


def with_labels(df, name):
    labels = pd.Series(LABELS[name], dtype=object)[df.g.map("abc".index)].to_numpy()
    return df.assign(label=pd.Categorical(labels, list(dict.fromkeys(LABELS[name]))))


TRANSFORMS = "poly(x, 2) + ns(z, 3) + cut(t, [0, 1.5, Inf]) + C(g, contr.sum) + I(w > most)"
FITS = {
    **{family: lambda df, family=family: fit_family(df, family) for family in RESPONSES},
    "transforms": lambda df: df.glm.logit(f"y ~ {TRANSFORMS}", context={"most": 2}),
    "dot": lambda df: df[["k", "x", "g", "t"]].glm.poisson("k ~ .", exposure="t"),
    "weak": lambda df: df.glm.logit("y ~ year + I(year^2) + I(year^3)"),
    "aliased": lambda df: df.glm.logit("y ~ x + z + total", cov="HC3"),
    "separated": lambda df: df.glm.probit("pure ~ g + x", weights="t", weight_type="sampling"),
    "boundary": lambda df: df.glm.fit("pure ~ g", link="identity"),
    "firth": lambda df: df.glm.logit("pure ~ g + x", method="firth"),
    "large factor": lambda df: df.glm.poisson("k ~ many + x", cluster="site"),
    "filled": lambda df: df.glm.logit("y ~ log(gappy) + g", missing="fill", by="h"),
    "survey": lambda df: df.glm.logit(
        "y ~ x", weights="t", weight_type="sampling", strata="h", cluster="site"
    ),
    "grouped": lambda df: df.glm.logit("pure ~ x", by=["g", "h"]),
}


def fitted(name):
    with quietly():
        return FITS[name](frame())
