"""Design-based errors: strata, finite populations and subsets."""

import pytest
from helpers import (
    assert_close,
    assert_same_fit,
    estimates,
    fit_family,
    mentions,
    quietly,
    recorded,
    stat,
)
from paths import PATHS, forced
from scipy import stats

from pdlogit import GlmError, InferenceWarning

SURVEY = {"weights": "t", "weight_type": "sampling"}
DESIGNS = {
    "strata": {"strata": "h"},
    "fpc": {"strata": "h", "fpc": "population"},
    "units": {"strata": "h", "cluster": "site"},
    "subset": {"strata": "h", "cluster": "site", "fpc": "population", "subset": "late"},
    "no_strata": {"cluster": "site", "subset": "late"},
}


@pytest.fixture
def df(df):
    return df.assign(population=df.h.map({"u": 150, "v": 400}), late=(df.wave > 2) & (df.site != 3))


@pytest.mark.parametrize("path", ["spelt out", "eliminated", "blocks", "collapsed"])
@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
@pytest.mark.parametrize("design", DESIGNS)
def test_matches_svyglm(df, design, family, path):
    with forced(PATHS[path]):
        fit = fit_family(df, family, "x + gappy + g", **SURVEY, **DESIGNS[design])
    assert_close(estimates(fit), recorded("designs")["survey"][design][family])


def test_tests_have_units_less_strata_as_df(df, family):
    fit = fit_family(df, family, **SURVEY, **DESIGNS["subset"])
    freedom, table = df.groupby(["h", "site"]).ngroups - 2, fit.tidy()
    assert_close(table.p_value, 2 * stats.t.sf(table.statistic.abs(), freedom))
    assert_close(stat(fit, "p_value"), stats.f.sf(stat(fit, "statistic"), stat(fit, "df"), freedom))
    effects = fit.marginal_effects()
    assert_close(effects.p_value, 2 * stats.t.sf(effects.statistic.abs(), freedom))


def test_one_stratum_is_the_clustered_sandwich(df, family):
    design = fit_family(df.assign(all=1), family, **SURVEY, strata="all", cluster="site")
    assert_same_fit(design, fit_family(df, family, **SURVEY, cluster="site"))


def test_rows_outside_the_subset_are_neither_fitted_nor_incomplete(df):
    fit = df.glm.logit("y ~ scale(gappy)", **SURVEY, subset="late")
    inside = df[df.late].glm.logit("y ~ scale(gappy)", **SURVEY)
    assert_close(fit.coef, inside.coef)
    assert_close(fit.glance()[["nobs", "n_dropped"]], inside.glance()[["nobs", "n_dropped"]])
    assert fit.residuals()[~df.late].isna().all()


def test_a_separated_level_leaves_the_other_errors(df):
    with quietly():
        fit = df.assign(y=df.y.mask(df.g == "c", 0)).glm.logit("y ~ x + g", **SURVEY, strata="h")
    rest = df.assign(rest=df.g != "c").glm.logit("y ~ x + g", **SURVEY, strata="h", subset="rest")
    assert_close(estimates(fit)[:3], estimates(rest))


@pytest.mark.parametrize("design", DESIGNS)
def test_on_dask(df, design):
    dd = pytest.importorskip("dask.dataframe")
    fits = (
        d.glm.logit("y ~ x + gappy", **SURVEY, **DESIGNS[design])
        for d in (dd.from_pandas(df, 3), df)
    )
    assert_same_fit(*fits)


def test_a_lone_unit_is_refused_unless_it_was_certain(df):
    df = df.assign(s=df.h.mask(df.site == 1, "lonely"))
    with pytest.raises(GlmError, match=mentions("lonely", "single")):
        df.glm.logit("y ~ x", **SURVEY, strata="s", cluster="site")
    certain = df.assign(population=df.population.mask(df.site == 1, 1))
    fit = certain.glm.logit("y ~ x", **SURVEY, strata="s", cluster="site", fpc="population")
    assert (fit.tidy().std_error > 0).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"strata": "h"}, "sampling"),
        (SURVEY | {"strata": "h", "cov": "HC3"}, "cov"),
        (SURVEY | {"strata": "h", "by": "g"}, "subset="),
        (SURVEY | {"strata": "h", "cluster": ["site", "wave"]}, "first-stage"),
        (SURVEY | {"strata": "g", "fpc": "population"}, "one value"),
        (SURVEY | {"strata": "wave", "fpc": "wave"}, "more units"),
        (SURVEY | {"fpc": "g"}, "not a number"),
        (SURVEY | {"subset": "g"}, "True or False"),
    ],
)
def test_refusals(df, options, words):
    with pytest.raises(GlmError, match=words):
        df.glm.logit("y ~ x", **options)


@pytest.mark.parametrize("design", [{"subset": "late"}, {"fpc": "everyone"}])
def test_rows_as_units_of_one_stratum_on_dask(df, design):
    dd = pytest.importorskip("dask.dataframe")
    df = df.assign(everyone=5_000)
    assert_same_fit(
        *(d.glm.logit("y ~ x", **SURVEY, **design) for d in (dd.from_pandas(df, 3), df))
    )


def test_a_subset_in_few_units_of_a_large_design_is_pointed_out(df):
    df = df.assign(unit=range(len(df))).eval("unit = unit % 40").eval("few = unit < 3")
    with pytest.warns(InferenceWarning, match="only 3 independent units"):
        df.glm.logit("y ~ x", **SURVEY, cluster="unit", subset="few")


@pytest.mark.parametrize("option", ["cluster", "strata"])
def test_a_number_and_its_text_are_not_two_units(df, option):
    mixed = [str(site) if row % 2 else site for row, site in enumerate(df.site.tolist())]
    with pytest.raises(GlmError, match="has both"):
        df.assign(site=mixed).glm.logit("y ~ x", **SURVEY, **{option: "site"})
