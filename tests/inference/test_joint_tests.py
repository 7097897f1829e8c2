"""Every table gives a coefficient one p-value, and theta is estimated in each model compared."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, fit_family, mentions, recorded, stat
from scipy import stats

import pdlogit
from pdlogit import GlmError


@pytest.mark.parametrize("options", [{"cluster": "site"}, {"cov": "HC1"}])
@pytest.mark.parametrize("family", ["binomial", "gaussian", "negative_binomial", "ordinal"])
def test_one_p_value(df, family, options):
    fit = fit_family(df, family, "z", **options)
    others = [fit.wald("z = 0").p_value[0], fit.drop1().p_value[0], fit.anova().p_value[0]]
    assert_close([*others, stat(fit, "p_value")], fit.tidy().set_index("term").p_value["z"])


@pytest.mark.parametrize(
    ("chain", "pairs"),
    [
        ("x = z = 0", ["x = 0", "z = 0"]),
        ("x == -z == 1, g[T.b] = 2", ["x = 1", "z = -1", "g[T.b] = 2"]),
    ],
)
def test_a_chain_of_equalities(df, chain, pairs):
    fit = df.glm.logit("y ~ x + z + g")
    assert_close(fit.wald(chain), fit.wald(pairs))


@pytest.mark.parametrize("exponentiate", [False, True])
def test_one_constraint_has_the_interval_of_tidy(df, exponentiate):
    fit, options = (
        df.glm.logit("y ~ x", cluster="site"),
        {"exponentiate": exponentiate, "conf_level": 0.9},
    )
    columns = ["estimate", "std_error", "conf_low", "conf_high"]
    assert_close(fit.wald("x = 0", **options)[columns], fit.tidy(**options)[columns][1:])


def test_only_ratios_are_exponentiated(df):
    assert df.glm.ordinal("o ~ x").odds_ratios().term.tolist() == ["x"]
    for call in (df.glm.probit("y ~ x").tidy, lambda **k: df.glm.lpm("y ~ x").wald("x = 0", **k)):
        with pytest.raises(GlmError, match=mentions("link", "exponentiate")):
            call(exponentiate=True)


def test_likelihood_ratios_of_a_negative_binomial(df):
    fit, expected = df.glm.fit("burst ~ x + z", "negative_binomial"), recorded("designs")["theta"]
    assert_close(fit.drop1().statistic, expected["drop1"], rtol=1e-5)
    assert_close([stat(fit, "statistic"), fit.anova().statistic.sum()], expected["null"], rtol=1e-5)
    smaller = df.glm.fit("burst ~ x", "negative_binomial")
    assert_close(pdlogit.lr_test(smaller, fit).statistic[0], fit.drop1().statistic[1])


def test_poisson_against_negative_binomial_is_on_the_boundary(df):
    fit, statistic = (
        df.glm.fit("burst ~ x + z", "negative_binomial"),
        recorded("designs")["theta"]["poisson"],
    )
    test = pdlogit.lr_test(fit, df.glm.poisson("burst ~ x + z"))
    assert_close(test.iloc[0], [statistic, 1, stats.chi2.sf(statistic, 1) / 2], rtol=1e-5, atol=0)
    even = pd.DataFrame({"k": [2, 3] * 20})
    fits = (even.glm.fit("k ~ 1", family) for family in ("poisson", "negative_binomial"))
    assert_close(pdlogit.lr_test(*fits).iloc[0], [0, 1, 1])
    with pytest.raises(GlmError, match="not nested"):
        pdlogit.lr_test(df.glm.poisson("burst ~ x + z + t + g"), fit)
    assert np.isfinite(pdlogit.lr_test(df.glm.poisson("burst ~ x"), fit).p_value[0])


def test_penalised_levels_have_no_odds_ratios(df):
    options = {"penalty": "ridge", "strength": 0.1}
    with pytest.raises(GlmError, match="contrasts"):
        df.glm.logit("y ~ g", **options).odds_ratios()
    fit = df.glm.logit("y ~ x", **options)
    assert_close(fit.odds_ratios().odds_ratio, np.exp(fit.coef))


@pytest.mark.filterwarnings("ignore::pdlogit.GlmWarning")
@pytest.mark.parametrize(
    "groups, options", [("+ (1 | site)", {}), ("", {"conditional_on": "site"})]
)
def test_nested_fits_need_the_same_groups_under_any_labels(df, groups, options):
    def against(site):
        large = df.assign(site=site).glm.logit(f"y ~ x + z {groups}", **options)
        return pdlogit.lr_test(df.glm.logit(f"y ~ x {groups}", **options), large)

    assert_close(against(-df.site), against(df.site))
    with pytest.raises(GlmError, match="not nested"):
        against(df.site.to_numpy()[::-1])


def test_a_conditional_likelihood_compares_with_no_other(df):
    with pytest.raises(GlmError, match="do not compare"):
        pdlogit.lr_test(df.glm.logit("y ~ x"), df.glm.logit("y ~ x + z", conditional_on="site"))
