"""A fit with random effects is an ordinary one, and refuses by name what does not apply."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, assert_same_table, mentions, recorded, stat
from scipy import integrate, special, stats

import pdlogit
from pdlogit import GlmError
from pdlogit.estimators.mixed import checks, chunks, search

ROWS = pd.DataFrame(recorded("mixed")["rows"])
NEW = pd.DataFrame({"x": [0.5, -1, 2, 1], "a": [3, 99, 99, 4], "b": [1, 2, 99, 99], "t": 1.0})


@pytest.fixture(scope="module")
def logit():
    return ROWS.glm.logit("y ~ x + (1 | a)")


@pytest.fixture(scope="module")
def counts():
    return ROWS.glm.poisson("k ~ x + (1 | b) + (1 + x | a)")


def test_tables_follow_the_formula(counts):
    table = counts.variance_components()
    assert list(table) == ["group", "term", "std_dev", "conf_low", "conf_high", "correlation"]
    assert table.group.tolist() == ["b", "a", "a"]
    assert list(counts.group_effects()) == ["group", "level", "term", "estimate", "std_error"]
    assert (counts.variance_components(conf_level=0.5).conf_high < table.conf_high).all()
    assert all(text in repr(counts) for text in ("Laplace", "b (8), a (24)", "Random effects"))


def test_seen_levels_add_their_effects_and_unseen_ones_are_averaged(counts):
    effects = counts.group_effects().set_index(["group", "level", "term"]).estimate
    table, (intercept, slope) = counts.variance_components(), counts.coef
    (b, a, of_x), correlation = table.std_dev, table.correlation[2]

    def by_a(level, x):
        if level == 99:
            return (a**2 + 2 * correlation * a * of_x * x + (of_x * x) ** 2) / 2
        return effects["a", level, "Intercept"] + effects["a", level, "x"] * x

    expected = [
        intercept + slope * r.x + by_a(r.a, r.x) + effects.get(("b", r.b, "Intercept"), b**2 / 2)
        for r in NEW.itertuples()
    ]
    assert_close(counts.predict(NEW, unseen="average"), np.exp(expected))
    assert counts.predict(NEW, unseen="missing").isna().tolist() == [False, True, True, True]
    with pytest.raises(GlmError, match="never saw"):
        counts.predict(NEW)


def test_an_unseen_level_has_the_margin_and_its_error(logit):
    spread, row = logit.variance_components().std_dev[0], {"x": 2.0, "a": 99}
    eta = logit.coef @ [1, 2]
    mean = integrate.quad(lambda u: special.expit(eta + spread * u) * stats.norm.pdf(u), -9, 9)[0]
    found = logit.predict_interval(row, unseen="average")
    assert_close(found.estimate, mean)
    assert_close(found.std_error, logit.margins(at={"x": 2.0}).std_error, 1e-4)


def test_icc_is_on_the_latent_scale(logit):
    variance = logit.variance_components().std_dev[0] ** 2
    assert_close(stat(logit, "icc"), variance / (variance + np.pi**2 / 3))


def test_a_variance_is_tested_on_the_boundary(logit):
    plain = ROWS.glm.logit("y ~ x")
    test = pdlogit.lr_test(plain, logit).iloc[0]
    assert_close(
        test.statistic, 2 * (stat(logit, "log_likelihood") - stat(plain, "log_likelihood"))
    )
    assert_close(test.p_value, stats.chi2.sf(test.statistic, 1) / 2, atol=0)


def test_both_sides_of_a_test_share_one_approximation(logit):
    slopes, laplace = (
        ROWS.glm.logit(f"y ~ x + ({left} | a)", quadrature=1) for left in ("1 + x", "1")
    )
    assert_same_table(pdlogit.lr_test(logit, slopes), pdlogit.lr_test(laplace, slopes))
    assert pdlogit.lr_test(logit, slopes).df[0] == 2
    with pytest.raises(GlmError, match="not nested"):
        pdlogit.lr_test(ROWS.glm.logit("y ~ x + (1 | b)"), slopes)


@pytest.mark.parametrize("intercept", ["1", "0"])
def test_terms_are_tested_beside_the_random_effects(intercept):
    fit, empty = (
        ROWS.glm.fit(f"k ~ {intercept}{term} + (1 | a)", "negative_binomial") for term in ("+x", "")
    )
    expected = pdlogit.lr_test(empty, fit).statistic[0]
    for found in (fit.drop1().statistic[0], fit.anova().statistic[0], stat(fit, "statistic")):
        assert_close(found, expected)
    assert_close(stat(fit, "null_deviance") - stat(fit, "deviance"), expected)


@pytest.mark.filterwarnings("ignore::pdlogit.BoundaryWarning")
@pytest.mark.parametrize(
    ("response", "part", "family"),
    [
        ("y", "(1 | a)", "binomial"),
        ("y", "(1 | w:c)", "binomial"),
        ("k", "(1 + x | b)", "negative_binomial"),
    ],
)
def test_profile_intervals_end_where_the_refitted_likelihood_falls(response, part, family):
    rows = ROWS.assign(x=ROWS.x * 1e3)
    fit = rows.glm.fit(f"{response} ~ x + {part}", family)
    slope = fit.tidy(conf_method="profile").iloc[1]
    for end in (slope.conf_low, slope.conf_high):
        held = rows.assign(held=end * rows.x).glm.fit(f"{response} ~ {part}", family, offset="held")
        fall = stat(fit, "log_likelihood") - stat(held, "log_likelihood")
        assert_close(2 * fall, stats.chi2.ppf(0.95, 1), 1e-4)
    assert_close(slope.statistic**2, fit.drop1().statistic[0], 1e-5)


def test_a_smaller_model_without_a_maximum_costs_only_its_test(monkeypatch):
    fit = ROWS.glm.logit("y ~ x + (1 | a)")
    monkeypatch.setattr(search, "_ROUNDS", 0)
    assert np.isnan(stat(fit, "p_value")) and stat(fit, "df") == 1
    with pytest.raises(pdlogit.ConvergenceError, match="random effects"):
        ROWS.glm.logit("y ~ x + (1 | a)")


def test_simulations_draw_new_effects():
    fit = ROWS.glm.poisson("k ~ 1 + (1 | a)")
    draws = fit.simulate(300, seed=1)
    spread, by_group = fit.variance_components().std_dev[0], draws.groupby(ROWS.a).mean()
    assert_close(draws.mean(axis=None), np.exp(fit.coef.iloc[0] + spread**2 / 2), 0.03)
    assert by_group.mean(axis=1).std() < 0.1 * by_group.std().mean()


def test_scores_and_residuals_use_the_effects(logit):
    assert_close(logit.residuals(type="response"), ROWS.y - logit.predict())
    assert_close(logit.metrics().brier, ((ROWS.y - logit.predict()) ** 2).mean())
    assert logit.augment().leverage.isna().all()
    assert len(logit.cross_validate(folds="b")) == 8


def test_gaps_drop_their_rows():
    d = ROWS.assign(a=ROWS.a.mask(ROWS.t > 2.8), x=ROWS.x.mask(ROWS.t < 1.1))
    fit = d.glm.poisson("k ~ 1 + (1 + x | a)")
    assert_same_fit(fit, d.dropna().glm.poisson("k ~ 1 + (1 + x | a)"))
    assert (fit.predict().isna() == d.isna().any(axis=1)).all()


def test_by_fits_each_part_alone():
    fit = ROWS.glm.poisson("k ~ x + (1 | a)", by="f")
    alone = ROWS[ROWS.f == "q"].glm.poisson("k ~ x + (1 | a)")
    for call in ("tidy", "variance_components", "group_effects"):
        table = getattr(fit, call)()
        assert_same_table(table[table.f == "q"].drop(columns="f"), getattr(alone, call)())


@pytest.mark.parametrize("part", ["(1 | a)", "(1 | b) + (1 + x | a)", "(1 | a / b)"])
def test_saved_and_pickled(part, tmp_path):
    fit = ROWS.glm.fit(f"k ~ x + {part}", "negative_binomial", exposure="t")
    fit.save(tmp_path / "fit.json")
    for loaded in (pdlogit.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert repr(loaded) == repr(fit)
        for call in ("glance", "variance_components", "group_effects"):
            assert_same_table(getattr(loaded, call)(), getattr(fit, call)())
        assert_same_table(*(f.predict_interval(NEW, unseen="average") for f in (loaded, fit)))
        assert_same_table(*(f.marginal_effects(data=ROWS) for f in (loaded, fit)))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("t ~ x + (1 | a)", {"family": "gaussian"}, ["gaussian", "poisson"]),
        ("k ~ x + (1 | a)", {"family": "quasipoisson"}, ["quasipoisson"]),
        ("y ~ x + (1 | a)", {"link": "log"}, ["log link", "'probit'"]),
        ("y ~ x + (1 | a)", {"cov": "HC1"}, ["cov="]),
        ("y ~ x + (1 | a)", {"cluster": "b"}, ["cluster="]),
        ("y ~ x + (1 | a)", {"method": "firth"}, ["method="]),
        ("y ~ x + (1 | a)", {"penalty": "ridge"}, ["penalty="]),
        ("y ~ x + (1 | a)", {"weights": "w", "weight_type": "sampling"}, ["sampling weights"]),
        ("y ~ x + (1 | a) | b", {}, ["absorbed"]),
        ("y ~ x + (1 | a)", {"quadrature": 0}, ["quadrature=0"]),
        ("y ~ x + (1 | a)", {"quadrature": 1000}, ["quadrature=1000"]),
        ("y ~ x + (1 + x | a)", {"quadrature": 5}, ["single random intercept"]),
        ("y ~ x", {"quadrature": 5}, ["quadrature="]),
        ("y ~ x + (1 | one)", {}, ["'one'", "one level"]),
        ("y ~ x + (1 | row)", {}, ["'row'", "each row"]),
        ("odd ~ x + (1 | a)", {}, ["'a'", "never varies"]),
        ("y ~ x + (1 + one | a)", {}, ["'one'", "determined"]),
        ("y ~ x + (1 + factor(a) | b)", {}, ["24 coefficients", "limit"]),
    ],
)
def test_refusals(formula, options, words):
    d = ROWS.assign(one=1, row=ROWS.index, odd=ROWS.a % 2)
    with pytest.raises(GlmError, match=mentions(*words)):
        d.glm.fit(formula, **{"family": "binomial"} | options)


def test_calls_that_do_not_apply(logit):
    with pytest.raises(GlmError, match="random effects"):
        logit.goodness_of_fit()
    with pytest.warns(pdlogit.SeparationWarning), pytest.raises(GlmError, match="drop1"):
        ROWS.assign(x=ROWS.y).glm.logit("y ~ x + (1 | a)").tidy(conf_method="profile")
    with pytest.raises(GlmError, match="no random effects"):
        ROWS.glm.logit("y ~ x").variance_components()


def test_few_levels_are_named():
    with pytest.warns(pdlogit.InferenceWarning, match=mentions("'f'", "3 levels")):
        ROWS.glm.poisson("k ~ x + (1 | f)")


def test_only_crossed_levels_are_limited(monkeypatch):
    monkeypatch.setattr(checks, "MAX_CROSSED", 5)
    monkeypatch.setattr(chunks, "CHUNK_CORE", 5)
    with pytest.raises(GlmError, match=mentions("'b' has 8", "'a'", "limit of 5")):
        ROWS.glm.poisson("k ~ x + (1 | a) + (1 | b)")
    assert len(ROWS.glm.poisson("k ~ x + (1 | a / c)").variance_components()) == 2


def test_dask_is_refused_for_fitting_and_served_for_predicting(logit):
    dd = pytest.importorskip("dask.dataframe")

    parts = dd.from_pandas(ROWS, npartitions=2)
    with pytest.raises(GlmError, match=mentions("random effects", "Dask")):
        parts.glm.logit("y ~ x + (1 | a)")
    assert_close(logit.predict(parts).compute(scheduler="sync"), logit.predict())
