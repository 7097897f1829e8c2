"""A formula is data: nothing outside the listed functions runs."""

import pytest
from helpers import quietly, sample, stat
from hypothesis import given, settings
from hypothesis import strategies as st

from pdlogit import GlmError


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}, 'w')",
        "__import__('pathlib').Path({path!r}).touch()",
        "np.savetxt({path!r}, x)",
        "x.to_csv({path!r})",
        "x.tofile({path!r})",
        "(lambda: open({path!r}, 'w'))()",
        "[open({path!r}, 'w') for _ in x]",
        "f'{{open({path!r}, chr(119))}}'",
    ],
)
@pytest.mark.parametrize("place", ["y ~ I({})", "center({}) ~ x", "y ~ {{{}}}", "y ~ C(g, ref={})"])
def test_code_is_refused_without_running(df, tmp_path, code, place):
    path = tmp_path / "written"
    with pytest.raises(GlmError):
        df.glm.logit(place.format(code.format(path=str(path))))
    assert not path.exists()


def test_attributes_of_a_context_function_are_out_of_reach(df):
    with pytest.raises(GlmError):
        df.glm.logit("y ~ f.__call__(x)", context={"f": lambda values: values})


def test_callers_variables_are_not_visible(df):
    cutoff = 3
    with pytest.raises(GlmError, match="cutoff"):
        df.glm.logit("y ~ I(z > cutoff)")
    assert stat(df.glm.logit("y ~ I(z > cutoff)", context={"cutoff": cutoff}), "rank") == 2


FUNCTIONS = (
    "I C factor relevel offset cbind log log1p exp sqrt abs scale center poly bs ns cut mean "
    "median sd min max is_na c np.log fill lump qcut ifelse pmin pmax clip floor round as.factor "
    "as.numeric interaction Treatment Q contr.poly"
)
ATOMS = "x z g h y o gappy `x` 0 1 2 3 -1 0.5 1e308 'b' TRUE None . contr.sum [1,2] c()"
OPERATORS = "+ - * / : ^ ** > == & | %in% , ~"

atoms, operators = st.sampled_from(ATOMS.split()), st.sampled_from(OPERATORS.split())
functions = st.sampled_from(FUNCTIONS.split())
keywords = st.sampled_from(["", "df=", "ref=", "knots=", "degree=", "breaks="])
expressions = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, operators, inner),
        st.builds("{}({})".format, functions | st.sampled_from(["", "-", "!"]), inner),
        st.builds("{}({}, {}{})".format, functions, inner, keywords, inner),
    ),
    max_leaves=6,
)
scraps = st.lists(atoms | operators | functions | st.sampled_from("()[]{}`'\"\\\n\0 ")).map("".join)


@settings(max_examples=600)
@given(
    st.one_of(
        st.text(),
        st.builds("y ~ {}".format, expressions | scraps | st.text()),
        st.builds("{} ~ {}".format, expressions, expressions),
    )
)
def test_any_text_gives_a_fit_or_a_refusal(formula):
    df = sample()[["y", "x", "z", "g", "h", "o", "gappy"]].head(60)
    try:
        with quietly():
            fit = df.glm.lpm(formula)
    except GlmError as error:
        assert str(error)
    else:
        assert stat(fit, "nobs") + stat(fit, "n_dropped") == len(fit.predict(df, unseen="missing"))
