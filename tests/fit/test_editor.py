"""What an editor and a traceback show."""

import inspect
import traceback

import pytest

import pdlogit
from pdlogit.model.options import Options

CALLS = ["logit", "probit", "lpm", "poisson", "multinomial", "ordinal"]


def keywords(name):
    parameters = inspect.signature(getattr(pdlogit.GlmAccessor, name)).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def test_every_option_is_a_documented_keyword_of_fit():
    options = set(inspect.signature(Options).parameters) - {"family", "binary"}
    assert set(keywords("fit")) == options | {"context", "progress"}
    assert [name for name in options if name not in pdlogit.GlmAccessor.fit.__doc__] == []


@pytest.mark.parametrize("name", CALLS)
def test_the_other_calls_have_the_same_defaults(name):
    assert "weights" in keywords(name)
    assert keywords(name).items() <= keywords("fit").items()


@pytest.mark.parametrize(
    "call",
    [
        lambda df: df.glm.logit("y ~ log(xx)"),
        lambda df: df.glm.table("gg"),
        lambda df: df.glm.logit("y ~ g").predict({"g": "new"}),
    ],
)
def test_a_typo_has_a_short_traceback(df, call):
    with pytest.raises(pdlogit.GlmError) as caught:
        call(df)
    assert len(traceback.extract_tb(caught.tb)) == 3  # This test, the lambda and the public call.


@pytest.mark.parametrize(("option", "remedy"), [("strength", "penalty="), ("quadrature", "random")])
def test_an_option_without_its_estimator_names_that(df, option, remedy):
    with pytest.raises(pdlogit.GlmError, match=remedy):
        df.glm.logit("y ~ x", **{option: 3})
