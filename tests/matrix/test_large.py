"""Frames large enough for blocks, threads, subsamples, collapsed rows and wide factors."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, estimates, fit_family, stat
from scipy import sparse
from scipy.special import expit

from pdlogit import AliasWarning, SeparationWarning
from pdlogit.runtime import thresholds

ROWS, SHOPS = 150_000, 400


@pytest.fixture(scope="module")
def big():
    rng = np.random.default_rng(0)
    x, z, shop = rng.normal(size=ROWS), rng.uniform(1, 5, ROWS), rng.integers(SHOPS, size=ROWS)
    g = rng.choice(["a", "b", "c"], ROWS)
    eta = 0.8 * x - 0.2 * z + 0.5 * (g == "b") + rng.normal(0.4, 0.4, SHOPS)[shop]
    return pd.DataFrame(
        {
            "y": (rng.random(ROWS) < expit(eta)).astype(int),
            "k": rng.poisson(np.exp(eta / 2)),
            "x": x,
            "z": z,
            "g": g,
            "shop": pd.Categorical(shop),
            "w": rng.integers(1, 4, ROWS),
        }
    )


def assert_at_the_maximum(fit, frame, response, variance, factors):
    """One more Newton step on explicit dummies goes nowhere, and has the same errors."""
    blocks = [np.ones((len(frame), 1)), frame[["x", "z"]].to_numpy()]
    for name in factors:
        codes, levels = pd.factorize(frame[name], sort=True)
        blocks.append(sparse.identity(len(levels), format="csr")[codes][:, 1:])
    x = sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    mean, w = fit.predict().to_numpy(), frame.w.to_numpy()
    covariance = np.linalg.inv((x.T @ sparse.diags(w * variance(mean)) @ x).toarray())
    step = covariance @ (x.T @ (w * (frame[response].to_numpy() - mean)))
    assert_close(x @ fit.coef.to_numpy(), fit.predict(type="link"))
    assert_close(estimates(fit), np.column_stack([fit.coef + step, np.sqrt(covariance.diagonal())]))
    assert_close(fit.vcov, covariance)


@pytest.mark.parametrize("factors", [[], ["g"], ["shop", "g"]], ids=str)
@pytest.mark.parametrize(
    ("family", "response", "variance"),
    [("binomial", "y", lambda p: p * (1 - p)), ("poisson", "k", lambda mean: mean)],
)
def test_fit_reaches_the_maximum(big, family, response, variance, factors):
    fit = fit_family(big, family, " + ".join(["x", "z", *factors]), weights="w")
    assert_at_the_maximum(fit, big, response, variance, factors)


def test_sorted_rows_with_rare_events_and_a_rare_level(big):
    rare = big.assign(y=big.y * (big.index % 2000 == 0)).sort_values(["y", "x"])
    rare.iloc[[1, 2, -2], rare.columns.get_loc("g")] = "d"
    fit = rare.glm.logit("y ~ x + z + g", weights="w")
    assert_at_the_maximum(fit, rare, "y", lambda p: p * (1 - p), ["g"])


@pytest.mark.parametrize("right", ["x + z + g", "g * h"])
@pytest.mark.parametrize("collapses", [True, False])
def test_many_copies_of_the_sample_equal_frequency_weights(
    df, family, right, collapses, monkeypatch
):
    if not collapses:  # They then go through the pilot, the secants and several blocks.
        monkeypatch.setattr(thresholds, "COLLAPSE_ROWS", np.inf)
        monkeypatch.setattr(thresholds, "BLOCK_ROWS", 10_000)
    copies = fit_family(pd.concat([df] * 220), family, right)
    assert (copies._results.first.frame.data.size <= 200) == collapses
    counted = fit_family(df.assign(n=220), family, right, weights="n", weight_type="frequency")
    assert_same_fit(copies, counted)
    for name in ["nobs", "df_residual", "deviance", "null_deviance", "aic", "bic"]:
        assert_close(stat(copies, name), stat(counted, name))


def test_same_digits_from_run_to_run(big):
    first, second = (big.glm.logit("y ~ x + z + g + shop").tidy() for _ in range(2))
    assert first.equals(second)


@pytest.mark.parametrize("pure", [{7: 0, 123: 1, 399: 0}, {0: 1, 50: 0}], ids=str)
def test_pure_levels_among_hundreds(big, pure):
    forced = big.shop.astype(int).map(pure)
    frame = big.assign(y=forced.fillna(big.y))
    with pytest.warns(SeparationWarning):
        fit = frame.glm.logit("y ~ x + g + shop")
    rest = frame[forced.isna()].glm.logit("y ~ x + g + shop")
    if 0 in pure:  # every other level is infinitely far below a reference of all events
        expected = pd.Series(-np.inf, fit.coef.index)
        expected["Intercept"] = np.inf
        expected.iloc[1:4] = rest.coef.iloc[1:4]
    else:
        expected = rest.coef.reindex(fit.coef.index)
        for shop, outcome in pure.items():
            expected[f"shop[T.{shop}]"] = np.inf if outcome else -np.inf
    assert_close(fit.coef, expected)
    assert_close(estimates(fit)[1:4], estimates(rest)[1:4])
    assert_close(fit.predict(frame), forced.fillna(rest.predict()))


def test_complete_separation(big):
    frame = big.assign(y=big.x + big.z > 3)
    with pytest.warns(SeparationWarning):
        fit = frame.glm.logit("y ~ x + z")
    assert fit.coef.tolist() == [-np.inf, np.inf, np.inf]
    assert_close(fit.predict(), frame.y)


def test_one_row_undoes_separation(big):
    frame = big.assign(y=(big.x > 0) ^ (big.index == 77_777))
    fit = frame.glm.logit("y ~ x + z", weights="w")
    assert_at_the_maximum(fit, frame, "y", lambda p: p * (1 - p), [])


def test_column_that_is_zero_in_all_but_three_rows_separates(big):
    rows = big.index[big.y == 1][[11, 40_001, 60_003]]
    frame = big.assign(dose=big.z.where(big.index.isin(rows), 0))
    with pytest.warns(SeparationWarning, match="dose"):
        fit = frame.glm.logit("y ~ x + dose")
    assert fit.coef["dose"] == np.inf
    assert_close(estimates(fit)[:2], estimates(frame.drop(index=rows).glm.logit("y ~ x")))


def test_number_that_is_constant_within_a_wide_factor(big):
    frame = big.assign(size=np.sqrt(big.shop.astype(int)))
    with pytest.warns(AliasWarning):
        fit = frame.glm.logit("y ~ size + x + shop")
    assert fit.coef.index[fit.coef.isna()].tolist() == ["size"]
    assert_close(fit.predict(), frame.glm.logit("y ~ x + shop").predict())


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_sparse_elimination_and_sums_by_pairs_of_outcomes(df, family, monkeypatch):
    plain = fit_family(df, family, "x + g + C(wave)")
    for name in ["KRONECKER_COLUMNS", "SPARSE_BORDER_COLUMNS"]:
        monkeypatch.setattr(thresholds, name, 0)
    assert_same_fit(fit_family(df, family, "x + g + C(wave)"), plain)
    monkeypatch.setattr(thresholds, "ELIMINATED_COLUMNS", 0)
    monkeypatch.setattr(thresholds, "SPARSE_BORDER_SHARE", 2)
    assert_same_fit(fit_family(df, family, "x + g + C(wave)"), plain)
