"""The settings of paths.py do send a small fit down the paths that they name."""

import pandas as pd
import pytest
from paths import PATHS, forced
from scipy import sparse

from pdlogit.matrix import block, collapse
from pdlogit.matrix.data import each_block


def result_on(path, df, formula="y ~ x + g + h"):
    with forced(PATHS[path]):
        return df.glm.logit(formula)._results.first


def layout_on(path, df):
    return result_on(path, df).estimate.predictor.design.layout


def spy(monkeypatch, module, name):
    """The values that a function returns from now on."""
    function, returned = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *a: returned.append(function(*a)) or returned[-1])
    return returned


def test_factors_are_spelt_out_merged_or_eliminated(df):
    assert not layout_on("spelt out", df).coded
    assert [len(piece.factors) for piece in layout_on("merged factors", df).coded] == [2]
    assert len(layout_on("eliminated", df).eliminated) == 1


def test_slopes_are_eliminated_with_their_levels_and_centred(df):
    design = result_on("eliminated", df, "y ~ g + g:I(x + 2000)").estimate.predictor.design
    assert design.local.shape == (2, 2)
    assert abs(design.slope_centre - 2000) < 3 and not design.layers


def test_tables_are_sparse(df, monkeypatch):
    tables = spy(monkeypatch, block, "table")
    result_on("sparse tables", df)
    assert tables and all(map(sparse.issparse, tables))


def test_rows_come_in_blocks(df):
    result = result_on("blocks", df)
    with forced(PATHS["blocks"]):
        rows, design = result.frame.data.parts.whole(""), result.estimate.predictor.design
        assert len(list(each_block(rows, design, lambda _: 1))) == 4


@pytest.mark.parametrize(("path", "way"), [("collapsed", "_tabulate"), ("hashed", "_hash")])
def test_rows_are_collapsed(df, monkeypatch, path, way):
    collapsed = spy(monkeypatch, collapse, way)
    assert result_on(path, pd.concat([df, df]), "y ~ g + h").frame.data.size == 12
    assert collapsed
