"""A fit as the maketables package reads it."""

import pytest
from helpers import assert_close, fit_family, stat

from pdlogit import GlmError


def test_the_attributes_are_tidy_and_glance(df, family):
    fit = fit_family(df, family)
    table = fit.__maketables_coef_table__
    assert table.columns.tolist() == ["b", "se", "t", "p", "ci95l", "ci95u"]
    assert table.index.is_unique
    assert_close(table, fit.tidy().iloc[:, -6:])
    assert fit.__maketables_stat__("N") == 200
    assert_close(fit.__maketables_stat__("ll"), stat(fit, "log_likelihood"))
    assert fit.__maketables_stat__("concordance") is None
    assert all(fit.__maketables_stat__(key) for key in fit.__maketables_default_stat_keys__)


def test_a_fit_with_groups_is_refused(df):
    with pytest.raises(GlmError, match="by="):
        _ = df.glm.logit("y ~ x", by="g").__maketables_coef_table__


@pytest.mark.filterwarnings("ignore")
def test_maketables_writes_latex(df):
    maketables = pytest.importorskip("maketables", reason="maketables is absent")
    fit = df.glm.logit("y ~ x + g", cluster="site")
    text = maketables.ETable([fit], model_stats=["N", "se_type"]).make(type="tex")
    assert all(part in text for part in (f"{fit.coef['x']:.3f}", "by: site", "200"))
