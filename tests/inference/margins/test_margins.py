"""Margins and effects are averages of predictions, by whichever route they are computed."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, mentions, quietly, sample
from hypothesis import given
from hypothesis import strategies as st

import pdlogit
from pdlogit import GlmError, GlmWarning
from pdlogit.inference.margins import counterfactuals

ESTIMATE = ["estimate", "std_error"]
INTERVAL = [*ESTIMATE, "conf_low", "conf_high"]
CALLS = [
    lambda fit, **rows: fit.margins("g", "z", by="wave", **rows),
    lambda fit, **rows: fit.margins(at="mean", by="g", **rows),
    lambda fit, **rows: fit.marginal_effects(by="wave", at={"x": [0, 1]}, **rows),
    lambda fit, **rows: fit.marginal_effects(scale="ratio", change={"z": 1}, **rows),
]
FORMULA = "y ~ g * treated + x + log(z)"


@pytest.fixture
def df():
    return sample().assign(treated=lambda d: (d.h == "v") * 1)


def test_margins_are_mean_predictions(df, family):
    fit = fit_family(df, family, "g * h + x")
    table = fit.margins("g", by="wave", at={"x": [-1, 1]})
    assert table.columns[-7:].tolist() == ["wave", "x", "g", *INTERVAL]
    for (x, g), rows in table.groupby(["x", "g"]):
        means = fit.predict(df.assign(x=x, g=g)).groupby(df.wave).mean()
        assert_close(rows.estimate, np.ravel(means.T))
    assert table.g.tolist()[:4] == ["a", "b", "c", "a"]


def test_a_margin_at_one_row_is_that_rows_interval(df, family):
    fit, row = fit_family(df, family), {"x": 1.5, "z": 2, "g": "b"}
    expected = fit.predict_interval(pd.DataFrame([row])).to_numpy().reshape(4, -1).T
    assert_close(fit.margins(at=row)[INTERVAL], expected)


def test_margins_at_the_mean_use_each_groups_own(df):
    fit = df.glm.logit("y ~ x + g")
    rows = df.groupby("h").agg(x=("x", "mean"), g=("g", lambda g: g.mode()[0]))
    assert_close(fit.margins(at="mean", by="h").estimate, fit.predict(rows))


@given(low=st.integers(-50, 50), gap=st.sampled_from([1, 3, 0.25]))
def test_a_number_with_two_values_is_a_factor(low, gap):
    df = sample().assign(dose=lambda d: low + gap * (d.h == "v"))
    number, factor = (df.glm.logit(f"y ~ {term} * x") for term in ("dose", "C(dose)"))
    for call in (
        lambda fit: fit.margins("dose"),
        lambda fit: fit.marginal_effects(scale="odds_ratio"),
        lambda fit: fit.contrasts("dose"),
        lambda fit: fit.marginal_effects(data=df[df.h == "v"]),
    ):
        assert_close(call(number)[ESTIMATE], call(factor)[ESTIMATE])


def test_two_values_in_new_rows_do_not_make_a_factor(df):
    fit = df.glm.logit("y ~ w")
    assert fit.marginal_effects(data=df[df.w < 3]).contrast.tolist() == ["dY/dX"]


def test_a_file_without_that_record_refuses_only_slopes(df, tmp_path):
    fit = df.glm.logit(FORMULA)
    fit.save(tmp_path / "fit.json")
    loaded = pdlogit.load(tmp_path / "fit.json")
    del loaded._results.first.memory["two_valued"]
    assert_same_table(loaded.margins("x", data=df), fit.margins("x"))
    with pytest.raises(GlmError, match=mentions("'treated'", "change=")):
        loaded.marginal_effects("treated", data=df)


def test_dates_stay_dates(df):
    start = pd.Timestamp("2024-03-01", tz="Europe/Paris")
    fit = df.assign(day=start + pd.to_timedelta(df.w, "D")).glm.logit("y ~ day")
    days = df.glm.logit("y ~ w")
    table = fit.margins("day")
    assert table.day.iloc[0] == start + pd.Timedelta(days=1)
    assert_close(table[ESTIMATE], days.margins("w")[ESTIMATE])
    assert_same_table(fit.margins(at={"day": table.day}), table)
    local = fit.margins(at={"day": table.day.dt.tz_localize(None)})
    assert_close(local[ESTIMATE], table[ESTIMATE])
    week = fit.marginal_effects(change={"day": pd.Timedelta(weeks=1)})
    assert_close(week[ESTIMATE], days.marginal_effects(change={"w": 7})[ESTIMATE])


@pytest.mark.parametrize("call", CALLS)
class TestEverywhere:
    def test_frequency_weights_count_as_rows(self, df, call):
        fit = df.glm.logit(FORMULA, weights="w", weight_type="frequency")
        assert_same_table(call(fit), call(df.loc[df.index.repeat(df.w)].glm.logit(FORMULA)))

    @pytest.mark.parametrize("response", ["y", "cbind(wins, losses)"])
    def test_the_fitted_rows_as_data_change_nothing(self, df, call, response):
        fit = df.glm.logit(response + FORMULA[1:], weights="t", weight_type="sampling")
        assert_same_table(call(fit, data=df), call(fit))

    def test_a_loaded_fit_takes_data_without_the_response(self, df, call, tmp_path):
        fit = df.glm.logit(FORMULA, cluster="site")
        fit.save(tmp_path / "fit.json")
        assert_same_table(
            call(pdlogit.load(tmp_path / "fit.json"), data=df.drop(columns="y")), call(fit)
        )

    def test_a_fit_by_groups(self, df, call):
        df = df.assign(half=df.index % 2)
        fit = df.glm.logit(FORMULA, by="half")
        alone = call(df[df.half == 1].glm.logit(FORMULA))
        for table in (call(fit), call(fit, data=df)):
            assert_same_table(table[table.half == 1].drop(columns="half"), alone)

    def test_dask(self, df, call):
        dd = pytest.importorskip("dask.dataframe")
        df = df.sort_values(["treated", "wave"], ignore_index=True)
        df = df.assign(x=df.x.mask(df.index < 50))  # The first part has no usable row.
        lazy, fit = dd.from_pandas(df, npartitions=4), df.glm.logit(FORMULA)
        assert_same_table(call(lazy.glm.logit(FORMULA)), call(fit))
        with pytest.warns(GlmWarning, match="50 rows"):
            assert_same_table(call(fit, data=lazy), call(fit))


def test_pooled_levels_are_one_level(df):
    fit = df.glm.logit("y ~ x + lump(site, min_n=15)")
    common = [site for site, count in df.site.value_counts().sort_index().items() if count >= 15]
    table = fit.margins("site")
    assert table.site.tolist() == [*common, "(other)"]
    assert_close(table.estimate.iloc[-1], fit.predict(df.assign(site=-1)).mean())


def test_rows_without_a_group_are_left_out_with_a_warning(df):
    fit = df.assign(wave=df.wave.mask(df.index < 7)).glm.logit("y ~ x")
    with pytest.warns(GlmWarning, match="7 rows"):
        table = fit.margins(by="wave")
    assert_close(table.estimate, fit.predict()[7:].groupby(df.wave).mean())


@pytest.fixture(scope="module")
def sites():
    """Eighty sites, of which some have one outcome only, and one has no treated row."""
    rng, size = np.random.default_rng(0), 3000
    site, x, treated = (
        rng.integers(80, size=size),
        rng.normal(size=size),
        rng.integers(2, size=size),
    )
    eta = rng.normal(size=80)[site] + x + rng.logistic(size=size)
    return pd.DataFrame(
        {
            "site": site,
            "x": x,
            "treated": treated * (site != 5),
            "y": np.where(site < 4, site % 2, eta > 0),
            "k": rng.poisson(np.exp(x / 2 + site / 80)) * (site > 0),
            "o": np.digitize(eta, [-1, 1]),
            "rare": (np.arange(size) < 200) & (eta > 0) & (site > 3),
        }
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ C(site) + x", {}),
        ("y ~ C(site) + x", {"link": "cloglog"}),
        ("y ~ C(site) + x + rare", {}),
        ("k ~ C(site) * treated + x", {"family": "poisson"}),
        ("x ~ C(site) + k", {"family": "gaussian"}),
        ("o ~ C(site) + x", {"family": "ordinal"}),
        ("o ~ C(site) + x", {"family": "multinomial"}),
    ],
)
def test_many_levels_at_once_give_what_each_gives_alone(sites, formula, options, monkeypatch):
    with quietly():
        fit = sites.assign(half=sites.index % 2).glm.fit(formula, **options)
    quick = fit.margins("site", by="half"), fit.marginal_effects("site", at={"site": 7})
    monkeypatch.setattr(counterfactuals, "_FEW", 1000)
    slow = fit.margins("site", by="half"), fit.marginal_effects("site", at={"site": 7})
    assert quick[0].std_error.notna().mean() > 0.8
    for found, expected in zip(quick, slow):
        assert_close(found[ESTIMATE], expected[ESTIMATE], rtol=1e-8, atol=1e-12)


def test_a_long_grid_takes_few_evaluations(df, monkeypatch):
    fit, grid, counts = df.glm.logit("y ~ x + z"), np.linspace(-3, 3, 2000), []
    means = counterfactuals.means
    monkeypatch.setattr(
        counterfactuals, "means", lambda f, eta, v: counts.append(len(eta)) or means(f, eta, v)
    )
    table = fit.margins(at={"x": grid})
    assert sum(counts) <= 65
    assert_close(table.estimate[1234], fit.predict(df.assign(x=grid[1234])).mean(), rtol=1e-11)


def test_a_separated_level_has_a_limit_and_no_error(df):
    df = df.assign(y=df.y * ((df.g != "c") | (df.h != "v")))
    with quietly():
        fit = df.glm.logit("y ~ g * h + x")
    table = fit.margins("g", "h")
    assert table.estimate.iloc[-1] == 0
    assert table.std_error.isna().tolist() == [False] * 5 + [True]
    effects = fit.marginal_effects("h", by="g")
    assert effects.estimate.notna().all()
    assert effects.std_error.isna().tolist() == [False, False, True]
    assert fit.marginal_effects("x").std_error.notna().all()
    assert np.isneginf(fit.contrasts("h", by="g").estimate).tolist() == [False, False, True]


def test_what_aliasing_leaves_open_is_nan(df):
    with quietly():
        fit = (
            df[(df.g != "c") | (df.h != "v")]
            .assign(x2=2 * df.x)
            .glm.logit("y ~ g * h + z + x + x2")
        )
    assert fit.margins("g").estimate.isna().tolist() == [False, False, True]
    assert fit.marginal_effects("z", "x", "x2").estimate.isna().tolist() == [False, True, True]
    assert fit.contrasts("h", by="g").estimate.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.margins("gg"), ["gg", "'g'"]),
        (lambda fit: fit.margins(["g", "x"]), ["one by one"]),
        (lambda fit: fit.margins("g", "g"), ["once"]),
        (lambda fit: fit.margins("g", by="g"), ["two columns", "'g'"]),
        (lambda fit: fit.margins(by="nothing"), ["nothing"]),
        (lambda fit: fit.margins(at={"g": ["a", "d"]}), ["no level", "'d'"]),
        (lambda fit: fit.margins(at={"x": []}), ["empty"]),
        (lambda fit: fit.margins(at={"x": [np.nan]}), ["number"]),
        (lambda fit: fit.margins(at={"x": pd.Timestamp("2024-01-01")}), ["a number"]),
        (lambda fit: fit.margins(at={"z": -1}), ["log(z)"]),
        (lambda fit: fit.margins(at={"x": range(2000), "z": range(1, 2000)}), ["limit"]),
        (lambda fit: fit.margins(data=sample()[:0]), ["No row"]),
        (lambda fit: fit.margins(data=sample().assign(g="d")), ["never saw"]),
        (lambda fit: fit.marginal_effects("x", scale="ratio"), ["change="]),
        (lambda fit: fit.marginal_effects(scale="odds_ratio"), ["probabilities"]),
        (lambda fit: fit.marginal_effects(change=10), ["dict"]),
        (lambda fit: fit.marginal_effects(change={"g": 1}), ["levels"]),
        (lambda fit: fit.marginal_effects(change={"x": 0}), ["zero"]),
        (lambda fit: fit.marginal_effects(change={"z": -2}), ["log(z)"]),
        (lambda fit: fit.marginal_effects("g", change={"x": 1}), ["'x'", "variables"]),
        (lambda fit: fit.contrasts("x"), ["not a factor"]),
        (lambda fit: fit.contrasts("g", by="h"), ["'h'", "not a factor"]),
        (lambda fit: fit.contrasts("g", by="g"), ["once"]),
        (lambda fit: fit.contrasts("g", exponentiate=True), ["identity"]),
    ],
)
def test_refusals(df, call, words):
    with pytest.raises(GlmError, match=mentions(*words)):
        call(df.glm.fit("cost ~ g + x + log(z)", "gaussian"))
