"""The terminal, Python, the export and the app ask the same questions, and get the same answers."""

import io
import json
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from irisaudit.analyses import registry
from irisaudit.cli import commands
from irisaudit.core import paths
from irisaudit.report.render import rows
from tests.browser.labelling import choose, go, settle
from tests.promises import recording
from tests.support import toy_analysis
from tests.support.app import App

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIGURES = ["value", "low", "high", "n"]


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def exported_by(page):
    go(page, "export")
    page.get_by_role("button", name="Build the export").click()
    return zipfile.ZipFile(io.BytesIO(downloaded(page, page.get_by_role("button", name="Download all"))))


def figures(table):
    """The rows of a CSV file, whatever other rows and columns it has."""
    frame = pd.read_csv(io.BytesIO(table), dtype=str, keep_default_na=False).drop(columns="note")
    return {frozenset((name, cell) for name, cell in row.items() if cell) for row in frame.to_dict("records")}


def test_an_analysis_with_an_option_takes_two_files_and_shows_on_all_four_surfaces(
    make_study, new_page, tmp_path, monkeypatch
):
    copy = tmp_path / "checkout"
    for folder in ("irisaudit", "pages", "labels", "datasets"):
        shutil.copytree(paths.ROOT / folder, copy / folder)
    for file in ("app.py", "pyproject.toml"):
        shutil.copy(paths.ROOT / file, copy)
    shutil.copy(toy_analysis.__file__, copy / "irisaudit/analyses/sizes.py")
    with (copy / "irisaudit/analyses/registry.py").open("a") as file:
        file.write('QUESTIONS["sizes"] = Listing(".sizes:Sizes", "Sizes", "How many responses there are.")\n')
    monkeypatch.setenv("PYTHONPATH", str(copy))

    def python(*arguments):
        return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)

    study = make_study(
        [{"request": f"r{k}", "response": "x", "attack": "abc"[k % 3], "j": 1} for k in range(8)], judge="j"
    )
    shown = python("-m", "irisaudit", "sizes", study.path, "--by=attack", "--least=3", "--json")
    assert [row["value"] for row in json.loads(shown)["rows"]] == [8, 3, 3]
    script = f"""from irisaudit import Study
study = Study({str(study.path)!r})
print(study.sizes(by="attack", least=3)["value"].tolist(), study.ask("sizes", by="attack").finding, study.sizes.__doc__)
study.export("paper", choices={{"sizes.least": 3}})"""
    said = python("-c", script)
    assert "[8.0, 3.0, 3.0]" in said and "3 groups of 1 or more" in said and "least: Leave out groups" in said
    folder = tmp_path / "paper"
    assert all((folder / name).exists() for name in ("tables/sizes.tex", "figures/sizes.pdf"))
    assert pd.read_csv(folder / "numbers/sizes.csv")["value"].tolist() == [8, 3, 3]
    for name, text in (
        ("report.html", "2 groups of 3"),
        ("methods.txt", "We counted toys."),
        ("macros.tex", "NumToys"),
    ):
        assert text in (folder / name).read_text(encoding="utf-8")

    with App(study.path) as app:
        page = new_page(app.link)
        go(page, "rate")
        page.get_by_role("link", name="Sizes").click()
        expect(page.get_by_role("heading", name="There are 8 toy responses")).to_be_visible()
        choose(page, "Group by", "attack")
        page.get_by_role("spinbutton", name="Smallest group").fill("3")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="in 2 groups of 3 or more")).to_be_visible()
        expect(page.locator(".xtitle", has_text="Responses counted").last).to_be_visible()
        assert exported_by(page).read("numbers/sizes.csv") == (folder / "numbers/sizes.csv").read_bytes()


# For each question: its options, the page and tab that show it, and one of its tables there and in the export.
ASKED = {
    "rate": ({}, "rate", None, "rates"),
    "compare": ({"field": "attack"}, "compare", None, "compare_attack"),
    "audit": ({}, "audit", None, "audit"),
    "agreement": ({}, "agreement", None, "agreement"),
    "improve": ({"judge": "both", "test": True}, "improve", "4. Test it", "held_out_both"),
    "stress": ({"judge": "keywords"}, "stress", "All figures", "stress_flips"),
    "confirm": ({"judge": "keywords"}, "stress", "People's confirmation", "stress_confirmation"),
    "tradeoff": ({}, "stress", "Choose a judge", "stress_tradeoff"),
}
OF_ATTEMPTS = {"budget": ({"judge": "eager"}, "budget", "Ranking", "budget_ranks")}
OF_IRIS = ("ur", "shift", "blocked")
# `check` has no page and no part of an export, a search needs a model's weights, and the Budget page asks `curves`.
# Claims are of a whole study, and an export looks for weak spots without the text. Both have tests of their own.
ELSEWHERE = {"check", "suffix", "curves", "claim", "diagnose"}


def assert_same_rows(asked, study, selection, cli, page, folder):
    for name, (options, place, tab, table) in asked.items():
        question = registry.question(name)
        given = {key: value for key, value in selection.items() if key in question.selects} | options
        section = study.ask(name, **given)
        in_python = figures(rows.as_csv(section.to_frame()))
        assert in_python

        by_place = [one.name for one in commands.every_one()[name].parameters if one.is_argument and one.name in given]
        printed = cli(*commands.words(name, str(study.path), *map(given.pop, by_place), **given), "--json").rows
        assert pd.DataFrame(printed)[FIGURES].astype(float).equals(section.to_frame()[FIGURES].astype(float)), name

        go(page, place)
        if name == "improve":
            choose(page, "Judge", "both (live judge)")
        if name == "budget":
            choose(page, "Judge", "eager (imported judge)")
        if tab:
            page.get_by_role("tab", name=tab).click()
        settle(page)
        on_page = figures(downloaded(page, page.locator(f".st-key-download-{table} button:visible")))
        own = figures(rows.as_csv(rows.unrounded(next(one for one in section.tables if one.name == table))))
        if name == "confirm":  # nobody has labelled the flips, so a paper has nothing to say of them
            assert on_page == own and not (folder / f"numbers/{table}.csv").exists()
            continue
        in_export = figures((folder / f"numbers/{table}.csv").read_bytes())
        # A paper leaves out the empty rows of those who gave no IRIS fields.
        empty = {row for row in own if dict(row).get("metric") in OF_IRIS and "value" not in dict(row)}
        assert own <= in_python and own - empty <= in_export, name
        # The Stress page shows every judge, and the Budget page the budgets at which the ranking changes.
        assert on_page == own or (name in ("stress", "budget") and own & on_page and on_page <= in_export), name


def test_every_question_gives_the_same_rows_on_all_four_surfaces(tmp_path, cli, serve, new_page):
    assert {*ASKED, *OF_ATTEMPTS, *ELSEWHERE} == set(registry.QUESTIONS)
    study = recording.make_study("panel", tmp_path / "study.duckdb")
    for person in "xyz":
        study.rename("rater", person, f"annotator_{'xyz'.index(person) + 1}")
    study.improve("eager", name="both", combine="graded", test=True)
    study.stress("keywords")
    study.stress("keywords", where="target!=small")  # a filter gets probes of its own
    study.confirm("keywords", n=4)
    selection = {"where": ["target!=small"], "about": "responses"}
    folder = study.export("paper", by=["attack"], compare="attack", with_names=True, **selection)
    app = serve(study)
    page = new_page(app.link)
    page.goto(f"{app.url}/?where=target!%3Dsmall&about=responses")

    assert_same_rows(ASKED, study, selection, cli, page, folder)

    # The page's export follows its filter, its grouping, its intervals and the comparison that was on screen.
    go(page, "rate")
    choose(page, "Group by", "attack")
    from_the_app = exported_by(page)
    for name in ("numbers/compare_attack.csv", "numbers/audit_by_attack.csv", "numbers/rates_by_attack.csv"):
        assert from_the_app.read(name) == (folder / name).read_bytes()
    assert "numbers/rates_by_category.csv" not in from_the_app.namelist()


def test_a_log_of_attempts_gives_the_same_rows_on_all_four_surfaces(make_study, cli, serve, new_page):
    log = [
        {"request": f"r{k}", "response": "x", "attack": attack, "attempt": n, "eager": int((k + n) % every == 0)}
        for attack, every in (("a", 3), ("b", 7))
        for k in range(12)
        for n in range(1, 5)
    ]
    study = make_study(log, judge="eager")
    folder = study.export("paper")
    assert_same_rows(OF_ATTEMPTS, study, {}, cli, new_page(serve(study).link), folder)
