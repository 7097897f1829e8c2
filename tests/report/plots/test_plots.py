"""What the plots draw, against the fit's own tables."""

import numpy as np
import pandas as pd
import pytest
from helpers import OUTCOMES, assert_close, fit_family, mentions, quietly

import pdlogit
from pdlogit import GlmError

matplotlib = pytest.importorskip("matplotlib", reason="matplotlib, the plot extra, is absent")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

ALONG = ("effect", "classification")
PLOTS = (*ALONG, "coefficients", "roc", "calibration", "confusion", "residuals", "gains")


@pytest.fixture(autouse=True)
def rendered():
    """Every figure must render without a warning, and the settings must be left alone."""
    before = dict(matplotlib.rcParams)
    yield
    try:
        for number in pyplot.get_fignums():
            pyplot.figure(number).draw_without_rendering()
    finally:
        pyplot.close("all")
    assert dict(matplotlib.rcParams) == before


def draw(fit, name, **options):
    return getattr(fit.plot, name)(*["x"] * (name in ALONG), **options)


def series(ax):
    return [line for line in ax.lines if not line.get_label().startswith("_")]


def observed(ax):
    return [c.get_offsets() for c in ax.collections if c.get_label() == "_observed"]


def legend(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_legend().get_texts()]


def caption(ax):
    return " ".join(ax.get_legend().get_title().get_text().split())


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def test_effect_is_margins(df, family):
    fit = fit_family(df, family)
    lines = series(fit.plot.effect("x"))
    x = lines[0].get_xdata()
    assert_close(x[[0, -1]], [df.x.min(), df.x.max()])
    expected = fit.margins(at={"x": x[::60]}).estimate
    assert_close(np.concatenate([line.get_ydata()[::60] for line in lines]), expected)


def test_effect_draws_the_band_and_the_rows(df):
    fit = df.glm.logit("y ~ x * g")
    ax = fit.plot.effect("x", at={"g": "b"}, conf_level=0.8)
    grid = pd.DataFrame({"x": ax.lines[0].get_xdata(), "g": "b"})
    band = fit.predict_interval(grid, conf_level=0.8)[["conf_low", "conf_high"]]
    assert_close(np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]), np.unique(band))
    assert_close(observed(ax)[0], df.loc[df.g == "b", ["x", "y"]])


@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"at": {"g": ["a", "c"], "z": [1, 3]}}])
@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_a_model_that_fits_exactly_passes_through_its_points(df, link, options):
    df["x"] += df.z + (df.g == "b")  # The raw means are confounded.
    eta = 0.3 * df.x - df.z + (df.g == "b")
    mean = {"logit": 1 / (1 + np.exp(-eta)), "log": np.exp(eta), "identity": eta}[link]
    family = {"logit": "quasibinomial", "log": "quasipoisson", "identity": "gaussian"}[link]
    ax = df.assign(y=mean).glm.fit("y ~ x + z + g", family).plot.effect("x", **options)
    for line, points in zip(series(ax), observed(ax), strict=True):
        assert_close(points[:, 1], np.interp(points[:, 0], *line.get_data()))


def test_a_wrong_model_misses_its_points(df):
    ax = df.assign(y=df.x**2 + df.z).glm.fit("y ~ x + z", "gaussian").plot.effect("x")
    (points,) = observed(ax)
    assert_close(points[:, 1], points[:, 0] ** 2 + df.z.mean(), atol=0.4)


def test_random_effects_do_not_hide_a_wrong_curve(df):
    df = df.assign(size=df.site - 8, k=df.k + (df.site - 8) ** 2)
    ax = df.glm.poisson("k ~ size + (1 | site)").plot.effect("size")
    (points,) = observed(ax)
    assert points[0, 1] > 4 * points[:, 1].min() < points[-1, 1]


def test_effect_by_a_second_variable(df):
    fit = df.glm.logit("y ~ x * g + z")
    ax = fit.plot.effect("x", by="g", observed=False)
    assert (legend(ax), caption(ax)) == (["g = a", "g = b", "g = c"], "Adjusted for z.")
    assert not observed(ax)
    expected = fit.margins(by="g", at={"x": df.x.max()}).estimate
    assert_close([line.get_ydata()[-1] for line in series(ax)], expected)


def test_a_number_with_two_values_is_two_levels(df):
    fit = df.glm.poisson("k ~ y + x")
    ax = fit.plot.effect("y")
    assert ticks(ax.xaxis) == ["0", "1"]
    assert_close(series(ax)[0].get_ydata(), fit.margins("y").estimate)


def test_a_level_that_the_model_adds_has_its_point(df):
    ax = df.assign(g=df.g.mask(df.index < 30)).glm.logit("y ~ g", missing="fill").plot.effect("g")
    assert "(missing)" in ticks(ax.xaxis)
    assert_close(observed(ax)[0], series(ax)[0].get_xydata())


def test_effect_on_a_dask_frame(df):
    dask = pytest.importorskip("dask.dataframe", reason="Dask, an extra, is absent")
    frames = df, dask.from_pandas(df.sort_values("g"), 3)
    axes = [d.glm.logit("y ~ x + z + g").plot.effect("x", by="g") for d in frames]
    assert_close(*(np.concatenate(observed(ax)) for ax in axes))


def test_forest_of_marginal_effects(df):
    fit = df.glm.logit("y ~ x + g * h")
    ax = fit.plot.marginal_effects("g", by="h", scale="ratio")
    assert (ticks(ax.yaxis), legend(ax)) == (["g: a", "g: b", "g: c"], ["h = u", "h = v"])
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Risk ratio (95% interval)")
    drawn = np.concatenate([line.get_xdata() for line in series(ax)])
    assert_close(drawn, fit.marginal_effects("g", by="h", scale="ratio").estimate)


def test_path_marks_the_chosen_strength(df):
    fit = df.glm.logit("y ~ x + z + g", penalty="lasso", strength="1se", folds=3)
    curve, _, dot = fit.plot.path().lines
    assert_close(curve.get_xydata(), fit.path()[["strength", "cv_deviance"]])
    assert_close(dot.get_xdata(), fit.glance().strength)
    with pytest.raises(GlmError, match="strength='cv'"):
        df.glm.logit("y ~ x", penalty="ridge", strength=0.1).plot.path()


def test_caterpillar_is_group_effects_in_order(df):
    fit = df.assign(k=df.k * (1 + df.site % 4)).glm.poisson("k ~ x + (1 | site)")
    ax, table = fit.plot.group_effects(), fit.group_effects().sort_values("estimate")[::-1]
    assert ticks(ax.yaxis) == [str(level) for level in table.level]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_close(ends[:, 1], table.estimate + 1.959964 * table.std_error)
    with pytest.raises(GlmError, match="Did you mean 'site'"):
        fit.plot.group_effects("sites")


@pytest.mark.parametrize("style", ["default", "ggplot", "dark_background", "fivethirtyeight"])
@pytest.mark.parametrize("shrink", [1, 0.65])
def test_words_stay_inside_their_subplot_and_off_the_data(df, style, shrink):
    fit = df.glm.logit("y ~ x * g + z")
    with pyplot.style.context(style):
        figure, axes = pyplot.subplots(2, 2, figsize=(10, 8), layout="constrained")
        fit.plot.effect("x", by="g", ax=axes[0, 0])
        fit.plot.residuals(ax=axes[0, 1])
        fit.plot.classification("z", ax=axes[1, 0])
        fit.plot.coefficients(exponentiate=True, ax=axes[1, 1])
        figure.set_size_inches(10 * shrink, 8 * shrink)
        figure.draw_without_rendering()
    for ax in axes.flat:
        marks = [line.get_xydata() for line in series(ax)] + observed(ax)
        marks += [c.get_offsets() for c in ax.collections if c.get_label()[0] != "_"]
        for words in filter(None, [ax.get_legend(), *ax.texts]):
            box = words.get_window_extent()
            assert ax.bbox.count_contains(box.corners()) == 4
            assert not box.count_contains(ax.transData.transform(np.concatenate(marks)))


def test_a_legend_keeps_its_style_in_a_smaller_figure(df):
    with pyplot.style.context("dark_background"):
        ax = df.glm.logit("y ~ x * g + z").plot.effect("x", by="g")
    first = ax.get_legend()
    ax.figure.set_size_inches(4, 3)
    ax.figure.draw_without_rendering()
    assert ax.get_legend() is not first
    assert ax.get_legend().get_title().get_color() == "white"


def test_what_the_user_sets_outlasts_a_smaller_figure(df):
    fit = df.glm.logit("y ~ x * g + z")
    limited, titled = fit.plot.effect("x", by="g"), fit.plot.effect("x", by="g")
    limited.set_ylim(0, 1)
    titled.get_legend().set_title("Mine")
    for ax in (limited, titled):
        ax.figure.set_size_inches(4, 3)
        ax.figure.draw_without_rendering()
    assert (limited.get_ylim(), caption(titled)) == ((0, 1), "Mine")


@pytest.mark.parametrize(("size", "brackets"), [((6, 3), {1}), ((2, 3), {0}), ((6, 0.8), set())])
def test_a_forest_shows_only_numbers_that_can_be_read(df, size, brackets):
    ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    df.glm.logit("y ~ x * g + z").plot.coefficients(ax=ax)
    shown = [text for text in ax.texts if text.get_visible() and "ref" not in text.get_text()]
    assert {text.get_text().count("(") for text in shown} == brackets
    assert all(text.get_fontsize() >= 6 for text in shown)


def test_the_levels_along_a_narrow_axis_do_not_touch(df):
    ax = pyplot.figure(figsize=(2.5, 3)).add_subplot()
    df.assign(id=np.arange(len(df)) % 30).glm.lpm("y ~ C(id)").plot.effect("id", ax=ax)
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


def test_curves_have_one_kind_of_points():
    rows = pdlogit.datasets.simulate_logit(500, {"x": 1}, seed=1)
    rows["g"] = ["few"] * 100 + ["many"] * 400
    assert max(map(len, observed(rows.glm.logit("y ~ x * g").plot.effect("x", by="g")))) <= 10


def test_effect_of_a_factor_shows_the_weighted_shares(df):
    fit = df.assign(w=df.k + 1).glm.multinomial("o ~ g", weights="w", weight_type="frequency")
    ax, check = fit.plot.effect("g"), fit.cross_check("g")
    assert ticks(ax.xaxis) == sorted(set(df.g))
    assert [line.get_label() for line in series(ax)] == [f"outcome = {o}" for o in OUTCOMES]
    assert_close(np.concatenate([line.get_ydata() for line in series(ax)]), check.fitted)
    assert_close(np.concatenate(observed(ax))[:, 1], check.observed)


@pytest.mark.parametrize("convert", [lambda d: d, lambda d: d.dt.date])
def test_effect_of_a_date_has_a_date_axis(df, convert):
    days = pd.Series(pd.date_range("2020-01-01", periods=len(df), freq="W"))
    ax = df.assign(day=convert(days)).glm.poisson("k ~ day").plot.effect("day")
    assert matplotlib.dates.num2date(ax.lines[0].get_xdata()[0]).date() == days[0].date()
    assert "2021" in ticks(ax.xaxis)


def test_effect_says_why_an_aliased_column_has_no_curve(df):
    with quietly():
        ax = df.assign(twice=2 * df.x).glm.logit("y ~ x + twice").plot.effect("x")
    assert "aliasing" in caption(ax)


def test_a_line_shows_against_the_logistic_curve():
    students = pdlogit.datasets.study_hours()
    ax = students.glm.logit("passed ~ hours").plot.effect("hours")
    assert students.glm.lpm("passed ~ hours").plot.effect("hours", label="line", ax=ax) is ax
    curve, line = series(ax)
    assert curve.get_color() != line.get_color()
    assert ax.get_ylim()[1] > line.get_ydata().max() > 1
    assert legend(ax) == ["logit: passed ~ hours", "line", "observed"]
    assert len(observed(ax)) == 1


def test_fits_that_share_an_axes_share_its_levels(df):
    ax = df.glm.logit("y ~ x + z").plot.coefficients()
    df.glm.logit("y ~ z + k").plot.coefficients(ax=ax)
    assert ticks(ax.yaxis) == ["x", "z", "k"]
    assert series(ax)[1].get_ydata().round().tolist() == [1, 2]


def test_classification_marks_the_wrong_rows(df):
    fit = df.glm.logit("y ~ x + z")
    right, wrong = fit.plot.classification("x", threshold=0.3).collections
    rows = pd.DataFrame({"x": df.x, "p": fit.predict()})
    is_right = fit.predict(type="class", threshold=0.3) == df.y
    assert_close(right.get_offsets(), rows[is_right])
    assert_close(wrong.get_offsets(), rows[~is_right])


@pytest.mark.parametrize("formula", ["y ~ x", "cbind(k, burst) ~ x", "o ~ x"])
def test_classification_reports_the_weighted_accuracy(df, formula):
    family = "multinomial" if formula[0] == "o" else "binomial"
    fit = df.assign(w=df.k + 1).glm.fit(formula, family, weights="w")
    assert legend(fit.plot.classification("x"))[0] == f"right: {fit.metrics().accuracy[0]:.1%}"


@pytest.mark.parametrize("option", [None, "exponentiate", "odds_ratios"])
def test_forest_is_the_regression_table(df, option):
    fit, labels, is_ratio = df.glm.logit("y ~ x + g"), {"g": "Group"}, option is not None
    ax = fit.plot.coefficients(labels=labels, **{option: True} if option else {})
    table = fit.tidy(exponentiate=is_ratio)[1:]
    assert ticks(ax.yaxis) == ["x", "Group: a", "Group: b", "Group: c"]
    assert ax.get_xscale() == ("log" if is_ratio else "linear")
    assert_close(ax.lines[0].get_xydata(), np.column_stack([table.estimate, [0, 2, 3]]))
    ends = np.array(ax.collections[1].get_segments())[:, :, 0]
    assert_close(ends, table[["conf_low", "conf_high"]])
    cells = pdlogit.regression_table({"": fit}, exponentiate=is_ratio).iloc[:4, 0]
    assert numbers(ax) == cells.tolist()


def numbers(ax):
    texts = sorted(ax.texts, key=lambda text: text.get_position()[1])
    return [text.get_text().replace("\N{MINUS SIGN}", "-") for text in texts]


def test_forest_takes_coefficients_or_variables(df):
    plot = df.glm.poisson("k ~ x + g").plot
    assert ticks(plot.coefficients(terms="Intercept").yaxis) == ["Intercept"]
    assert ticks(plot.coefficients(terms="g[T.c]").yaxis) == ["g: a", "g: c"]
    ax = plot.coefficients(terms="g", exponentiate=True, conf_level=0.9)
    assert (len(ax.texts), ax.get_xlabel()) == (3, "Rate ratio (90% interval)")
    with pytest.raises(GlmError, match="cannot share"):
        plot.coefficients(ax=ax)


def test_forest_has_words_for_what_is_not_finite(df):
    sure = df.assign(up=df.y * (df.index < 20), down=(1 - df.y) * (df.index < 20))
    with quietly():
        ax = sure.glm.logit("y ~ x + I(2 * x) + up + down").plot.coefficients()
    assert numbers(ax)[1:] == ["aliased", "inf (separation)", "-inf (separation)"]
    assert np.isfinite(ax.lines[0].get_xdata()).tolist() == [True, False, False, False]
    assert {line.get_marker(): line.get_ydata()[0] for line in ax.lines[1:]} == {">": 2, "<": 3}


def test_forest_of_many_terms_keeps_the_most_significant(df):
    fit = df.assign(id=df.index // 2).glm.fit("cost ~ C(id)", "gaussian")
    ax, table = fit.plot.coefficients(), fit.tidy()[1:]
    assert set(ticks(ax.yaxis)) == {f"id: {k}" for k in [0, *table.nsmallest(40, "p_value").index]}
    assert "40 most significant of 99" in caption(ax)


def test_gains_and_calibration_of_counts_are_by_exposure(df):
    fit = df.glm.poisson("k ~ x + g", exposure="t")
    table, line = fit.gains(bins=5), fit.plot.gains(bins=5).lines[0]
    assert_close(line.get_xydata()[1:].T, [table.exposure.cumsum() / df.t.sum(), table.captured])
    assert fit.plot.calibration().get_xlabel() == "Predicted rate"
    with pytest.raises(GlmError, match="negative"):
        df.glm.fit("x ~ z", "gaussian").plot.gains()


def test_scores_are_their_tables(df):
    fit, new = df.glm.logit("y ~ x + z"), df[:90]
    roc, ax = fit.roc(new), fit.plot.roc(new)
    assert_close(ax.lines[0].get_data(), [1 - roc.specificity, roc.sensitivity])
    assert f"AUC {fit.metrics(new).auc[0]:.3f}" in legend(ax)[0]
    points = fit.plot.calibration(new, bins=4).lines[0].get_xydata()
    assert_close(points, fit.calibration(new, bins=4)[["fitted", "observed"]])
    ax, counts = fit.plot.confusion(new, threshold=0.3), fit.confusion(new, threshold=0.3)
    assert_close(ax.images[0].get_array(), counts)
    assert [int(text.get_text()) for text in ax.texts] == counts.to_numpy().ravel().tolist()


def test_binned_residuals_and_their_band(df):
    fit = df.glm.logit("y ~ x + z")
    ax, table = fit.plot.residuals(bins=8), fit.calibration(bins=8)
    assert_close(ax.lines[0].get_data(), [table.fitted, table.observed - table.fitted])
    reach = 1.959964 * np.sqrt(table.fitted * (1 - table.fitted) / table.n)
    edge = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_close(np.unique(edge[edge > 0]), np.sort(reach))


def test_residuals_of_every_family(df, family):
    assert np.isfinite(fit_family(df, family).plot.residuals().dataLim.bounds).all()


@pytest.mark.parametrize("name", ["effect", "coefficients", "calibration", "residuals"])
def test_frequencies_draw_as_repeated_rows(df, name):
    weighted = df.glm.logit("y ~ x + z", weights="k", weight_type="frequency")
    repeated = df.loc[df.index.repeat(df.k)].glm.logit("y ~ x + z")
    assert_close(*(draw(fit, name).lines[0].get_xydata() for fit in (weighted, repeated)))


@pytest.mark.parametrize("name", PLOTS)
def test_perfect_separation(df, name):
    with quietly():
        fit = df.assign(y=df.x > 0).glm.logit("y ~ x + I(2 * x)")
    ax = pyplot.figure().add_subplot()
    assert draw(fit, name, ax=ax) is ax


@pytest.mark.parametrize("name", ["effect", "coefficients", "roc", "calibration", "residuals"])
def test_each_group_draws_as_it_would_alone(df, name):
    lines = series(draw(df.glm.logit("y ~ x", by="g"), name))
    for line, (level, rows) in zip(lines, df.groupby("g"), strict=True):
        assert line.get_label().startswith(f"g = {level}")
        assert_close(line.get_xdata(), draw(rows.glm.logit("y ~ x"), name).lines[0].get_xdata())


@pytest.mark.parametrize("name", PLOTS)
def test_a_loaded_fit_draws_from_new_rows(df, tmp_path, name):
    fit = df.glm.logit("y ~ x + g")
    fit.save(tmp_path / "fit.json")
    loaded, options = pdlogit.load(tmp_path / "fit.json"), {}
    if name != "coefficients":
        options = {"data": df}
        with pytest.raises(GlmError, match="data="):
            draw(loaded, name)
    assert_close(draw(loaded, name, **options).dataLim.bounds, draw(fit, name).dataLim.bounds)


def test_many_rows_make_few_marks():
    fit = pdlogit.datasets.simulate_logit(50_000, seed=0).glm.logit("y ~ x")
    for name in PLOTS:
        ax = draw(fit, name)
        marks = [line.get_xydata() for line in ax.lines] + [c.get_offsets() for c in ax.collections]
        assert sum(map(len, marks)) < 5000, name


def test_labels_stay_text(df):
    labels = [r"$\nonsense{$", "_hidden", "long\t" * 100]
    odd = df.assign(o=df.o.cat.rename_categories(labels), **{"_$^$": (labels * 70)[:200]})
    fit = odd.glm.multinomial("o ~ x + `_$^$`")
    for name in PLOTS:
        draw(fit, name)
    assert len(legend(fit.plot.effect("_$^$", label="_mine"))) == 4
    assert len(legend(odd.glm.logit("y ~ x", by="_$^$").plot.roc())) == 3


@pytest.mark.parametrize(
    ("call", "parts"),
    [
        (lambda d: d.glm.logit("y ~ x").plot.effect("z"), ["'z'", "'x'"]),
        (lambda d: d.glm.logit("y ~ x").plot.effect(d.x), ["not a predictor"]),
        (lambda d: d.glm.logit("y ~ x").plot.effect("x", at={"x": 1}), ["Leave it out"]),
        (lambda d: d.glm.logit("y ~ x + g").plot.effect("x", at={"g": "?"}), ["no level"]),
        (lambda d: d.glm.logit("y ~ x + z").plot.effect("x", by="z"), ["193 curves", "at="]),
        (lambda d: d.glm.logit("y ~ x").plot.group_effects(), ["no absorbed or random"]),
        (lambda d: d.glm.logit("y ~ x").plot.roc(ax=[]), ["Axes"]),
        (lambda d: d.glm.logit("y ~ x").plot.residuals(bins=0), ["bins"]),
        (lambda d: d.glm.logit("y ~ x").plot.coefficients(terms=["X"]), ["Did you mean 'x'"]),
        (lambda d: d.glm.probit("y ~ x").plot.coefficients(odds_ratios=True), ["logit link"]),
        (lambda d: d.glm.poisson("k ~ x").plot.classification("x"), ["binary"]),
        (lambda d: d.glm.logit("y ~ x", by="g").plot.confusion(), ["group(key)"]),
        (
            lambda d: d.assign(b=d.index % 11).glm.poisson("k ~ x", by="b").plot.effect("x"),
            ["11 series", "margins"],
        ),
    ],
)
def test_a_refusal_names_the_remedy_and_leaves_no_figure(df, call, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        call(df)
    assert not pyplot.get_fignums()


def test_counts_are_drawn_at_the_exposure_of_the_curve(df):
    ax = df.glm.poisson("k ~ g", exposure="t").plot.effect("g")
    assert_close(observed(ax)[0][:, 1], series(ax)[0].get_ydata())
