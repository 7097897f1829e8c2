"""A large factor's slopes are eliminated with it, and the fit is that of the spelt-out columns."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, quietly
from paths import PATHS, forced

import pdlogit
from pdlogit import AliasWarning, SeparationWarning
from pdlogit.estimators.penalised import columns
from pdlogit.matrix import centring
from pdlogit.optimize import cone

RIGHT = [
    "g + g:x + z",
    "g * year + h",
    "g + g:year + g * z",
    "0 + g + g:year + g:z",
    "z + g:x",
    "g * h + g:h:year",
    "g:h + g:h:year",  # The intercept makes one cell aliased.
]


@pytest.fixture
def df(df):
    return df.assign(year=2000 + df.x)


def on_both_paths(job):
    answers = []
    for path in ("spelt out", "eliminated"):
        with forced(PATHS[path]), patch.object(centring, "FAR", np.inf), quietly():
            answers.append(job())
    for plain, eliminated in zip(*answers, strict=True):
        assert_same_table(eliminated, plain)


@pytest.mark.parametrize("right", RIGHT)
def test_every_family(df, family, right):
    if family == "ordinal" and right.startswith("0"):
        right = right.removeprefix("0 + ")

    def job():
        fit = fit_family(df, family, right)
        return fit.tidy(), fit.glance(), fit.predict(df), fit.predict_interval(df), fit.anova()

    on_both_paths(job)


@pytest.mark.parametrize("right", RIGHT[:5])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize(
    "options", [{"cov": "HC1"}, {"cluster": "site"}, {"weights": "w"}], ids=str
)
def test_errors_margins_and_saving(df, family, right, options, tmp_path):
    df.loc[:3, "g"] = None
    new = df.assign(g=df.g.mask(df.index < 20, "unseen"))

    def job():
        fit = fit_family(df, family, right, **options)
        fit.save(tmp_path / "fit.json")
        loaded = pdlogit.load(tmp_path / "fit.json")
        assert_same_table(loaded.tidy(), fit.tidy())
        intervals = loaded.predict_interval(new, unseen="average")
        return fit.tidy(), fit.vcov, fit.marginal_effects(by="h"), fit.drop1(), intervals

    on_both_paths(job)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "firth"},
        {"cov": "HC3"},
        {"by": "h"},
        {"penalty": "ridge", "strength": 0.01},
        {"penalty": "lasso", "strength": 0.001},
    ],
    ids=str,
)
def test_other_ways_to_fit(df, options, monkeypatch):
    monkeypatch.setattr(columns, "ELIMINATED_FROM", 0)
    monkeypatch.setattr(columns, "COLUMNS_PER_CODE", 0)
    on_both_paths(lambda: [df.glm.logit("y ~ g * year", **options).tidy()])


@pytest.mark.parametrize("formula", ["k ~ g * year + (1 | site)", "k ~ g * year | site"])
def test_beside_grouped_effects(df, formula):
    on_both_paths(lambda: [df.glm.poisson(formula).tidy()])


def test_on_partitions(df):
    partitions = pytest.importorskip("dask.dataframe", reason="needs Dask").from_pandas(df, 3)
    on_both_paths(lambda: [partitions.glm.logit("y ~ g * year", cluster="site").tidy()])


def test_equals_a_fit_to_each_level(df):
    with forced(PATHS["eliminated"]):
        joint = df.glm.poisson("k ~ C(wave) + C(wave):x").tidy().query("term.str.contains(':')")
    each = df.glm.poisson("k ~ x", by="wave").tidy().query("term == 'x'")
    assert_close(joint[["estimate", "std_error"]], each[["estimate", "std_error"]])


@pytest.mark.parametrize("constant", [2000, 2001.3, 0])
def test_a_number_that_is_constant_in_one_level_has_no_slope_there(df, constant):
    df.loc[df.g == df.g.max(), "year"] = constant
    on_both_paths(lambda: [(fit := df.glm.logit("y ~ g * year")).tidy(), fit.predict(df[::-1])])
    with forced(PATHS["eliminated"]), pytest.warns(AliasWarning, match="part of 'g:year' is"):
        assert df.glm.logit("y ~ g * year").coef.isna().tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("constant", [2000, 2001.3])
def test_nor_has_it_one_in_the_reference_level(df, constant):
    df.loc[df.g == df.g.min(), "year"] = constant
    new = df.assign(year=2002)
    on_both_paths(lambda: [(fit := df.glm.logit("y ~ g + g:year")).tidy(), fit.predict(new)])


@pytest.mark.parametrize("h", [0, -1])
def test_an_empty_cell_has_neither_intercept_nor_slope(df, h):
    rows = df[(df.g != df.g.max()) | (df.h != sorted(set(df.h))[h])]
    on_both_paths(lambda: [(fit := rows.glm.logit("y ~ g * h * year")).tidy(), fit.predict(df)])
    with forced(PATHS["eliminated"]), quietly():
        design = rows.glm.logit("y ~ g * h * year")._results.first.estimate.predictor.design
    assert design.slope_centre is not None


def test_nearly_collinear_slopes_keep_their_digits(df):
    on_both_paths(lambda: [df.glm.poisson("k ~ g * (x + I(x + z / 1e5))").tidy()])


@pytest.mark.parametrize("options", [{"cov": "HC1"}, {"cluster": "site"}], ids=str)
def test_a_slope_that_rests_on_one_row_has_no_robust_error(df, options):
    in_last = df.g == df.g.max()
    df["dose"] = df.z.mask(in_last, df.index == in_last.idxmax())
    with forced(PATHS["eliminated"]), quietly():
        errors = df.glm.fit("cost ~ g + g:dose", "gaussian", **options).tidy().std_error
    assert errors.isna().tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("rows", [3, 6])
def test_hundreds_of_levels_are_separated_as_each_is_alone(rows, monkeypatch):
    rng, g = np.random.default_rng(0), np.arange(300).repeat(rows)
    # Spreads that differ so much make some of the gaps narrow beside others.
    year = 2010 + rng.normal(size=len(g)) * rng.choice([0.01, 1], 300)[g]
    frame = pd.DataFrame({"g": g, "year": year, "y": rng.integers(2, size=len(g))})
    monkeypatch.delattr(cone.DenseCone, "_restart")  # It would take minutes on thousands.
    with quietly():
        slopes = frame.glm.logit("y ~ 0 + C(g) + C(g):year").coef[300:]
    first, last = (frame.pivot_table("year", "g", "y", end) for end in ("min", "max"))
    is_pure, rises, falls = first.isna().any(axis=1), last[0] < first[1], last[1] < first[0]
    expected = np.select([is_pure, rises, falls], [np.nan, np.inf, -np.inf], 0)
    assert rises.sum() > 20 and is_pure.any()
    assert_close(slopes.mask(np.isfinite(slopes), 0), expected)


def panel(levels, rows=30):
    rng, g = np.random.default_rng(0), np.arange(levels).repeat(rows)
    year, y = rng.integers(1995, 2010, len(g)), rng.integers(2, size=len(g))
    return pd.DataFrame({"g": pd.Categorical(g), "year": year, "y": y, "z": rng.random(len(g))})


@pytest.mark.parametrize(("levels", "far"), [(30, np.inf), (30, centring.FAR), (70, centring.FAR)])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_trends_beside_a_reference_level_without_events(family, levels, far, monkeypatch):
    """Uncentred, a residual column is real in that level's rows, and rounding in all others."""
    monkeypatch.setattr(centring, "FAR", far)
    frame = panel(levels).assign(y=lambda d: d.y * (d.g != 0))
    with pytest.warns(SeparationWarning):
        slopes = frame.glm.fit("y ~ g + g:year", family).coef[levels:]
    alone = frame.query("g != 0").glm.fit("y ~ year", family, by="g").coef.xs("year", level="term")
    assert_close(slopes, [np.nan, *alone])


@pytest.mark.parametrize(("levels", "far"), [(30, np.inf), (30, centring.FAR), (70, centring.FAR)])
def test_trends_clustered_by_their_own_levels_have_no_errors(levels, far, monkeypatch):
    monkeypatch.setattr(centring, "FAR", far)
    with quietly():
        errors = panel(levels).glm.lpm("y ~ z + g * year", cluster="g").tidy().std_error
    assert np.flatnonzero(errors.notna()).tolist() == [1]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("levels", [31, 60])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_separated_trends_do_not_depend_on_the_origin_of_time(family, levels, seed):
    rng = np.random.default_rng(seed)
    g = np.arange(levels).repeat(rng.integers(2, 14, levels))
    year, eta = rng.integers(2000, 2008, len(g)), 2 * rng.normal(size=levels)[g]
    y = np.digitize(eta + rng.logistic(size=len(g)), [0] if family == "binomial" else [-1, 1])
    frame = pd.DataFrame({"g": pd.Categorical(g), "year": year, "y": pd.Categorical(y)})
    with quietly():
        far, near = (frame.glm.fit(f"y ~ g + g:{x}", family) for x in ("year", "I(year - 2004)"))
    assert_close(far.predict(), near.predict(), atol=1e-7)
    is_slope = far.tidy().term.str.contains(":")
    assert_close(far.tidy().estimate[is_slope], near.tidy().estimate[is_slope], atol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_level_without_events_has_no_slope(family):
    frame = panel(70).assign(y=lambda d: d.y * (d.g != 5), z=lambda d: d.z - 0.5)
    with pytest.warns(SeparationWarning):
        coef = frame.glm.fit("y ~ g + g:z", family).coef
    assert coef[~np.isfinite(coef)].fillna(0).to_dict() == {"g[T.5]": -np.inf, "g[5]:z": 0}
