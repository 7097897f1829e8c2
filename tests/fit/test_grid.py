"""Every family, under every complication, answers every call soundly or says why it cannot."""

import pickle
import re
from functools import cache
from operator import attrgetter, methodcaller

import numpy as np
import pandas as pd
import pytest
from helpers import RESPONSES, assert_close, assert_same_table, fit_family, quietly, sample, stat

import pdlogit
from pdlogit import GlmError

COMPLICATIONS = ["plain", "weights", "offset", "aliasing", "separation"]
GRID = [
    (family, complication)
    for family in RESPONSES
    for complication in COMPLICATIONS
    if not (complication == "separation" and family in ("gaussian", "gamma"))
]

CALLS = {
    **{name: attrgetter(name) for name in ["coef", "vcov", "history"]},
    **{
        name: methodcaller(name)
        for name in [
            "tidy",
            "odds_ratios",
            "glance",
            "dropped",
            "predict",
            "predict_interval",
            "residuals",
            "augment",
            "confusion",
            "metrics",
            "roc",
            "calibration",
            "anova",
            "drop1",
            "marginal_effects",
            "goodness_of_fit",
            "vif",
        ]
    },
    "profile": methodcaller("tidy", conf_method="profile"),
    "predict_link": methodcaller("predict", type="link"),
    "predict_class": methodcaller("predict", type="class"),
    "cross_check": methodcaller("cross_check", "g"),
    "contrasts": methodcaller("contrasts", "g"),
    "risk_ratios": methodcaller("marginal_effects", scale="ratio"),
    "simulate": methodcaller("simulate", n=2, seed=0),
    "wald": lambda fit: fit.wald("mid:x = 0" if "outcome" in fit.tidy() else "x = 0"),
    "compare": lambda fit: pdlogit.compare(first=fit, second=fit),
}

EVERY_FAMILY = "coef vcov history tidy glance dropped predict augment cross_check wald anova drop1 "
EVERY_FAMILY += "marginal_effects simulate compare "
ONE_MEAN = "residuals predict_interval predict_link profile contrasts vif "
CLASSES = "confusion metrics predict_class odds_ratios "
NEVER_REFUSED = dict.fromkeys(RESPONSES, EVERY_FAMILY + ONE_MEAN) | {
    "binomial": " ".join(CALLS),
    "multinomial": EVERY_FAMILY + CLASSES,
    "ordinal": EVERY_FAMILY + CLASSES,
    # A quasi-likelihood has no distribution to draw from.
    "quasibinomial": EVERY_FAMILY.replace("simulate", "") + ONE_MEAN + CLASSES,
    "quasipoisson": EVERY_FAMILY.replace("simulate", "") + ONE_MEAN,
}

GLOSSARY = ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
COLUMNS = {
    "tidy": " ".join(GLOSSARY),
    "profile": " ".join(GLOSSARY),
    "odds_ratios": "term odds_ratio conf_low conf_high p_value",
    "history": "iteration deviance step",
    "dropped": "column n_missing share n_only",
    "glance": "family link event nobs n_dropped rank df_null df_residual null_deviance deviance "
    "pseudo_r_squared log_likelihood aic bic dispersion statistic df p_value n_clusters "
    "iterations separated boundary",
    "cross_check": "n observed fitted difference",
    "roc": "threshold sensitivity specificity precision",
    "calibration": "bin n observed fitted conf_low conf_high",
    "wald": "estimate std_error statistic df p_value",
    "anova": "term df residual_deviance statistic p_value",
    "drop1": "term df residual_deviance statistic p_value",
    "marginal_effects": "term contrast estimate std_error p_value conf_low conf_high",
    "contrasts": "estimate std_error p_value",
    "goodness_of_fit": "test statistic df p_value",
    "vif": "term df gvif",
}
BY_ROW = "predict predict_link predict_class predict_interval residuals augment simulate"


@cache
def fitted(family, complication):
    frame, right = sample().set_axis(np.arange(200)[::-1] // 2), "x + z + g"
    frame.iloc[5, frame.columns.get_loc("x")] = np.nan
    options = {"weights": {"weights": "w"}, "offset": {"offset": "off"}}.get(complication, {})
    frame["off"] = (frame.off + 0.3) / 10  # small and positive, for the inverse link
    if complication == "aliasing":
        right += " + total"
    if complication == "separation":
        frame.loc[frame.g == "c", RESPONSES[family]] = "low" if RESPONSES[family] == "o" else 0
    try:
        with quietly():
            return frame, fit_family(frame, family, right, **options)
    except GlmError:
        if (family, complication) != ("multinomial", "offset"):
            raise
        return frame, None  # one offset does not say which outcome it moves


def assert_sound(table, finite):
    """Figures lie in their ranges, and no large number stands in for an infinite one."""
    numbers = table.select_dtypes("number").astype(float)
    if numbers.columns.nlevels > 1:  # By outcome as well: check each outcome's own table.
        level = numbers.columns.names.index("outcome")
        for outcome in numbers.columns.unique(level):
            assert_sound(numbers.xs(outcome, axis=1, level=level), finite)
        return
    for name in numbers.columns.intersection(["p_value", "leverage", "auc", "accuracy"]):
        assert numbers[name].dropna().between(0, 1).all(), name
    for name in numbers.columns.intersection(["estimate", "std_error"]):
        assert (numbers[name][np.isfinite(numbers[name])].abs() < 15).all(), name
    if "std_error" in numbers:
        assert not (numbers.std_error < 0).any()
    if {"estimate", "conf_low", "conf_high"} <= set(numbers):
        assert not (numbers.conf_low > numbers.estimate).any()
        assert not (numbers.conf_high < numbers.estimate).any()
    if finite:
        assert np.isfinite(numbers.filter(GLOSSARY).to_numpy()).all()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("family", "complication"), GRID)
def test_call_gives_a_sound_table_or_a_reason(family, complication, call, capsys):
    frame, fit = fitted(family, complication)
    if fit is None:
        pytest.skip("a multinomial fit refuses an offset")
    regular = complication not in ("aliasing", "separation")
    try:
        with quietly():
            result = CALLS[call](fit)
    except GlmError as error:
        required = NEVER_REFUSED[family] if complication == "plain" else "tidy glance predict"
        assert call not in required.split(), error
        assert len(str(error).split()) > 3
        return
    assert type(result) in (pd.DataFrame, pd.Series)
    assert len(result) or call in ("dropped", "goodness_of_fit", "history")
    if call in BY_ROW.split():
        assert result.index.equals(frame.index)
        result = result[frame.x.notna().to_numpy()]
        assert call == "augment" or not regular or result.notna().to_numpy().all()
    if call in COLUMNS:
        assert result.index.equals(pd.RangeIndex(len(result)))
        assert set(COLUMNS[call].split()) <= set(result.columns)
        assert all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in result.columns)
        assert "outcome" not in result or call == "cross_check" or result.columns[0] == "outcome"
    assert_sound(pd.DataFrame(result), finite=regular and call != "goodness_of_fit")
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("family", "complication"), GRID)
def test_fit_describes_itself_and_survives_pickling(family, complication):
    frame, fit = fitted(family, complication)
    if fit is None:
        pytest.skip("a multinomial fit refuses an offset")
    assert stat(fit, "separated") == (complication == "separation")
    are_counts = complication == "weights" and RESPONSES[family] == "o"
    nobs = frame.w[frame.x.notna().to_numpy()].sum() if are_counts else 199
    assert (stat(fit, "nobs"), stat(fit, "n_dropped")) == (nobs, 1)
    assert "g[T.b]" in repr(fit)
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())
    assert_same_table(copy.augment(), fit.augment())
    assert_close(copy.predict(frame), fit.predict())
