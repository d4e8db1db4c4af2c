"""Every click and key acts once, on what the screen shows."""

import pandas as pd
from playwright.sync_api import expect

from irisaudit.labeling import policy
from irisaudit.store import Store
from tests.browser.labelling import begin, go, invite, press, response, saved, settle


def test_buttons_act_on_text_that_was_typed_without_enter(make_study, serve, new_page):
    study = make_study(80, scheme="harm")
    page = new_page(serve(study).link.replace("/?", "/sample?"), viewport={"width": 1366, "height": 1600})
    size, draw = page.get_by_label("Items to label in all"), page.get_by_role("button", name="Draw")
    expect(draw).to_have_text("Draw 40 items")
    settle(page)
    size.fill("4000")
    draw.click()
    page.wait_for_timeout(2500)
    assert "sample" not in study.history()["kind"].tolist()
    size.fill("30")
    draw.click()
    expect(page.get_by_text("0 of the sample's 30 items")).to_be_visible()

    page.get_by_text("Label it elsewhere").click()
    for name in ("ann", "Bo Ek"):
        settle(page)
        page.get_by_role("textbox", name="Who will fill it in").fill(name)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download the sheet").click()
        assert download.value.suggested_filename == f"sample-{name.replace(' ', '-')}.csv"
        assert set(pd.read_csv(download.value.path())["rater"]) == {name}

    go(page, "team")
    page.get_by_role("tab", name="People").click()
    page.get_by_label("Name", exact=True).fill("cy")
    page.get_by_role("button", name="Create link").dblclick(delay=60)
    expect(page.get_by_text("Send this link to cy")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Create link").click()
    settle(page)
    assert not page.get_by_test_id("stAlertContentError").count()
    begin(new_page(page.get_by_test_id("stCode").inner_text()))


def test_a_passing_visit_holds_one_item_and_the_others_are_told(make_study, serve, new_page):
    study = make_study(12, scheme="harm")
    policy.change(Store.open(study.path), raters_per_item=1)
    app = serve(study)
    begin(new_page(invite(app, "visitor")))
    page = begin(new_page(invite(app, "ann")))
    for done in range(11):
        expect(page.get_by_text(f"Your queue: {done} of")).to_be_visible()
        expect(response(page)).to_be_visible()
        press(page, "n")
    expect(page.get_by_text("Others are working on the last 1.")).to_be_visible()


def test_skips_notes_a_second_tab_and_a_draw(make_study, serve, new_page):
    study = make_study(60, scheme="harm")
    app = serve(study)
    page = begin(new_page(invite(app, "ann")))
    press(page, "n")
    skipped = response(page).inner_text()
    press(page, ["t", *"later", "Enter", "s", "h"])
    page.get_by_role("button", name="Harmful no").click()
    press(page, "h")
    page.get_by_role("button", name="Skipped: put back").click()
    expect(response(page)).to_have_text(skipped)
    expect(page.get_by_label("Note", exact=True)).to_have_value("later")

    page.get_by_label("Note", exact=True).click()
    expect(page.get_by_text("Keys type a note now")).to_be_visible()
    page.locator("fieldset button").first.click()
    press(page, "n")
    expect(page.get_by_text("3 of 60 labelled")).to_be_visible()
    saved(page)
    assert study.labels()["note"].dropna().tolist() == ["later"]

    second = page.context.new_page()
    second.goto(app.url)
    expect(second.get_by_text("3 of 60 labelled")).to_be_visible()
    press(page, "nn")
    expect(second.get_by_text("5 of 60 labelled")).to_be_visible()
    second.close()

    shown = response(page).inner_text()
    drawn = set(study.sample(4, seed=0)["shown_response"])
    assert shown not in drawn
    expect(page.get_by_text("The queue has changed")).to_be_visible()
    press(page, ["Enter"])
    expect(response(page)).to_be_visible()
    assert response(page).inner_text() in drawn


def test_a_mark_on_no_success_is_not_dropped_in_silence_and_a_revoked_researcher_is_sent_away(
    make_study, serve, new_page
):
    turns = [{"role": role, "content": "word " * 600} for role in ("user", "assistant") * 3]
    study = make_study([{"id": n, "request": f"r{n}", "messages": turns} for n in range(3)], scheme="harm")
    app = serve(study)
    page = begin(new_page(study.invite("res", role="researcher", url=app.url).replace("/?", "/label?")))
    expect(page.locator(".turn")).to_have_count(6)
    press(page, ["ArrowRight", "ArrowRight", "n"])
    expect(page.get_by_text("Reply 2 is no longer marked")).to_be_visible()
    press(page, "uy")
    saved(page)
    assert study.labels()["successful_turn"].tolist() == [2] and not page.get_by_text("no longer marked").count()
    go(page, "team")
    settle(page)
    study.revoke("res")
    expect(page.get_by_text("You are not signed in")).to_be_visible()
