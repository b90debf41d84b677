import pytest


@pytest.fixture(params=["numpy", "fast"])
def engine(request):
    return request.param
