import shutil
import threading
from functools import partial
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from generator.publish.preview import PreviewHandler


@pytest.fixture(scope="session")
def browser():
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens an address with every other host blocked. The test fails on any console message or failed request."""
    contexts, problems = [], []

    def guard(route):
        if urlsplit(route.request.url).hostname in (None, "127.0.0.1"):
            return route.continue_()
        problems.append(f"called {route.request.url}")
        return route.abort()

    def note_failure(request):
        # Chromium asks for the icon again when the address changes, and gives up if the reader leaves.
        if not (request.url.endswith("icon.svg") and "ABORTED" in request.failure):
            problems.append(f"failed {request.url}")

    def open_page(address, width=1240, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.route("http*://**", guard)
        page.on("console", lambda message: problems.append(f"{page.url}: {message.text}"))
        page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
        page.on("requestfailed", note_failure)
        page.goto(address)
        return page

    open_page.problems = problems
    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


class SubPathHandler(PreviewHandler):
    """Serves the site under /a/project/, as GitHub Pages would."""

    def translate_path(self, path):
        inside = path.startswith("/a/project/")
        return super().translate_path(path.removeprefix("/a/project") if inside else "/nowhere")


@pytest.fixture(scope="session")
def hosted(small_site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SubPathHandler, directory=str(small_site))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/a/project/"
        server.shutdown()


@pytest.fixture(params=["file", "sub-path"])
def address(request, small_site, hosted):
    return hosted if request.param == "sub-path" else small_site.as_uri() + "/"
