"""A saved fit opens whole, and a bad file is refused."""

import json
import os
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, quietly
from paths import PATHS, forced
from storage.cases import FITS, HERE, LABELS, fitted, frame, with_labels

import pdlogit
from pdlogit import GlmError

ANSWERS = json.loads((HERE / "format1_answers.json").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def reopened(fit, path):
    fit.save(path)
    return pdlogit.load(path)


def tables(fit, df):
    return (
        fit.tidy(),
        fit.glance(),
        fit.dropped(),
        fit.vcov,
        fit.predict(df),
        fit.predict_interval(df),
    )


@pytest.mark.parametrize("name", FITS)
def test_loaded_fit_is_the_same(name, path):
    fit = fitted(name)
    loaded = reopened(fit, path)
    for got, expected in zip(tables(loaded, frame()), tables(fit, frame()), strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(got), pd.DataFrame(expected), rtol=1e-12)
    assert loaded.summary() == fit.summary()
    assert loaded.history.equals(fit.history)
    first = path.read_text()
    loaded.save(path)
    assert path.read_text() == first


@pytest.mark.parametrize("tuning", [{}, PATHS["eliminated"], PATHS["spelt out"]], ids=str)
@pytest.mark.parametrize("name", ANSWERS)
def test_format_one_gives_the_answers_that_its_release_gave(name, tuning, path):
    """Commit 2affc5d wrote the files, and recorded what it answered once it had loaded them."""
    with forced(tuning):
        loaded, new = pdlogit.load(HERE / "format1" / f"{name}.json"), frame().head(8)
        for fit in (loaded, reopened(loaded, path)):
            for call, columns in ANSWERS[name].items():
                table = getattr(fit, call)(*[new] * call.startswith("predict"))
                table = pd.DataFrame(table)
                got = {str(column): values for column, values in table.items()}
                for column, expected in columns.items():
                    assert_close(got[column], expected)
            assert "Formula" in fit.summary()


def test_format_one_says_what_it_lacks():
    loaded = pdlogit.load(HERE / "format1" / "binomial.json")
    with pytest.raises(GlmError, match="Fit it again"):
        loaded.predict(frame().assign(g="new"), unseen="average")
    with pytest.raises(GlmError, match="fit the model again"):
        loaded.predict(frame(), type="terms")


@pytest.mark.parametrize(("saved_on", "opened_on"), [*permutations(["eliminated", "spelt out"])])
@pytest.mark.parametrize("name", ["large factor", "ordinal", "multinomial", "weak", "separated"])
def test_a_file_does_not_depend_on_the_thresholds(name, saved_on, opened_on, path):
    with forced(PATHS[saved_on]):
        (fit := fitted(name)).save(path)
        expected = tables(fit, frame())
    with forced(PATHS[opened_on]):
        for got, wanted in zip(tables(pdlogit.load(path), frame()), expected, strict=True):
            assert_same_table(got, wanted)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_not_replaced(path):
    os.mkfifo(path)
    with pytest.raises(GlmError, match="pipe"):
        fitted("binomial").save(path)
    assert path.is_fifo()


@pytest.mark.parametrize("name", LABELS)
def test_labels_keep_their_types(name, path):
    df = with_labels(frame(), name)
    fit = df.glm.multinomial("label ~ x")
    got, expected = reopened(fit, path).predict(df).columns, fit.predict(df).columns
    assert [(type(label), label) for label in got] == [(type(label), label) for label in expected]
    for fit in (df.glm.logit("y ~ label + x"), df.glm.logit("y ~ x", by="label")):
        assert_close(reopened(fit, path).predict(df), fit.predict())


def test_file_is_strict_json_without_rows(path):
    df = frame().head(199).assign(x=np.random.default_rng(0).normal(size=199))
    with quietly():
        df.glm.logit("pure ~ g + x").save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert not any(repr(value)[:12] in path.read_text() for value in df.x)


def test_large_factor_is_saved_in_factored_form(path):
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"g": rng.integers(2000, size=20_000), "x": rng.normal(size=20_000)})
    fit = df.assign(y=df.x + rng.normal(size=len(df))).glm.fit("y ~ C(g) + x", "gaussian")
    assert_same_table(reopened(fit, path).tidy(), fit.tidy())
    assert path.stat().st_size < 500 * 2000


@pytest.mark.parametrize(
    "call",
    [
        "predict",
        "residuals",
        "augment",
        "anova",
        "drop1",
        "confusion",
        "marginal_effects",
        "simulate",
    ],
)
def test_call_that_needs_the_rows_says_so(call, path):
    with pytest.raises(GlmError, match="rows"):
        getattr(reopened(fitted("binomial"), path), call)()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"nobs": 200', '"nobs": 201'), "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "newer"),
    ],
)
def test_bad_file_is_refused(spoil, cause, path):
    fitted("binomial").save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(GlmError, match=cause):
        pdlogit.load(path)


def test_reformatted_file_opens(path):
    fit = fitted("binomial")
    fit.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding="utf-8-sig")
    assert_same_table(pdlogit.load(path).tidy(), fit.tidy())


def test_failed_save_leaves_the_old_file(path, monkeypatch):
    path.write_text("old")
    with quietly():
        own = frame().glm.logit("y ~ double(x)", context={"double": lambda x: 2 * x})
    with pytest.raises(GlmError, match="double"):
        own.save(path)

    def full(descriptor):
        raise OSError("no space")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="no space"):
        fitted("binomial").save(path)
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [
        ("fit.json", "old")
    ]
