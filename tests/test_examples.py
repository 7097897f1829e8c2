"""Worked examples with well-known figures."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_close, stat

import pdlogit

VEHICLES = Path(__file__).parents[2] / "shared" / "data" / "vehicles.csv.gz"


def test_study_hours():
    students = pdlogit.datasets.study_hours()
    assert list(students.columns) == ["hours", "passed"]
    fit = students.glm.logit("passed ~ hours")
    assert fit.coef.round(4).to_dict() == {"Intercept": -4.0777, "hours": 1.5046}
    assert fit.confusion().to_numpy().tolist() == [[8, 2], [2, 8]]


def test_simulated_data_follows_its_coefficients_and_seed():
    data = pdlogit.datasets.simulate_logit(5000, [-2, 3], 1)
    assert len(data) == 5000
    assert data.equals(pdlogit.datasets.simulate_logit(5000, [-2, 3], 1))
    assert not data.equals(pdlogit.datasets.simulate_logit(5000, [-2, 3], 2))
    (response,) = data.columns[data.nunique() == 2]
    table = data.glm.logit(f"{response} ~ .").tidy(conf_level=0.999)
    assert ((table.conf_low < [-2, 3]) & (table.conf_high > [-2, 3])).all()


@pytest.fixture(scope="module")
def cars():
    if not VEHICLES.exists():
        pytest.skip("the EPA vehicles data is not in the repository, and ../shared/data is absent")
    raw = pd.read_csv(VEHICLES)
    assert len(raw) == 33_442
    return raw.glm.complete_cases().glm.as_factors().assign(mpg=lambda d: d.hwy > d.hwy.mean())


def test_vehicles_split(cars):
    assert len(cars) == 33_382
    assert cars.glm.table("mpg").to_numpy().ravel().tolist() == [17_280, 16_102]


def test_vehicles_shares_by_fuel(cars):
    fit = cars.glm.lpm("mpg ~ fuel + 0")
    cng = fit.tidy().set_index("term").loc["fuel[CNG]", ["estimate", "std_error"]]
    assert cng.astype(float).round(6).tolist() == [0.362069, 0.065383]
    assert_close(fit.coef, cars.glm.prop_table("fuel", "mpg").iloc[:, 1])


def test_vehicles_linear_probability_model(cars):
    fit = cars.glm.lpm("mpg ~ fuel + drive + cyl")
    cyl = fit.tidy().set_index("term").loc["cyl", ["estimate", "std_error"]]
    assert cyl.astype(float).round(6).tolist() == [-0.112089, 0.001311]
    assert round(stat(fit, "r_squared"), 4) == 0.5094
    assert fit.predict().agg(["min", "max"]).round(4).tolist() == [-0.7994, 1.2088]
    assert fit.confusion().iloc[1].sum() == 14_079


def test_vehicles_logit_is_separated_by_pure_fuels(cars):
    with pytest.warns(pdlogit.SeparationWarning, match="fuel"):
        fit = cars.glm.logit("mpg ~ fuel + cyl")
    shares = cars.groupby("fuel", observed=True).mpg.mean()
    assert fit.coef[fit.coef.abs() == float("inf")].to_dict() == {
        f"fuel[T.{fuel}]": float("inf" if share else "-inf")
        for fuel, share in shares[shares.isin([0, 1])].items()
    }
