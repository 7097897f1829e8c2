"""An estimate as the text of a table's cell."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from string import Formatter
from typing import NamedTuple

from pdlogit.errors import GlmError
from pdlogit.messages import shown, suggestion
from pdlogit.report import numbers
from pdlogit.report.estimates import TEST_COLUMNS, Estimates

WITH_INTERVAL = "{estimate} ({conf_low}, {conf_high})"
REFERENCE = "reference"
_FIELDS = (*TEST_COLUMNS, "stars")
_P_DECIMALS = 3  # The fewest that tell a p-value from each of the usual levels.


class _TemplatePiece(NamedTuple):
    """Literal text, and the field that follows it, as `str.format` reads them."""

    literal: str
    field: str | None
    spec: str | None
    conversion: str | None


@dataclass(frozen=True)
class Cells:
    template: str = WITH_INTERVAL
    digits: int = 2

    def __post_init__(self) -> None:
        if not isinstance(self.digits, Integral) or not 0 <= self.digits <= numbers.MAX_DECIMALS:
            raise GlmError(
                f"digits={shown(self.digits)} will not do: give a whole number, "
                f"0 to {numbers.MAX_DECIMALS}."
            )
        try:
            if unknown := [name for name in self.fields if name not in _FIELDS]:
                hint = suggestion(unknown[0], _FIELDS)
                raise ValueError(f"it has no field {shown(unknown[0])}. {hint}")
            if not self.fields:
                raise ValueError("it has no field.")
            self._filled(dict.fromkeys(TEST_COLUMNS, 1.0), False)
        except (TypeError, ValueError) as error:
            raise GlmError(
                f"cells={shown(self.template)} will not do: {error} "
                "Give text such as '{estimate}{stars} ({std_error:.3f})'."
            ) from None

    @cached_property
    def _pieces(self) -> list[_TemplatePiece]:
        return [_TemplatePiece(*piece) for piece in Formatter().parse(self.template)]

    @cached_property
    def fields(self) -> list[str]:
        return [piece.field for piece in self._pieces if piece.field is not None]

    @cached_property
    def columns(self) -> list[str]:
        """The test columns that the fields are made from."""
        return ["p_value" if name == "stars" else name for name in self.fields]

    def of(self, series: Estimates) -> list[str]:
        """An estimate that lacks some of the figures, as a penalised one does, stands alone."""
        names = [name for name in TEST_COLUMNS if name in series.columns]
        cells, is_ratio = [], series.metadata.is_ratio
        for place, figures in enumerate(zip(*(series.columns[name].tolist() for name in names))):
            values = dict(zip(names, figures))
            if math.isnan(values["estimate"]):
                cells.append(series.why_missing(place))
            elif not any(math.isnan(values[name]) for name in self.columns):
                cells.append(self._filled(values, is_ratio))
            elif math.isinf(values["estimate"]) or (is_ratio and values["estimate"] == 0):
                cells.append(f"{values['estimate']:g} (separation)")
            elif "estimate" in self.fields:
                spec = next(piece.spec for piece in self._pieces if piece.field == "estimate")
                cells.append(_figure("estimate", values["estimate"], spec, self.digits, is_ratio))
            else:
                cells.append("")
        return cells

    def _filled(self, values: dict[str, float], is_ratio: bool) -> str:
        ends = values.get("conf_low", math.nan), values.get("conf_high", math.nan)
        decimals, text, null = numbers.decimals_to_part(*ends, self.digits), "", float(is_ratio)
        if ends[0] > null or ends[1] < null:  # A clear effect must not read as none.
            decimals = numbers.decimals_to_part(null, values["estimate"], decimals)
            near, far = sorted(ends, key=abs)
            if not is_ratio and round(near, decimals) == 0:  # As in -0.01 (-0.01, -0.00).
                decimals = numbers.decimals_to_part(far, values["estimate"], decimals)
        for literal, name, spec, _ in self._pieces:
            text += literal
            if name == "stars":
                text += format(numbers.stars(values["p_value"]), spec or "")
            elif name is not None:
                is_on_scale = name not in ("statistic", "p_value")
                places = decimals if is_on_scale else self.digits
                text += _figure(name, values[name], spec, places, is_ratio and is_on_scale)
        return text


def _figure(name: str, value: float, spec: str | None, decimals: int, is_ratio: bool) -> str:
    if spec:
        return format(value, spec)
    if name == "p_value":
        return numbers.p_value(value, max(decimals, _P_DECIMALS))
    return numbers.ratio(value, decimals) if is_ratio else numbers.fixed(value, decimals)
