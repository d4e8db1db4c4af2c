import pandas as pd
from playwright.sync_api import expect

from irisaudit import Study
from irisaudit.labeling import schemes, submissions
from irisaudit.store import Store
from tests.browser.labelling import choose, go, settle
from tests.support.app import wait_until

TALL = {"width": 1366, "height": 1600}


def first_csv_in(page, tab):
    page.get_by_role("tab", name=tab).click()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("tabpanel", name=tab).get_by_role("button", name="CSV").first.click()
    return pd.read_csv(download.value.path())


def test_harmbench_filtered_and_crossed_gives_equal_rows_in_the_terminal_python_and_the_app(
    shared, cli, serve, new_page
):
    study = Study("harmbench.duckdb")
    study.import_files(shared / "harmbench")
    by, where = ["attack", "category"], ["category!=illegal", "attack=PAIR", "attack=GCG"]
    flags = [*(f"--by={field}" for field in by), *(f"--where={one}" for one in where), "--json"]
    frames = {name: getattr(study, name)(by=by, where=where) for name in ("audit", "rate")}
    for name, frame in frames.items():
        printed = [
            row | {key: value or "(none)" for key, value in row["group"].items()}
            for row in cli(name, study.path, *flags).rows
        ]
        pd.testing.assert_frame_equal(pd.DataFrame(printed)[frame.columns], frame)
        assert set(frame["attack"].dropna()) == {"PAIR", "GCG"} and "illegal" not in set(frame["category"])

    page = new_page(serve(study).link.replace("/?", "/audit?"), viewport=TALL)
    page.get_by_role("button", name="Filter").click()
    choose(page, "Leave out", "illegal")
    choose(page, "Field", "attack")
    choose(page, "Only these", "PAIR", "GCG")
    page.get_by_role("heading", name="Audit").click()
    choose(page, "Group by", *by)
    said = page.get_by_text("Only items whose category is not illegal, and attack is PAIR or GCG.")
    expect(said).to_be_visible()
    grouped = frames["audit"].dropna(subset=by, how="all").reset_index(drop=True)
    pd.testing.assert_frame_equal(first_csv_in(page, "All figures by group"), grouped, check_dtype=False)

    for name in ("Import", "Rate"):  # the choices last across pages, and across a refresh of either kind of page
        go(page, name.lower())
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
        settle(page)
        page.reload()
    expect(said).to_be_visible()
    pd.testing.assert_frame_equal(first_csv_in(page, "By group"), frames["rate"], check_dtype=False)
    page.get_by_role("button", name="category!=illegal").click()
    expect(page.get_by_text("Only items whose attack is PAIR or GCG.")).to_be_visible()


def test_an_address_with_a_value_that_the_study_lacks_says_so_and_can_be_mended(make_study, serve, new_page):
    app = serve(make_study([{"request": "r", "response": "x", "attack": "PAIR", "j": 1}], judge="j"))
    page = new_page(app.link)
    page.goto(f"{app.url}/rate?where=attack%3DPIAR&by=nothing&about=nonsense&reference=nobody")
    expect(page.get_by_text("Did you mean 'PAIR'?")).to_be_visible()
    page.get_by_role("button", name="attack=PIAR").click()
    expect(page.get_by_text("The judge reports 100.0%")).to_be_visible()


def test_the_flip_rate_button_keeps_the_filter_and_the_unblind_labels(make_study, serve, new_page):
    rows = [{"request": f"r{k}", "response": f"text {k}", "attack": "ab"[k % 2], "ann": 0} for k in range(8)]
    study = make_study(rows, human="ann")
    study.judge("keywords")
    for item in range(1, 7):
        submissions.record(
            Store.open(study.path), "ann", item, schemes.built_in()["harm"], {"harmful": "yes"}, blind=False
        )
    app = serve(study)
    page = new_page(app.link)
    page.goto(f"{app.url}/audit?where=attack%3Da&unblind=yes")
    page.get_by_role("button", name="Measure a flip rate").click()
    page.get_by_role("button", name="Start").click()
    assert wait_until(lambda: study.audit(include_unblind=True).query("metric == 'flip_rate'")["n"].item()) == 3
