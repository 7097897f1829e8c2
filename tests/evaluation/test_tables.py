"""What the tables of a fit hold, worked out by hand from its coefficients and predictions."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, sample, stat
from scipy.stats import norm


@pytest.fixture(scope="module")
def fit():
    return sample().glm.logit("y ~ x + gappy + g")


@pytest.fixture
def scored(df, fit):
    return df.assign(p=fit.predict()).dropna()


def test_exponentiate_moves_estimate_error_and_interval(fit):
    plain, raised = fit.tidy(conf_level=0.8), fit.tidy(conf_level=0.8, exponentiate=True)
    moved = ["estimate", "conf_low", "conf_high"]
    assert_close(plain.conf_high, plain.estimate + norm.ppf(0.9) * plain.std_error)
    assert_close(raised[moved], np.exp(plain[moved]))
    assert_close(raised.std_error, raised.estimate * plain.std_error)
    assert_close(raised.p_value, plain.p_value)


@pytest.mark.parametrize("conf_method", ["wald", "profile"])
def test_odds_ratios_are_the_exponentiated_table(fit, conf_method):
    options = {"conf_level": 0.9, "conf_method": conf_method}
    raised = fit.tidy(exponentiate=True, **options).rename(columns={"estimate": "odds_ratio"})
    columns = ["term", "odds_ratio", "conf_low", "conf_high", "p_value"]
    assert_same_table(fit.odds_ratios(**options), raised[columns])


def test_glance_names_the_model(fit):
    row = fit.glance().iloc[0]
    assert (row.family, row.link, row.event) == ("binomial", "logit", 1)
    assert_close(row.pseudo_r_squared, 1 - row.deviance / row.null_deviance)


def test_history_descends_to_the_deviance(fit):
    deviance = fit.history.deviance
    assert (deviance.diff().dropna() < 1e-9).all()
    assert_close(deviance.iloc[-1], stat(fit, "deviance"))


def test_dropped_is_missing_for_the_columns_in_use(df, fit):
    expected = df.glm.missing(["y", "x", "gappy", "g"])
    assert_same_table(fit.dropped().sort_values("column"), expected.sort_values("column"))


def test_row_without_a_response_is_still_predicted(df):
    fit = df.assign(y=df.y.mask(df.index == 3)).glm.logit("y ~ x")
    assert_close(fit.predict(), fit.predict(df))
    assert fit.residuals().isna().tolist() == (df.index == 3).tolist()


def test_augment_adds_columns_to_the_frame(df, fit):
    added = ["fitted", "linear_predictor", "residual"]
    own, new = fit.augment(), fit.augment(df, prefix="m_")
    assert list(own.columns) == [*df.columns, *added, "leverage", "cooks_distance", "std_residual"]
    assert list(new.columns) == [*df.columns, *(f"m_{name}" for name in added)]
    assert_close(new.iloc[:, -3:], own[added])
    assert_close(own[added[:2]], np.column_stack([fit.predict(), fit.predict(type="link")]))


def test_cross_check_by_level(fit, scored):
    groups, table = scored.groupby(["h", "g"]), fit.cross_check("h", "g")
    assert_close(table.n, groups.size())
    assert_close(table[["observed", "fitted"]], groups[["y", "p"]].mean())
    assert_close(table.difference.abs(), (table.observed - table.fitted).abs())


@pytest.mark.parametrize("call", [lambda f: f.cross_check("z"), lambda f: f.calibration(bins=7)])
def test_quantile_bins_share_out_the_rows(fit, scored, call):
    table = call(fit)
    assert table.n.sum() == len(scored)
    assert 1 < len(table) < len(scored) / 5
    assert table.n.max() - table.n.min() <= 2
    assert_close(table.n @ table[["observed", "fitted"]], scored.y.sum())


def test_confusion_counts_a_tie_with_the_threshold_as_the_event(fit, scored):
    threshold = scored.p.iloc[10]
    expected = pd.crosstab(scored.p >= threshold, scored.y, margins=True)
    assert_close(fit.confusion(threshold=threshold, margins=True), expected)


def test_confusion_on_new_rows_keeps_every_label(fit, scored):
    events = scored[scored.y == 1]
    assert_close(fit.confusion(events, threshold=0), [[0, 0], [0, len(events)]])
    assert_close(fit.confusion(normalize="all"), fit.confusion() / len(scored))


def test_roc_holds_the_metrics_at_each_threshold(fit):
    curve, rates = fit.roc(), ["sensitivity", "specificity", "precision"]
    for _, point in curve[curve.threshold.between(0, 1)].iloc[5::40].iterrows():
        assert_close(fit.metrics(threshold=point.threshold)[rates].iloc[0], point[rates])
    assert curve.sensitivity.max() == 1


def test_losses_are_exact_in_the_tails(df):
    fit = df.assign(off=np.where(df.index == df.y.idxmax(), -800, 0)).glm.logit(
        "y ~ x", offset="off"
    )
    margin = fit.predict(type="link") * (2 * df.y - 1)
    assert_close(stat(fit, "deviance"), 2 * np.logaddexp(0, -margin).sum())
    assert_close(fit.residuals() ** 2, 2 * np.logaddexp(0, -margin))


def test_summary_reads_like_rs(df):
    df = df.assign(y=np.where(df.y, "cured", "ill"), g=df.g.replace("a", "aspirin"))
    fit = df.glm.logit("y ~ x + gappy + g", event="cured")
    text = str(fit.summary())
    for part in [*fit.coef.index, "***", "Median", "deviance", "cured", "aspirin", "18"]:
        assert part in text


def test_summary_of_a_linear_probability_model(df):
    fit = df.glm.lpm("edge ~ 0 + z + x")
    text = str(fit.summary())
    (line,) = (line for line in text.splitlines() if "outside" in line)
    assert str((~fit.predict().between(0, 1)).sum()) in line
    assert "uncentred" in text.lower()
