"""Poorly connected levels, redundant ones, and terms that the levels nearly or wholly determine."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, mentions, quietly, stat
from panels import assert_same_model, both, crossed, workers
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from pdlogit import AliasWarning, GlmError, InferenceWarning
from pdlogit.estimators.absorbed import levels, multilevel, panel, redundancy
from pdlogit.runtime import thresholds


def indicators(frame, names):
    rows = np.arange(len(frame))
    codes = (pd.factorize(frame[name])[0] for name in names)
    return sparse.hstack([sparse.csr_array((np.ones(len(rows)), (rows, c))) for c in codes], "csr")


def test_a_long_chain_of_firms_agrees_with_a_sparse_factorisation(monkeypatch):
    monkeypatch.setattr(levels, "_MAX_STEPS", 300)  # The diagonal alone takes thousands.
    frame = workers(8_000, 1_000, moving=0.2)
    effects, columns = indicators(frame, "abc"), frame[["x", "z", "t"]].to_numpy()
    normal = splu((effects.T @ effects + 1e-9 * sparse.eye_array(effects.shape[1])).tocsc())
    for _ in range(4):
        columns = columns - effects @ normal.solve(effects.T @ columns)
    slopes, squares = np.linalg.lstsq(columns[:, :2], columns[:, 2], None)[:2]
    fit = frame.glm.fit("t ~ x + z | a + b + c", "gaussian")
    assert_close(fit.coef, slopes, rtol=1e-9)
    assert_close(stat(fit, "deviance"), squares[0], rtol=1e-10)
    links = indicators(frame, "ab")
    count, sets = connected_components(links.T @ links)
    assert stat(fit, "rank") == 2 + links.shape[1] - count + 6 - 1
    assert "lower bound" not in str(fit.summary())
    with quietly():  # Each worker, in the firm of another.
        predicted = fit.predict(frame.assign(b=frame.b.to_numpy()[::-1]))
    assert predicted.notna().tolist() == (sets[frame.a] == sets[frame.a][::-1]).tolist()


@pytest.mark.parametrize(
    ("left", "family"), [("t ~ x", "gaussian"), ("k ~ x", "poisson"), ("y ~ x", "binomial")]
)
@pytest.mark.parametrize("path", ["diagonal", "multilevel", "too full"])
def test_workers_and_firms_by_every_path(monkeypatch, left, family, path):
    if path != "diagonal":
        monkeypatch.setattr(levels, "_PLAIN_STEPS", 0)
        monkeypatch.setattr(multilevel, "_DIRECT", 4)
    if path == "too full":
        monkeypatch.setattr(levels.LevelSystem, "schur", None)
    assert_same_model(*both(workers(120, 25), left, "a + b", family, cluster="a"))


def test_blocks_and_threads_change_nothing(monkeypatch):
    frame = crossed(3_000, 60, 55, 3)
    whole = frame.glm.poisson("k ~ x | a + b + c", cluster="a")
    monkeypatch.setattr(thresholds, "BLOCK_ROWS", 100)
    monkeypatch.setattr(levels, "_SHARE_ENTRIES", 100)
    monkeypatch.setattr(panel, "_SORTED_LEVELS", 10)
    monkeypatch.setattr(panel, "_BLOCK_CELLS", 200)
    monkeypatch.setattr(thresholds, "LEAST_BLOCK_ROWS", 10)
    assert_same_fit(frame.glm.poisson("k ~ x | a + b + c", cluster="a"), whole)


def test_levels_that_no_rows_connect_have_no_joint_prediction():
    frame = crossed(400, 20, 6)
    frame["b"] += 6 * (frame.a >= 10)
    fit, dummies = both(frame, "t ~ x", "a + b", "gaussian")
    assert stat(fit, "rank") == 1 + 20 + 12 - 2
    new = pd.DataFrame({"a": [0, 0, 15, 15], "b": [1, 7, 1, 7], "x": 0.5})
    with pytest.warns(InferenceWarning, match="2 complete rows"):
        predicted = fit.predict(new)
    assert predicted.isna().tolist() == [False, True, True, False]
    with quietly():
        assert_close(predicted, dummies.predict(new))


@pytest.fixture
def cohorts():
    return crossed(600, 12, 9).assign(c=lambda d: d.a - d.b)


def test_age_period_and_cohort_lose_one_more_degree_of_freedom(cohorts):
    fit, dummies = both(cohorts, "k ~ x", "a + b + c", "poisson")
    assert_same_model(fit, dummies)
    assert stat(fit, "rank") == 1 + 12 + 9 + cohorts.c.nunique() - 3
    with quietly():
        assert fit.predict(cohorts.assign(c=0)).isna().equals(cohorts.c != 0)


def test_a_large_design_says_when_its_rank_is_a_bound(cohorts, monkeypatch):
    exact = cohorts.glm.poisson("k ~ x | a + b + c")
    monkeypatch.setattr(redundancy, "MAX_FACTORISED", 0)
    bounded = cohorts.glm.poisson("k ~ x | a + b + c")
    assert stat(bounded, "df_residual") == stat(exact, "df_residual") - 1
    assert "lower bound" in str(bounded.summary())
    nested = cohorts.assign(c=cohorts.b // 3).glm.poisson("k ~ x | a + b + c")
    assert stat(nested, "rank") == 1 + 12 + 9 - 1
    assert "lower bound" not in str(nested.summary()) + str(exact.summary())


def test_terms_that_the_levels_determine_are_named():
    frame = workers(150, 20).assign(fixed=lambda d: np.sqrt(d.a) - 1e6 * d.b, none=0.0)
    with pytest.warns(AliasWarning, match=mentions("absorbed", "'fixed'", "'none'", "x + fixed")):
        fit = frame.glm.poisson("k ~ fixed + x + none + I(x + fixed) + z | a + b")
    assert fit.coef.isna().tolist() == [True, False, True, True, False]
    assert_close(
        fit.tidy().iloc[[1, 4], 1:], frame.glm.poisson("k ~ x + z | a + b").tidy().iloc[:, 1:]
    )
    with quietly():
        assert fit.predict(frame.assign(fixed=frame.fixed + 1e6)).isna().all()
        assert fit.marginal_effects("none").estimate.isna().all()


@pytest.mark.parametrize(("left", "family"), [("t", "gaussian"), ("y", "binomial")])
def test_a_term_with_little_to_itself_keeps_its_digits(left, family):
    frame = crossed(1_500, 40, 12).assign(x=lambda d: np.round(d.x * 1024) / 1024)
    plain = frame.glm.fit(f"{left} ~ x + z | a + b", family, cluster="a")
    far = frame.assign(x=frame.x + 1e9 + 1e7 * frame.a - 1e6 * frame.b)
    assert_same_fit(far.glm.fit(f"{left} ~ x + z | a + b", family, cluster="a"), plain)


def test_a_column_that_first_passes_for_strong():
    frame = crossed(500, 20, 8).assign(
        near=lambda d: d.x + 1e-5 * d.z, u=lambda d: d.z + d.k * 1e-4
    )
    assert_same_model(*both(frame, "t ~ x + near + z + u", "a + b", "gaussian"))


def test_the_response_may_lie_far_from_zero():
    frame = crossed(1_000, 50, 20).assign(t=lambda d: np.round(d.t * 1024) / 1024)
    fits = (d.glm.fit("t ~ x | a + b", "gaussian") for d in (frame, frame.eval("t = t + 1e9")))
    assert_same_fit(*fits)


def test_an_unseen_level_has_the_mean_effect(df):
    fit = df.glm.poisson("k ~ x | site + wave")
    new = df.head(1).assign(site=99)
    with pytest.raises(GlmError, match=mentions("site", "99")):
        fit.predict(new)
    everywhere = pd.concat([new] * len(df)).assign(site=df.site.to_numpy())
    expected = fit.predict(everywhere, type="link").mean()
    assert_close(fit.predict(new, type="link", unseen="average"), expected)


def test_a_large_factor_among_the_terms_is_refused():
    with pytest.raises(GlmError, match=mentions("'C(b)'", "2,000", "Absorb")):
        crossed(9_000, 10, 3_000).glm.fit("t ~ C(b) | a", "gaussian")
