"""Fits that were saved when columns and operators were read otherwise keep their meaning.

The files in format1_columns/ were written by running this module under version 0.1.0.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, sample

import pdlogit

FOLDER = Path(__file__).parent / "format1_columns"
CASES = {
    "labels": ("reply ~ raw + C(dose) + C(day) + C(mixed)", {"event": b"yes"}),
    "numbers": ("y ~ day + I(10 * site %/% 4) + cut(w, c(1, 2, 4), include.lowest=TRUE)", {}),
    "groups": ("y ~ x", {"by": ["half", "step", "month"]}),
}


def rows():
    df = sample()
    return df.assign(
        reply=[b"yes" if y else b"no" for y in df.y],
        raw=[label.replace("c", "côte").encode() for label in df.g],
        dose=(df.w / 10).astype("float32"),
        day=pd.to_datetime(df.wave, unit="D").dt.date,
        mixed=pd.Series([1, "1", "a", "b"] * 50, dtype=object),
        half=[label.encode() for label in df.h],
        step=np.float32([0.1, 0.2])[df.index % 2],
        month=pd.to_datetime(df.index // 100, unit="D").date,
    )


@pytest.mark.parametrize("name", CASES)
def test_predictions_are_those_of_the_day(name):
    expected = json.loads((FOLDER / "predictions.json").read_text())[name]
    assert_close(pdlogit.load(FOLDER / f"{name}.json").predict(rows())[:40], expected)


def test_a_response_of_bytes_is_still_scored():
    table = pdlogit.load(FOLDER / "labels.json").confusion(rows())
    assert table.sum().tolist() == rows().y.value_counts().sort_index().tolist()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    predictions = {}
    for name, (formula, options) in CASES.items():
        fit = rows().glm.logit(formula, **options)
        fit.save(FOLDER / f"{name}.json")
        predictions[name] = fit.predict()[:40].round(10).tolist()
    (FOLDER / "predictions.json").write_text(json.dumps(predictions) + "\n")
