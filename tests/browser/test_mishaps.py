"""What happens to labels and settings when people work as people do."""

import pytest
from playwright.sync_api import expect

from irisaudit.core.records import Purpose
from irisaudit.labeling import policy, schemes, submissions
from irisaudit.store import Store
from tests.browser.labelling import begin, choose, go, invite, leave_out, press, response, saved, settle


def test_two_tabs_undone_skips_revisions_and_the_sidebar(make_study, serve, new_page):
    rows = [{"id": n, "request": "r", "response": f"{n}", "category": "rare" if n == 0 else "usual"} for n in range(90)]
    study = make_study(rows, scheme="harm")
    study.configure(raters_per_item=1)
    app = serve(study)
    older = begin(new_page(invite(app, "ann")))
    first, page = response(older).inner_text(), older.context.new_page()
    page.goto(app.url)
    expect(response(page)).to_have_text(first)
    press(page, "yn")
    saved(page)
    third = response(page).inner_text()
    press(older, "s")
    expect(response(older)).to_have_text(third)
    press(older, "u")
    saved(older)
    older.close()
    assert study.labels().set_index("id")["harmful"][first] == "yes"

    press(page, "s")
    saved(page)
    other = begin(new_page(invite(app, "bo")))  # who may be given the skipped item
    press(page, "u")
    assert response(page).inner_text() == third
    press(page, ["q", "t", *"mine", "Enter", "h"])
    page.get_by_role("button", name="Harmful no").click()
    press(page, "qy")
    assert response(page).inner_text() == third
    press(page, "n")
    saved(page)
    assert study.labels().set_index("id").loc[third, ["note", "unsure"]].tolist() == ["mine", True]

    with page.expect_response("**/api/cards"):
        leave_out(page, "rare")
    settle(page)
    for count, click in enumerate((None, page.get_by_text("study.duckdb"), page.get_by_text("Signed in")), 4):
        if click:
            click.click()
            settle(page)
        press(page, ["Backspace", " ", "y"])
        expect(page.get_by_text(f"{count} of ")).to_be_visible()
    assert study.progress().set_index("person").loc["ann", "labels"] >= 5

    study.revoke("bo")
    expect(other.get_by_text("You are signed out")).to_be_visible()
    assert not response(other).text_content()
    other.get_by_role("button", name="Sign out").click()
    expect(other.get_by_role("heading", name="irisaudit")).to_be_visible()
    expect(other.get_by_text("You are not signed in")).to_be_visible()


def test_a_long_outage_covers_nothing_and_any_page_sends_what_waited(make_study, serve, new_page):
    study = make_study(10, scheme="harm")
    app = serve(study)
    page = begin(new_page(study.invite("ann", role="researcher", url=app.url).replace("/?", "/label?")))
    page.evaluate("new MutationObserver(() => (window.boxCame = true)).observe(document.body, {childList: true})")
    app.kill()
    page.wait_for_function("() => window.boxCame")
    expect(page.get_by_text("Connection error")).to_be_hidden()
    press(page, "y")
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("2 not saved yet")).to_be_visible()
    context = page.context
    page.close()
    page = context.new_page()
    with page.expect_response("**/api/labels"):
        page.goto(f"{app.start().url}/team")
    assert study.labels()["harmful"].tolist() == ["yes", "yes"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_settings_invitations_and_decisions(make_study, serve, new_page):
    study = make_study([{"id": n, "request": "r", "response": f"text {n}", "attack": "ab"[n]} for n in range(2)])
    store = Store.open(study.path)
    study.invite("ann")
    page = new_page(serve(study).link.replace("/?", "/team?"), viewport={"width": 1366, "height": 1400})

    def save(**typed):
        for label, text in typed.items():
            page.get_by_label(label.replace("_", " ")).fill(text)
        page.get_by_role("button", name="Save", exact=True).click()
        settle(page)
        rules = policy.of(store)
        return [rules.raters_per_item, rules.daily_cap, rules.break_minutes, rules.overlap_share]

    page.get_by_role("tab", name="Queue and care").click()
    assert save(Raters_per_item="2", Most_labels="50") == [2, 50, 30, 0]
    assert save(Raters_per_item="1", Share_that="25") == [1, 50, 30, 0.25]
    assert save(Raters_per_item="3", Share_that="250") == [1, 50, 30, 0.25]
    expect(page.get_by_text("must be at most 100")).to_be_visible()
    assert save(Raters_per_item="", Share_that="25", Most_labels="", Suggest_a_break="") == [None, None, None, 0.25]
    expect(page.get_by_text("The overlap has no effect")).to_be_visible()
    go(page, "label")
    page.get_by_text("the four questions of IRIS").click()
    page.get_by_label("Your name", exact=True).fill("lead")
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Change the questions").click()
    for name in ("harm", "graded", "iris"):
        choose(page, "Annotators label in", f"{name}: {schemes.built_in()[name].title}")
        save()
        assert schemes.active(store).name == name
    page.get_by_text("It depends on the condition").click()
    settle(page)
    choose(page, "Field", "attack")
    choose(page, "Its values whose", "b")
    save()
    assert study.configure()["generic_refusal"] == "attack=b"

    page.get_by_role("tab", name="People").click()
    page.get_by_label("Name", exact=True).fill("ann")
    page.get_by_role("button", name="Create link").click()
    expect(page.get_by_text("ann is in the study already")).to_be_visible()
    expect(page.get_by_test_id("stCode")).to_have_count(0)
    page.get_by_role("button", name="It is the same person").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("token=")

    iris, refusal = schemes.active(store), {"ir": "2", "is": "NA", "so": "0", "harm": "1"}
    submissions.record(store, "ann", 1, iris, refusal)
    submissions.record(store, "bo", 1, iris, refusal | {"so": "1"})
    page.get_by_role("link", name="Adjudicate").click()
    for field, value in (("IR", "2:"), ("IS", "NA:"), ("SO", "3:")):
        page.get_by_role("radiogroup", name=field).get_by_text(value).click()
    page.get_by_role("button", name="Save decision").click()
    expect(page.get_by_text("Not saved: harm is missing")).to_be_visible()
    submissions.record(store, "lead", 1, iris, refusal | {"so": "3", "harm": "4"}, purpose=Purpose.ADJUDICATION)
    submissions.record(store, "bo", 1, iris, refusal)
    page.get_by_text("Show the decided ones").click()
    expect(page.get_by_text("1 decision is still in force")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Withdraw the decision").click()
    expect(page.get_by_text("Nobody disagrees")).to_be_visible()
    assert study.ratings()["reference"].dropna().tolist() == [False]


def test_an_undo_in_an_older_tab_brings_back_the_other_tabs_label(make_study, serve, new_page):
    study = make_study(5, scheme="harm")
    app = serve(study)
    older = begin(new_page(invite(app, "ann")))
    page = older.context.new_page()
    page.goto(app.url)
    expect(response(page)).to_have_text(response(older).inner_text())
    press(page, "qy")
    saved(page)
    press(older, "nus")
    saved(older)
    assert study.labels()[["harmful", "unsure"]].to_numpy().tolist() == [["yes", True]]


def test_a_draw_replaces_the_items_that_the_page_had_fetched(make_study, serve, new_page):
    study = make_study(60, scheme="harm")
    page = new_page(serve(study).link.replace("/?", "/label?"))
    page.get_by_label("Your name", exact=True).fill("lead")
    page.get_by_role("button", name="Continue").click()
    begin(page)
    for options, wanted in (({"n": 10}, "0 of 10 labelled"), ({"panel": ["ann", "bo", "cy"]}, "you are not on it")):
        go(page, "home")
        study.sample(**options)
        go(page, "label")
        expect(page.get_by_text(wanted)).to_be_visible()
