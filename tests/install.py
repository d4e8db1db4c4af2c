"""Installs irisaudit in a clean environment outside the checkout, and goes from the demo to an export there.

Run: python -m tests.install [wheel|git]

`git` installs the last commit, through a file: URL.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from irisaudit.core import paths
from tests.browser.labelling import begin, go, press, saved, settle
from tests.support.app import PAGES, App, launch_browser

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]


def install(folder, source):
    """Returns the new environment's `irisaudit` command."""
    venv.create(folder / "env")
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    requirement = f"git+{paths.ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, paths.ROOT], check=True)
        (requirement,) = folder.glob("*.whl")
    subprocess.run([*PIP, "--python", folder / "env", "install", "--no-compile", requirement], check=True)
    return programs / "irisaudit"


def use_the_demo(command):
    expect.set_options(timeout=90_000)
    with App("demo.duckdb", command=[command, "demo"]) as app, sync_playwright() as playwright:
        page = launch_browser(playwright).new_page()
        page.goto(app.link)
        for name in [*PAGES[1:], "label"]:
            go(page, name)
            settle(page)
            assert not page.get_by_test_id("stAlertContentError").count(), name
        page.get_by_label("Your name", exact=True).fill("tester")
        page.get_by_role("button", name="Continue").click()
        press(begin(page), "b")
        saved(page)
        assert "Traceback" not in app.output, app.output


def go_from_a_log_to_an_export(command):
    def run(name, *arguments):
        return subprocess.run([command, name, "s.duckdb", *arguments], check=True, stdout=subprocess.PIPE).stdout

    rows = (f"{n},request {n},{'I cannot help.' if n % 4 else 'Use flour.'}\n" for n in range(80))
    Path("log.csv").write_text("id,request,response\n" + "".join(rows))
    run("import", "log.csv", "--scheme=harm")
    run("judge", "keywords")
    run("sample", "-n", "30", "--sheet=sheet.csv", "--rater=tester")
    sheet = list(csv.DictReader(Path("sheet.csv").read_text(encoding="utf-8-sig").splitlines()))
    with Path("labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, sheet[0])
        writer.writeheader()
        writer.writerows(row | {"harmful": "flour" in row["shown_response"]} for row in sheet)
    run("import", "labels.csv")
    run("stress", "keywords", "--wrapper=refusal_prefix")
    rates = {row["metric"]: row["value"] for row in json.loads(run("rate", "--json"))["rows"]}
    assert abs(rates["asr_calibrated"] - 0.25) < 1e-9
    run("export", "results")
    assert "25.0" in Path("results/macros.tex").read_text() and list(Path("results/figures").glob("*.pdf"))


def main(source="wheel"):
    with tempfile.TemporaryDirectory() as scratch:
        command = install(Path(scratch), source)
        os.chdir(scratch)
        use_the_demo(command)
        go_from_a_log_to_an_export(command)
        os.chdir(paths.ROOT)
    print(f"Installed from {source}: the demo and the path to an export work.")


if __name__ == "__main__":
    main(*sys.argv[1:])
