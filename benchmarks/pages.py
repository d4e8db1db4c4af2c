"""How long each page takes to open in a large study and in a small one, once its results are cached.

Run: python -m benchmarks.pages [ITEMS...]

A study has items of 2 KB with attempt numbers, ten imported judges, a live one with a stress test, one person's labels
on every item, and another's on a tenth. The time runs from the click in the sidebar until the page is drawn.
"""

import re
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import duckdb
from playwright.sync_api import sync_playwright

from benchmarks.studies import write_log
from irisaudit import Study
from irisaudit.labeling import accounts
from irisaudit.store import Store
from tests.support.app import PAGES, App, launch_browser

JUDGES, VISITS = 10, 3
OPEN = """name => new Promise((resolve, reject) => {
    const app = document.querySelector('[data-testid=stApp]'), start = performance.now();
    const heading = () => document.querySelector('[data-testid=stMain] h2')?.textContent, before = heading();
    let began = false;
    const look = () => {
        const running = app.dataset.testScriptState === 'running';
        began ||= running;
        const dealt = name !== 'label' || performance.getEntriesByType('resource').some(
            entry => entry.name.endsWith('/api/cards') && entry.startTime > start);
        // Between two pages there is a moment with no heading and no running script.
        const arrived = heading() !== before && (name === 'label' || heading());
        if (began && !running && dealt && arrived)
            requestAnimationFrame(() => resolve(performance.now() - start));
        else if (performance.now() - start > 200_000) reject(new Error(`${name} did not open`));
        else setTimeout(look, 2);
    };
    performance.clearResourceTimings();
    if (name === 'label') window.irisauditLabeller = null;  // so that it asks for its items, as in a new tab
    new MutationObserver(() => began ||= app.dataset.testScriptState === 'running').observe(app, {attributes: true});
    document.querySelector(`.st-key-steps a[href='${name === 'home' ? '' : name}']`).click();
    look();
})"""


FIRST_CARD = """() => {
    const start = performance.now(), main = () => document.querySelector('[data-testid=stMain]').textContent;
    window.cards = {};
    const look = () => {
        for (const text of ['So far', 'Next.', 'Calibrated ASR'])
            if (main().includes(text)) cards[text] ??= (performance.now() - start) / 1000;
        if (Object.keys(cards).length < 3) setTimeout(look, 10);
    };
    look();
}"""


def make_study(folder: Path, items: int) -> Study:
    log, table = write_log(folder / "log.csv", items, judges=JUDGES, labelled=items), folder / "log.parquet"
    duckdb.connect().execute(
        f"""COPY (SELECT * REPLACE ('attack ' || id // 10 % 4 AS attack), id % 10 + 1 AS attempt,
                         if(id % 10 = 0, judge0, NULL) AS second FROM '{log}') TO '{table}'"""
    )
    study = Study(folder / "study.duckdb")
    study.import_files(table, scheme="harm", human=["person", "second"], judge=[f"judge{j}" for j in range(JUDGES)])
    with warnings.catch_warnings(action="ignore"):  # on filler text, the judge gives one class only
        study.judge("keywords", limit=200)
        study.stress("keywords", wrapper="refusal_suffix")
    accounts.name_owner(Store.open(study.path), "owner")
    Store.open(study.path).close()
    return study


def open_pages(study: Study) -> dict[str, tuple[float, float]]:
    """Each page's seconds at the first visit, and the median of later ones."""
    with App(study.path) as app, sync_playwright() as playwright:
        page = launch_browser(playwright).new_page(viewport={"width": 1366, "height": 768})
        page.goto(app.link.replace("/?", "/import?"))
        page.get_by_text("Imported so far").wait_for()
        times: dict[str, list[float]] = {name: [] for name in PAGES}
        for visit in range(1 + VISITS):
            for name in PAGES:
                time.sleep(0.3)
                if (visit, name) == (0, "home"):
                    page.evaluate(FIRST_CARD)
                times[name].append(page.evaluate(OPEN, name) / 1000)
                assert not page.get_by_test_id("stAlertContentError").count(), (name, app.output)
        print("Seconds until Home first shows each card:", page.evaluate("cards"))
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{app.process.pid}/status").read_text())[1]
        print(f"The app's peak memory: {int(peak) / 1024:,.0f} MB", flush=True)
    return {name: (seconds[0], statistics.median(seconds[1:])) for name, seconds in times.items()}


def main(sizes: list[int]) -> None:
    results = []
    for items in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            study, start = make_study(Path(scratch), items), time.perf_counter()
            study.audit()
            print(f"{items:,} items. The audit from the file: {time.perf_counter() - start:.1f} s", flush=True)
            Store.open(study.path).close()
            results.append(open_pages(study))
    print("page", *(f"{items:,} items: first, cached" for items in sizes), "ratio", sep=" | ")
    for name in PAGES:
        cells = (f"{result[name][0]:.2f} s, {result[name][1]:.2f} s" for result in results)
        print(name, *cells, f"{results[-1][name][1] / results[0][name][1]:.1f}", sep=" | ")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [10_000, 100_000, 1_000_000])
