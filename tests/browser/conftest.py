import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support import needs
from tests.support.app import launch_browser
from tests.support.forking import ForkedApp

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        try:
            launched = launch_browser(playwright)
        except Error as error:
            needs.unavailable(f"no Chromium on PATH or from `playwright install chromium`: {error}")
        yield launched
        launched.close()


@pytest.fixture
def new_page(browser):
    """Opens an address in a browser profile of its own."""
    contexts = []

    def open_page(url, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | options))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page = contexts[-1].new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def serve():
    """Starts the app on a Study. A page that raised fails the test."""
    apps = []

    def start(study, *flags):
        apps.append(ForkedApp(study.path, *flags).start())
        return apps[-1]

    yield start
    for app in apps:
        app.kill()
        assert "Traceback" not in app.output, app.output
