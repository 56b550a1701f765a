"""A site with a page for each of many patients: the cost of writing it, and its speed in Chromium.

`python -m benchmarks.many_pages [ROWS]`. A million pages need 9 GB of disk.
"""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.studies import Shape, write_study
from benchmarks.timing import clinaudit

# From the event to the frame that shows its result.
ANSWER = """async ([name, value]) => {
  const field = document.getElementById("search").elements[name];
  const start = performance.now();
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
SEARCHES = [
    *(("query", text) for text in ("1", "100", "10000123", "none such", "")),
    *(("order", name) for name in ("low", "trust", "id", "group0")),
    *(("trust", "Red"), ("flagged", "Yes"), ("lowest", "20")),
]
FIRST_TEXT = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"


def build(rows: int, folder: Path) -> Path:
    """Gives the edition that has the patients."""
    site = {"pages": ["patients", "population"], "patients": "all"}
    study = write_study(Shape(rows, trained=True), folder, site=site, trust={"uncertainty": "percentile"})
    cost = clinaudit("build", study, "--out", folder / "site")
    built = folder / "site-restricted"
    summaries = [page for page in built.rglob("*.html") if not page.is_relative_to(built / "patients")]
    largest = max(page.stat().st_size for page in summaries)
    print(f"{rows:9,} pages {cost}; the largest summary page has {largest / 1000:.0f} KB")
    return built


def cpu_meter(page: Page) -> Callable[[], float]:
    """Milliseconds of CPU that the page's own thread has used since it was opened."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    return lambda: next(
        1000 * metric["value"]
        for metric in tools.send("Performance.getMetrics")["metrics"]
        if metric["name"] == "TaskDuration"
    )


def patient_page(page: Page, site: Path) -> None:
    loaded: list[str] = []
    cpu = cpu_meter(page)
    page.on("request", lambda request: loaded.append(request.url.removeprefix(f"{site.as_uri()}/")))
    page.goto(min((site / "patients" / "0").iterdir()).as_uri())
    page.wait_for_selector("#what-if form")
    drawn, text = page.evaluate("performance.now()"), page.wait_for_function(FIRST_TEXT).json_value()
    sizes = {name: len(gzip.compress((site / name).read_bytes())) / 1000 for name in loaded}
    print(f"A patient's page shows its text after {text:.0f} ms and its form by {drawn:.0f} ms ({cpu():.0f} of CPU)")
    print("Compressed, it loads:")
    for name, size in {**sizes, "in all": sum(sizes.values())}.items():
        print(f"{size:9.1f} KB {name}")


def search(page: Page, site: Path) -> None:
    cpu = cpu_meter(page)
    page.goto((site / "patients" / "index.html").as_uri())
    ready = page.evaluate("performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd")
    print(f"The search is ready after {ready:.0f} ms ({cpu():.0f} of CPU)")
    for name, value in SEARCHES:
        before, clock = cpu(), page.evaluate(ANSWER, [name, value])
        print(f"{cpu() - before:9.0f} ms CPU {clock:5.0f} ms by the clock: {name} = {value!r}")


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        build(rows // 10, Path(folder, "small"))
        site = build(rows, Path(folder, "large"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        patient_page(browser.new_page(), site)
        search(browser.new_page(), site)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
