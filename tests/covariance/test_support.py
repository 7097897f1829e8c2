"""A robust error that rests on one row or one cluster is NaN, and the others are as they were."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, estimates, fit_family, mentions, quietly, stat
from paths import PATHS, forced

import pdlogit
from pdlogit import InferenceWarning


@pytest.fixture(params=["spelt out", "eliminated", "blocks", "collapsed"], autouse=True)
def path(request):
    with forced(PATHS[request.param]):
        yield


def lost(fit):
    return fit.tidy().query("std_error.isna()").term.tolist()


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC3"])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_a_level_of_one_row(df, family, cov):
    df = df.assign(g=df.g.mask(df.index == 0, "d"))
    with pytest.warns(InferenceWarning, match=mentions("g[T.d]", "single row")):
        fit = fit_family(df, family, cov=cov)
    assert lost(fit) == ["g[T.d]"]
    assert np.isnan([stat(fit, "p_value"), fit.wald("g[T.d] = g[T.b]").p_value[0]]).all()
    assert fit.drop1().p_value.isna().tolist() == [False, False, True]
    assert fit.predict_interval().std_error.isna().tolist() == (df.g == "d").tolist()
    assert fit.vcov.iloc[-1].isna().all()
    if cov != "HC1":
        assert_close(estimates(fit)[:-1], estimates(fit_family(df[1:], family, cov=cov)))


def test_a_reference_level_of_one_row(df):
    with quietly():
        fit = df.assign(g=df.g.mask(df.index == 0, "A")).glm.fit(
            "cost ~ x + g", "gaussian", cov="HC1"
        )
    assert lost(fit) == ["Intercept", "g[T.a]", "g[T.b]", "g[T.c]"]
    assert fit.wald("g[T.b] = g[T.c]").p_value.notna().all()


def test_a_row_that_stands_for_several_is_not_alone(df):
    df = df.assign(g=df.g.mask(df.index == 0, "d"), n=3)
    counted = df.glm.poisson("k ~ g", cov="HC0", weights="n", weight_type="frequency")
    assert lost(counted) == lost(pd.concat([df] * 3).glm.poisson("k ~ g", cov="HC0")) == []


def test_dummies_for_the_clusters_leave_the_other_terms(df, family):
    with quietly():
        fit = fit_family(
            pd.concat([df] * 2).assign(pair=df.site // 2), family, "x + C(pair)", cluster="pair"
        )
    table = fit.tidy()
    assert table[table.term.str.contains("pair")].std_error.isna().all()
    assert (table[table.term == "x"].std_error > 1e-3).all()


@pytest.mark.parametrize("treated", ["site == 1", "site != 1"])
@pytest.mark.parametrize("cluster", ["site", ["row", "site"]])
def test_one_cluster_in_an_arm(df, treated, cluster):
    df = df.assign(treated=df.eval(treated) * 1.0, row=df.index // 2)
    with pytest.warns(InferenceWarning, match=mentions("treated", "single cluster")):
        fit = df.glm.fit("cost ~ treated + x + g", "gaussian", cluster=cluster)
    assert set(lost(fit)) - {"Intercept"} == {"treated"}


def test_it_is_saved_and_found_on_dask(df, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    with quietly():
        fit = dd.from_pandas(df, 3).glm.logit("y ~ x + I(site == 1) + g", cluster="site")
    fit.save(tmp_path / "fit.json")
    assert lost(fit) == lost(pdlogit.load(tmp_path / "fit.json")) == ["I(site == 1)[T.True]"]


def test_few_clusters_and_few_spare_rows_are_told(df):
    with pytest.warns(InferenceWarning, match="only 6 clusters"):
        assert lost(df.glm.logit("y ~ poly(x, 4) + z + g", cluster="wave")) == []
    with pytest.warns(InferenceWarning, match="only 5 degrees"):
        df.head(8).glm.fit("cost ~ x + z", "gaussian", cov="HC1")


@pytest.mark.parametrize("size", range(40, 200, 20))
def test_a_predictor_that_is_the_cluster(df, size):
    with quietly():
        fit = df.head(size).glm.logit("y ~ g", cluster="g")
    assert fit.predict_interval().std_error.isna().all()


def test_firths_adjustment_does_not_hide_a_treatment_of_one_cluster(df):
    df = df.assign(treated=(df.site == df.site.iloc[0]) * 1)
    with pytest.warns(InferenceWarning, match="'treated' rests on a single cluster"):
        fit = df.glm.logit("y ~ x + treated", cluster="site", method="firth")
    assert lost(fit) == ["treated"]
