"""fixest's values, which reference/absorbed.R records."""

import json

import pytest
from helpers import REFERENCE, assert_close, quietly, stat

CASES = json.loads((REFERENCE / "absorbed.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=[case["family"] for case in CASES])
def test_matches_fixest(df, case):
    with quietly():
        robust, clustered = (
            df.glm.fit(case["formula"], case["family"], **options)
            for options in ({"cov": "HC0"}, {"cluster": ["site", "year"]})
        )
    assert_close(robust.coef, case["estimate"])
    assert_close(stat(robust, "deviance"), case["deviance"])
    assert stat(robust, "n_separated") == case["n_separated"]
    assert_close(robust.tidy().std_error, case["HC0"])
    if not case["n_separated"]:  # fixest does not count the clusters and pairs that it drops.
        assert_close(clustered.tidy().std_error, case["two_way"])
