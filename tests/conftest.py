import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import minidl.support.seeding

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    minidl.support.seeding.set_random_seed(0)


@pytest.fixture(scope="session")
def public_data():
    """The folder of real images beside the checkout; tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not beside the checkout")
    return folder


@pytest.fixture
def page():
    """An empty page in a real browser, with a fake camera; tests that need one skip without it."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        yield driver.chromium.launch(executable_path=chromium, args=camera).new_page()


@pytest.fixture(params=["numpy", "fast"])
def engine(request):
    return request.param
