"""One model for each term."""

import json

import pandas as pd
import pytest
from helpers import REFERENCE, RESPONSES, assert_close, assert_same_table, fit_family, mentions

import pdlogit
from pdlogit import GlmError


def test_as_r_on_each_terms_complete_rows(df):
    table = df.assign(z=df.z.mask(df.index < 30)).glm.screen(
        "k ~ x * z + offset(log(t))", "poisson"
    )
    assert table.term.tolist() == ["x", "z", "x:z"]
    expected = json.loads((REFERENCE / "report.json").read_text())["screen"]
    assert_close(table[["estimate", "std_error", "statistic", "p_value", "nobs"]], expected)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "weight_type": "frequency"}, {"cluster": "site"}, {"by": "h"}]
)
def test_each_term_is_its_own_fit(df, family, options):
    terms = ["poly(x, 2)", "g"]
    table = df.glm.screen(f"{RESPONSES[family]} ~ {' + '.join(terms)}", family, **options)
    alone = pd.concat(fit_family(df, family, term, **options).tidy() for term in terms)
    assert_same_table(table.drop(columns="nobs"), alone[alone.term.str.endswith("]")])


def test_filled_gaps_and_groups_stay_with_each_term(df):
    filled = df.glm.screen("y ~ gappy * x", missing="fill")
    assert_same_table(filled.iloc[:2, :-1], df.glm.logit("y ~ gappy", missing="fill").tidy()[1:])
    assert filled.term.tolist()[2:] == ["x", "gappy:x"]
    absorbed = df.glm.screen("k ~ x + g | site", "poisson")
    assert_same_table(absorbed.iloc[1:, :-1], df.glm.poisson("k ~ g | site").tidy())


def test_a_dask_frame(df):
    dask = pytest.importorskip("dask.dataframe", reason="Dask, an extra, is absent")
    assert_same_table(dask.from_pandas(df, 3).glm.screen("y ~ x + g"), df.glm.screen("y ~ x + g"))


def test_a_warning_comes_once(df):
    odd = df.assign(y=df.y.map({0: "stay", 1: "go"}), sure=df.y * (df.index < 20))
    with pytest.warns(pdlogit.GlmWarning) as caught:
        odd.glm.screen("y ~ x + z + sure")
    assert [w.category for w in caught] == [pdlogit.LabelWarning, pdlogit.SeparationWarning]


def test_refusals(df):
    with pytest.raises(GlmError, match="no term"):
        df.glm.screen("y ~ 1")
    with pytest.raises(GlmError, match=mentions("model of 'empty'")):
        df.assign(empty=float("nan")).glm.screen("y ~ x + empty")
    with pytest.raises(TypeError, match="Did you mean 'weights'"):
        df.glm.screen("y ~ x", weight="w")
