"""Firefox and WebKit, from file://. Selenium is given each driver's path, so that it downloads and reports nothing."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.test_site import PATIENT

# Selenium's WebKitGTK class calls Selenium in a way that Selenium has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:setting remote_server_addr:DeprecationWarning")
# Firefox's own calls home go to a proxy on which nothing listens.
NO_NETWORK = {
    "network.proxy.type": 1,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
}


def program(*names):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or pytest.skip(f"{names[0]} is not installed. On Debian, run scripts/install-browser.sh as root.")


@contextmanager
def firefox():
    options, driver = webdriver.FirefoxOptions(), program("geckodriver")
    options.binary_location = program("firefox-esr")
    options.add_argument("--headless")
    # A port that is bound and not listened on refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = {f"network.proxy.{scheme}_port": closed.getsockname()[1] for scheme in ("http", "ssl")}
        for name, value in (NO_NETWORK | ports).items():
            options.set_preference(name, value)
        with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
            yield browser


@contextmanager
def webkit():
    """WebKitGTK has no headless mode, so it gets a screen of its own."""
    driver, command = program("WebKitWebDriver"), [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}", "GDK_BACKEND": "x11"}
            with webdriver.WebKitGTK(service=webdriver.WebKitGTKService(driver, env=environment)) as browser:
                yield browser
        finally:
            screen.terminate()


@pytest.fixture(scope="module", params=[firefox, webkit])
def other(request):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SE_OFFLINE", "SE_AVOID_STATS"):
            patch.setenv(name, "true")
        with request.param() as browser:
            browser.set_window_size(1240, 900)
            yield browser


def wait_for(browser, expression, *arguments):
    return WebDriverWait(browser, 30, 0.05).until(lambda _: browser.execute_script(f"return {expression}", *arguments))


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def test_charts_are_drawn(other, small_site):
    for path in ("population.html", "drift.html", "remedies.html"):
        other.get((small_site / path).as_uri())
        wait_for(other, "!document.querySelector('.chart:not([data-drawn])')")
        count = "chart => chart.querySelectorAll('.role-mark > *').length"
        assert min(other.execute_script(f"return [...document.querySelectorAll('.chart')].map({count})")) > 5
    other.get((small_site / PATIENT).as_uri())
    assert other.execute_script("return document.querySelectorAll('#waterfall line')[1].getBBox().width") > 20


def test_back_returns_to_the_same_search_and_place(other, small_site):
    listed = "return [...document.querySelectorAll('#results a')].map(link => link.textContent)"
    other.get((small_site / "patients" / "index.html").as_uri())
    find(other, "[name=query]")[0].send_keys("p1")
    find(other, "[name=trust] option")[3].click()
    wait_for(other, "location.hash.startsWith('#query=p1&trust=Red')")
    find(other, "#more")[0].click()
    shown = other.execute_script(listed)
    assert len(shown) == 50
    find(other, "#results a")[40].click()
    wait_for(other, "document.title.includes(arguments[0])", shown[40])
    for move in (other.back, other.refresh):
        move()
        wait_for(other, "document.querySelector('#results a') && scrollY > 900")
        assert other.execute_script(listed) == shown
        assert find(other, "[name=trust]")[0].get_property("value") == "Red"


def test_the_form_gives_pythons_risk(other, small_demo):
    model, gives = small_demo.report.tables.primary, "Math.abs(arguments[0].dataset.risk - arguments[1]) < 1e-5"
    column, values = [feature.name for feature in model.inputs].index("prior_admissions"), model.matrix[[0]].copy()
    other.get((small_demo.folder / small_demo.report.tables["predictions"].page[0]).as_uri())
    [output], control = find(other, "#what-if output"), find(other, "#what-if :is(input, select)")[column]
    control.click()
    wait_for(other, gives, output, float(model.scores[0]))
    control.clear()
    control.send_keys("5")
    values[0, column] = 5
    wait_for(other, gives, output, float(model.predictor.predict(values)[0]))
    assert "from the recorded" in output.text
