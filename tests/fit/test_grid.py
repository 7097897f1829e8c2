"""Every family, under every complication, answers every call soundly or says why it cannot."""

import pickle
import re
from functools import cache
from operator import attrgetter, methodcaller

import numpy as np
import pandas as pd
import pytest
from helpers import RESPONSES, assert_close, assert_same_table, fit_family, quietly, sample, stat
from paths import PATHS, forced

import pdlogit
from pdlogit import GlmError

COMPLICATIONS = ["plain", "weights", "offset", "aliasing", "separation"]
GRID = [
    (family, complication)
    for family in RESPONSES
    for complication in COMPLICATIONS
    if not (complication == "separation" and family in ("gaussian", "gamma"))
    and (family, complication) != ("multinomial", "offset")  # It is refused.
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

NUMBERS = ["gaussian", "poisson", "quasipoisson", "negative_binomial", "gamma", "tweedie"]
#: The only refusals: the families that each call refuses, and the words of its reason.
REFUSALS = {
    "odds_ratios": (NUMBERS, "logit link"),
    **dict.fromkeys(["confusion", "roc", "predict_class"], (NUMBERS, "binary response")),
    "simulate": (["quasibinomial", "quasipoisson"], "no distribution"),
    "goodness_of_fit": (
        ["quasibinomial", "quasipoisson", "gaussian", "gamma", "tweedie", "multinomial"],
        "No test of fit",
    ),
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
    with quietly():
        return frame, fit_family(frame, family, right, **options)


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
    regular = complication not in ("aliasing", "separation")
    refused, reason = REFUSALS.get(call, ([], ""))
    if family in refused:
        with pytest.raises(GlmError, match=reason):
            CALLS[call](fit)
        return
    with quietly():
        result = CALLS[call](fit)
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
    assert stat(fit, "separated") == (complication == "separation")
    are_counts = complication == "weights" and RESPONSES[family] == "o"
    nobs = frame.w[frame.x.notna().to_numpy()].sum() if are_counts else 199
    assert (stat(fit, "nobs"), stat(fit, "n_dropped")) == (nobs, 1)
    assert "g[T.b]" in repr(fit)
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())
    assert_same_table(copy.augment(), fit.augment())
    assert_close(copy.predict(frame), fit.predict())


#: They take many fits, or say how one went.
NOT_COMPARED = ["history", "profile", "anova", "compare"]


@pytest.mark.parametrize(
    "path", ["sparse tables", "eliminated", "sparse border", "blocks", "collapsed"]
)
@pytest.mark.parametrize(("family", "complication"), [c for c in GRID if c[1] != "plain"])
def test_every_path_gives_the_same_tables(family, complication, path):
    with forced(PATHS[path]), quietly():
        got = tables_of(fitted.__wrapped__(family, complication)[1], family)
    for call, expected in tuned_tables(family, complication).items():
        try:
            assert_same_table(got[call], expected)
        except AssertionError as error:
            error.add_note(f"The call is {call!r}.")
            raise


def tables_of(fit, family):
    allowed = (call for call in CALLS if family not in REFUSALS.get(call, ([], ""))[0])
    return {call: CALLS[call](fit) for call in allowed if call not in NOT_COMPARED}


@cache
def tuned_tables(family, complication):
    with quietly():
        return tables_of(fitted(family, complication)[1], family)
