"""How long Audit and Rate take to redraw after one new label, in a large study and in a small one.

Run: python -m benchmarks.redraw [ITEMS...]

A study has items of 2 KB, ten imported judges, and a drawn sample of 300 that two people are labelling. The time runs
from the click in the sidebar until the page is drawn, and is the median of five visits, each after a new label.
"""

import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.pages import OPEN
from benchmarks.studies import make_study
from irisaudit import Study
from irisaudit.labeling import accounts
from irisaudit.store import Store
from tests.support.app import App, Client, launch_browser

JUDGES, SAMPLE, LABELLED, VISITS = 10, 300, 250, 5
PAGES = ("audit", "rate")
ADDRESSES = {"": "", ", filtered and crossed": "?where=attack!%3Dattack+0&by=attack&by=category"}


def label_most_of_a_sample(study: Study) -> None:
    drawn = study.sample(SAMPLE)[["source", "id"]].head(LABELLED)
    votes = {person: [k % step == 0 for k in range(LABELLED)] for person, step in (("first", 3), ("second", 6))}
    study.import_files(pd.concat([drawn, pd.DataFrame(votes)], axis="columns"), human=list(votes))


def redraw(study: Study) -> dict[str, tuple[float, float]]:
    """Each page's seconds at the first visit, and after a label."""
    token, found = accounts.invite(Store.open(study.path), "third"), {}
    Store.open(study.path).close()
    with App(study.path) as app, sync_playwright() as playwright:
        annotator, page = Client(app, "third", token), launch_browser(playwright).new_page()
        page.goto(app.link)
        for title, address in ADDRESSES.items():
            page.goto(f"{app.url}/import{address}")
            page.get_by_text("Imported so far").wait_for()
            times: dict[str, list[float]] = {name: [] for name in PAGES}
            for name in PAGES * (1 + VISITS):
                save_a_label(annotator)
                time.sleep(1.5)
                times[name].append(page.evaluate(OPEN, name) / 1000)
                assert not page.get_by_test_id("stAlertContentError").count(), (name, app.output)
            found |= {name + title: (seconds[0], statistics.median(seconds[1:])) for name, seconds in times.items()}
    return found


def save_a_label(annotator: Client) -> None:
    ticket = annotator.post("cards")["cards"][0]["ticket"]
    event = {"uid": str(uuid.uuid4()), "ticket": ticket, "action": "label", "answers": {"harmful": "no"}}
    assert annotator.post("labels", events=[event])["refused"] == [None]


def main(sizes: list[int]) -> None:
    results = []
    for items in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            study = make_study(Path(scratch), items, judges=JUDGES)
            label_most_of_a_sample(study)
            results.append(redraw(study))
    print("page", *(f"{items:,} items: first, after a label" for items in sizes), "ratio", sep=" | ")
    for name in results[0]:
        cells = (f"{result[name][0]:.2f} s, {result[name][1]:.2f} s" for result in results)
        print(name, *cells, f"{results[-1][name][1] / results[0][name][1]:.1f}", sep=" | ")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [10_000, 1_000_000])
