import pytest
from helpers import RESPONSES, sample
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture
def df():
    return sample()


@pytest.fixture(params=RESPONSES)
def family(request):
    return request.param
