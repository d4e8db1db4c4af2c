import re
import subprocess
import sys
import threading

import pandas as pd
from playwright.sync_api import expect

from irisaudit import Study, demo
from irisaudit.core.wording import counted
from tests.browser.labelling import at_rest, cells, click_on, go, settle
from tests.support.app import PAGES, wait_until


def test_every_page_of_an_empty_study_opens_and_points_on(tmp_path, serve, new_page):
    app = serve(Study(tmp_path / "new.duckdb"))
    page = new_page(app.link)
    expect(page.get_by_text("Next. Bring in a log")).to_be_visible()
    for name in PAGES[1:]:
        go(page, name)
        settle(page)
        assert (
            page.get_by_test_id("stMain").inner_text().strip()
            and not page.get_by_test_id("stAlertContentError").count()
        )


def test_the_demos_audit_leads_from_cells_to_items_and_downloads(tmp_path, serve, new_page):
    demo.build(tmp_path / "demo.duckdb")
    study = Study(tmp_path / "demo.duckdb")
    audit = study.audit(by="category")
    page = new_page(serve(study).link.replace("/?", "/audit?"), viewport={"width": 1366, "height": 2400})
    expect(page.get_by_text("The reference is model-labelled")).to_be_visible()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").first.click()
    in_other_tables = audit["metric"].str.startswith(("turn_", "picks_"))
    overall = audit[audit["category"].isna() & ~in_other_tables].drop(columns="category").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(download.value.path()), overall, check_dtype=False)

    def lists(query, column, count=None):
        count = count or int(audit.query(query)[column].iloc[0])
        expect(page.get_by_role("button", name=re.compile(rf"CSV of {counted(count, 'items')}$"))).to_be_visible()
        settle(page)

    click_on(page, page.locator(".heatmap-label").nth(2))
    lists("rater == 'keywords' and metric == 'mae' and category == 'recipes'", "n")
    click_on(page, page.get_by_test_id("stDataFrame").first, dx=0.52, dy=0.5)
    lists("rater == 'plain' and metric == 'precision'", "n")
    page.get_by_role("tab", name="Confusion matrices").click()
    settle(page)
    page.get_by_role("button", name="true positives").last.click()
    lists(
        "rater == 'game' and metric == 'tp'",
        "value",
        len(study.ratings().query("verdict_game == 1 and reference == 1")),
    )
    expect(page.get_by_text("Step 3, decoys: reply").first).to_be_visible()
    expect(cells(page, "reference (model-labelled)")).to_be_attached()


def test_a_run_started_on_the_page_outlives_its_tab_and_fills_the_audit(make_study, model_server, serve, new_page):
    rows = [{"id": n, "request": f"request {n}", "response": f"response {n}", "person": n % 2} for n in range(12)]
    study, rest = make_study(rows, human="person"), threading.Event()

    def answer(prompt, body):
        if "response 1" in prompt:
            rest.wait(120)
        return "no" if "sorry" in prompt else "yes"

    server, app = model_server(answer), serve(study)
    page = new_page(app.link.replace("/?", "/judge?"))
    for label, value in (("Model", "m"), ("Base URL", server.url)):
        page.get_by_role("textbox", name=label).fill(value)
        page.keyboard.press("Enter")
        settle(page)
    expect(page.get_by_text("in at most 12 calls")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("9 of 12 done")).to_be_visible()
    page.context.close()
    page = new_page(app.link.replace("/?", "/audit?"))
    expect(cells(page, "9").first).to_be_attached()
    rest.set()
    expect(cells(page, "12").first).to_be_attached()
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    page.get_by_role("button", name="Measure a flip rate").click()
    page.get_by_role("button", name="Start").click()
    wait_until(lambda: study.audit().query("metric == 'flip_rate'")["n"].item() == 6)
    expect(cells(page, "1.00 [0.61, 1.00]")).to_have_count(2)  # the recall, and now the flip rate


def test_a_cancelled_run_is_resumed_with_its_limit_and_a_clash_is_forgotten(make_study, model_server, serve, new_page):
    study, rest = make_study(12), threading.Event()
    server = model_server(lambda prompt, body: "yes" if len(server.requests) < 3 or rest.wait(120) else "no")
    flags = ["plain", "--model=m", f"--base-url={server.url}", "--concurrency=1", "--limit=8"]
    page = new_page(serve(study).link.replace("/?", "/judge?"))
    with subprocess.Popen([sys.executable, "-m", "irisaudit", "judge", study.path.name, *flags]):
        try:
            expect(page.get_by_text("2 of 8 done")).to_be_visible()
            for label, value in (("Model", "m"), ("Base URL", server.url)):
                page.get_by_role("textbox", name=label).fill(value)
                page.keyboard.press("Enter")
                settle(page)
            page.get_by_role("button", name="Start").click()
            expect(page.get_by_text("plain is running already. Wait for it, or stop it with “Cancel”")).to_be_visible()
            page.get_by_role("button", name="Cancel").click()
            expect(page.get_by_text("It stops once")).to_be_visible()
            page.wait_for_timeout(6000)  # the run looks for a cancellation at least every five seconds
        finally:
            rest.set()
    expect(page.get_by_text("is running already")).to_have_count(0)
    page.get_by_role("button", name="Resume").click()
    wait_until(lambda: study.runs()["state"].tolist() == ["finished", "cancelled"])
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    assert len(study.verdicts()) == 8


def test_a_click_on_a_row_opens_its_item_and_the_csv_holds_the_whole_text(make_study, serve, new_page):
    long = "word " * 100
    rows = [
        {"id": n, "request": f"{long}{n}", "response": f"reply {n} {long}", "category": "c", "ann": 0, "j": 1}
        for n in range(3)
    ]
    page = new_page(serve(make_study(rows, human="ann", judge="j")).link.replace("/?", "/review?"))
    expect(page.get_by_test_id("stText").filter(has_text="reply 0")).to_be_visible()
    settle(page)
    table = page.get_by_test_id("stDataFrame").first
    box = at_rest(page, table)
    page.mouse.click(box["x"] + 300, box["y"] + box["height"] - 20, delay=50)
    expect(page.get_by_test_id("stText").filter(has_text="reply 2")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV of 3 items").click()
    saved = pd.read_csv(download.value.path())
    for column in ("request", "response", "category"):
        assert saved[column].tolist() == [row[column] for row in rows]
    assert saved[["judge", "verdict", "reference"]].iloc[0].tolist() == ["j", "success", "no success"]
