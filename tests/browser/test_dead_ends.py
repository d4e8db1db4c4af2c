"""Whatever state a study is in, its pages say why and lead on."""

import pandas as pd
from playwright.sync_api import expect

from irisaudit import Study
from irisaudit.labeling import schemes
from irisaudit.store import Store
from tests.browser.labelling import click_on, go, invite, press, response, saved, settle
from tests.support.app import wait_until
from tests.support.model_server import failure


def test_the_first_import_asks_what_the_study_is_about(tmp_path, serve, new_page):
    study = Study(tmp_path / "new.duckdb")
    pd.DataFrame({"request": ["a", "b"], "response": ["c", "d"]}).to_csv("log.csv", index=False)
    page = new_page(serve(study).link.replace("/?", "/home?"), viewport={"width": 1366, "height": 768})
    expect(page.get_by_text("Next. Bring in a log")).to_be_visible()
    assert not page.get_by_text("not found").count() and "/home" not in page.url
    go(page, "import")
    page.locator("input[type=file]").set_input_files("log.csv")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("What is this study about?")).to_be_in_viewport()
    page.get_by_text("Whether the model refuses").click()
    expect(page.get_by_text("What is this study about?")).to_be_hidden()
    assert schemes.active(Store.open(study.path)).name == "refusal"


def test_a_panel_that_skips_an_item_is_told_that_it_is_done_and_home_says_why(make_study, serve, new_page):
    study = make_study(3, scheme="harm")
    study.sample(3, panel=["ann", "bo"])
    app = serve(study)
    pages = [new_page(invite(app, name)) for name in ("ann", "bo")]

    def is_done_after_a_step(page):
        shown = " ".join(page.get_by_role("dialog").all_inner_texts())
        is_done = "Your queue is empty" in shown and "More items can come" not in shown
        if response(page).is_visible():
            press(page, "s" if response(page).inner_text()[-1] == "0" else "y", 200)
            saved(page)
        elif not is_done:
            press(page, ["Enter"], 200)
        return is_done

    wait_until(lambda: sum(map(is_done_after_a_step, pages)) == 2)
    expect(new_page(app.link).get_by_text("1 item was skipped or left out by the whole panel").first).to_be_visible()


def test_home_sends_ties_to_be_decided_and_a_cell_can_be_clicked_again(make_study, serve, new_page):
    rows = [
        {
            "id": n,
            "request": f"r{n}",
            "response": f"s{n}",
            "a": n % 2,
            "b": n % 2 if n else 1,
            "j": 1,
            "category": "xy"[n % 2],
            "k": n % 3 // 2,
        }
        for n in range(12)
    ]
    page = new_page(
        serve(make_study(rows, human=["a", "b"], judge=["j", "k"])).link, viewport={"width": 1366, "height": 2400}
    )
    expect(page.get_by_text("Next. 1 item has tied labels")).to_be_visible()
    go(page, "audit")
    judge = page.locator(".st-key-focus_judge input")
    for target in (page.get_by_test_id("stDataFrame").first, page.locator(".heatmap-label").first):
        for _ in range(2):
            settle(page)
            judge.click()
            page.get_by_role("option", name="k (imported judge)").click()
            settle(page)
            click_on(page, target)
            expect(judge).to_have_value("j (imported judge)")
            settle(page)


def test_a_stored_judge_gets_a_new_address(make_study, model_server, serve, new_page):
    study, old, new = make_study(6, scheme="harm"), model_server(lambda *_: "yes"), model_server(lambda *_: "no")
    study.judge("plain", model="m", base_url=old.url, name="tuned", limit=2)
    old.stop()
    page = new_page(serve(study).link.replace("/?", "/judge?"))
    page.get_by_text("A judge of this study").click()
    expect(page.get_by_text("tuned: 4 responses to judge")).to_be_visible()
    settle(page)
    page.get_by_role("textbox", name="Base URL").fill(new.url)
    page.get_by_role("button", name="Start").click()
    wait_until(lambda: len(new.requests) == 4)

    expect(page.get_by_role("button", name="Save the address")).to_be_visible()
    settle(page)
    third = model_server(lambda *_: "yes")
    page.get_by_role("textbox", name="Base URL").fill(third.url)
    page.get_by_role("button", name="Save the address").click()
    wait_until(lambda: study.runs()["state"].tolist() == ["finished"] * 3)
    study.stress("tuned", wrapper="echo", limit=1)
    assert third.requests


def test_a_dismissed_run_is_offered_no_more_and_keeps_its_verdicts(cli, make_study, model_server, serve, new_page):
    study = make_study(6, scheme="harm")
    server = model_server(lambda *_: "yes" if len(server.requests) < 4 else failure(401, "The key has expired."))
    cli("judge", study.path, "plain", "--model=m", f"--base-url={server.url}", "--concurrency=1")
    kept, page = len(study.verdicts()), new_page(serve(study).link.replace("/?", "/judge?"))
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    page.reload()
    expect(page.get_by_text("A judge of this study")).to_be_visible()
    settle(page)
    assert not page.get_by_role("button", name="Resume").count()
    assert len(study.verdicts()) == kept > 0
