import pytest

from tests.support.browser import chromium
from tests.support.screens import Dashboard


@pytest.fixture(scope="module")
def browser(need):
    with chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver")) as driver:
        driver.set_window_size(1280, 900)
        yield driver


@pytest.fixture
def user(browser, crawld):
    """The daemon starts when the first screen is opened."""
    yield Dashboard(browser, crawld)
    browser.get("about:blank")
