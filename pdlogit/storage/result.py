"""The saved fields of a result.

Coefficients refer to the formula's columns, less their `centre`, and then to any
`residual_columns`. A `slope_centre` is taken from a slope's number within its own level alone. That
keeps the digits of a nearly collinear model. How the solver held the columns is not saved.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from pdlogit.estimators.choice import estimator_of
from pdlogit.inference.glance import dropped, figures
from pdlogit.inference.margins.inputs import two_valued
from pdlogit.matrix.basis import Basis
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.design import Design, Layer
from pdlogit.matrix.layout import Layout
from pdlogit.model.model import Model
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.problem import Likelihood, Limit
from pdlogit.prediction.residuals import outside_unit_range, residual_quantiles
from pdlogit.prediction.terms import term_means
from pdlogit.results.estimate import Estimate
from pdlogit.results.result import Result
from pdlogit.results.uncertainty import Uncertainty
from pdlogit.storage.model import Record, fields, read_model, write_model

_ESTIMATE = "coef reported deviance history separated edge_unit"
_UNCERTAINTY = "dispersion df clusters description doubts"
#: Figures that take the rows to find, by their saved names.
_REMEMBERED = {
    "glance": figures,
    "dropped": dropped,
    "residual_quantiles": residual_quantiles,
    "outside_unit_range": outside_unit_range,
    "term_means": term_means,
    "two_valued": two_valued,
}


def write_result(result: Result) -> Record:
    family = result.family
    # A loaded fit cannot find a figure that its file lacked.
    known = {n: f for n, f in _REMEMBERED.items() if result.frame or f.__name__ in result.memory}
    return {
        "model": write_model(result.model),
        "family": {"parameters": family.parameters, "symmetric": family.symmetric() == family},
        "basis": _write_basis(result.estimate.likelihood.basis),
        "limit": _write_limit(result.estimate.likelihood.limit),
        "estimate": fields(result.estimate, _ESTIMATE),
        "uncertainty": _write_uncertainty(result.uncertainty),
        "nobs": result.nobs,
        "incomplete": result.incomplete,
        "figures": {name: function(result) for name, function in known.items()},
        "details": estimator_of(result.model.recipe).record(result),
    }


def read_result(record: Record, recipe: Recipe) -> Result:
    model = read_model(record["model"], recipe)
    uncertainty = _read_uncertainty(record["uncertainty"])
    family = replace(model.family(), **record["family"]["parameters"])
    likelihood = Likelihood(
        _read_basis(record["basis"], model, uncertainty),
        family.symmetric() if record["family"]["symmetric"] else family,
        record["limit"] and Limit(**record["limit"]),
    )
    memory = {_REMEMBERED[name].__name__: value for name, value in record["figures"].items()}
    estimate = Estimate(likelihood, **record["estimate"])
    result = Result(
        model, estimate, uncertainty, record["nobs"], record["incomplete"], memory=memory
    )
    return estimator_of(model.recipe).restored(result, record["details"])


def _write_limit(limit: Limit | None) -> Record | None:
    return None if limit is None else fields(limit, "direction tolerance pinned probe")


def _write_basis(basis: Basis) -> Record:
    design, centre = basis.design, np.zeros(basis.design.layout.size)
    centre[design.layout.dense_columns] = 0 if design.centre is None else design.centre
    return {
        "centre": centre,
        "slope_centre": None if design.slope_centre is None else design.slope_centre_by_column,
        "residual_columns": [[layer.replaced, layer.mix] for layer in design.layers],
        "scale": basis.column_scale,
        "aliased": basis.aliased,
        "alias_probe": basis.probe,
    }


def _read_basis(record: Record, model: Model, uncertainty: Uncertainty) -> Basis:
    """The layout follows from what the saved numbers need, whatever the thresholds are today."""
    centre, layers = record["centre"], tuple(Layer(*layer) for layer in record["residual_columns"])
    size, local = len(record["scale"]), uncertainty.covariance.local
    by_level = np.zeros(size, bool)
    by_level[[] if local is None else local.tocoo().row % size] = True
    if (slope_centre := record.get("slope_centre")) is not None:
        by_level[np.flatnonzero(slope_centre)] = True
    spans = Layout(model.variables, model.terms, coded=True).spans
    eliminate = {
        column for span in spans if by_level[span.start : span.stop].any() for column in span
    }
    layout = Layout(model.variables, model.terms, coded=True, eliminate=eliminate)
    if np.delete(centre, layout.dense_columns).any():  # Only spelt-out dummies can be centred.
        layout = Layout(model.variables, model.terms, coded=False)
    design = Design(layout, centre[layout.dense_columns] if centre.any() else None, layers)
    if slope_centre is not None:
        design = replace(design, slope_centre=slope_centre[design.local[0, 1:]])
    return Basis(design, record["scale"], record["aliased"], record["alias_probe"])


def _write_uncertainty(uncertainty: Uncertainty) -> Record:
    record = fields(uncertainty, _UNCERTAINTY) | {
        "covariance": _write_covariance(uncertainty.covariance)
    }
    if uncertainty.unsupported is not None:  # Only then does the inverse serve without the rows.
        record["unsupported"] = _write_covariance(uncertainty.unsupported)
        record["inverse"] = _write_covariance(uncertainty.inverse)
    return record


def _read_uncertainty(record: Record) -> Uncertainty:
    names = ("covariance", "inverse", "unsupported")
    matrices = {name: _read_covariance(record[name]) for name in names if name in record}
    plain = {name: record[name] for name in _UNCERTAINTY.split() if name in record}
    covariance = matrices["covariance"]
    return Uncertainty(
        covariance,
        matrices.get("inverse", covariance),
        unsupported=matrices.get("unsupported"),
        **plain,
    )


def _write_covariance(covariance: Covariance) -> Record:
    local = covariance.local
    if local is not None:
        local = local.sorted_indices().tocoo()
        local = [local.data, local.row, local.col, local.shape]
    return fields(covariance, "factor core") | {"local": local}


def _read_covariance(record: Record) -> Covariance:
    local = None
    if record["local"] is not None and len(record["local"][0]):
        values, rows, columns, shape = record["local"]
        local = sparse.csr_array((values, (rows, columns)), shape)
    return Covariance(record["factor"], record["core"], local)
