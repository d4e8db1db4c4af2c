from playwright.sync_api import expect

from tests.browser.labelling import choose, settle
from tests.history.support import log, write
from tests.rates.support import World, simulated_rows

TALL = {"width": 1366, "height": 1300}


def test_a_study_is_mended_and_grown_on_its_pages(make_study, serve, new_page):
    rows, truth = simulated_rows(200)
    world = World(study := make_study(rows, judge=["eager", "graded"], scheme="harm"), truth)
    study.sample(40)
    world.label(first := world.drawn(), "alice")
    app = serve(study)

    def click(name, says, role="button"):
        page.get_by_role(role, name=name, exact=True).click()
        expect(page.get_by_text(says).first).to_be_visible()
        settle(page)

    page = new_page(app.link.replace("/?", "/import?"), viewport=TALL)
    page.locator("input[type=file]").set_input_files(write("more.csv", log(50, 1000, attack="B")))
    click("Show what it would add", "Would add 50 items")
    assert len(study.items()) == 200
    click("Import", "is spelt almost like")

    page.goto(app.url + "/study")
    click("Field values", "Rename a value", "tab")
    choose(page, "Field", "attack")
    choose(page, "Rename a value", "B")
    choose(page, "New name", "b")
    click("Merge", "which now has 150")
    expect(page.get_by_text("is spelt almost like")).to_have_count(0)

    click("Raters", "Change a rater", "tab")
    choose(page, "Change a rater", "graded")
    page.get_by_label("Success from this score").fill("0.8")
    click("Set the threshold", "now says success from a score of 0.8")
    choose(page, "Change a rater", "alice")
    click("Hide", "40 labels are kept")
    assert study.labels().empty

    click("History", "Undo a change", "tab")
    choose(page, "Undo a change", "1. Imported study.jsonl: 200 items, 400 verdicts.")
    expect(page.get_by_text("40 labels are on the items that leave")).to_be_visible()
    choose(page, "Undo a change", "6. Hid alice.")
    click("Undo change 6", "Change 6 is undone.")

    page.goto(app.url + "/sample")
    page.get_by_text("Withdraw it", exact=True).click()
    expect(page.get_by_role("button", name="Withdraw the sample")).to_be_disabled()
    page.get_by_text("Yes, withdraw it, with 40 of its 40 items labelled").click()
    settle(page)
    click("Withdraw the sample", "The sample was withdrawn")
    expect(page.get_by_text("Undoing it leaves a sample of 40 of 200 responses.")).to_be_visible()
    click("Restore the sample", "People have labelled 40 of the sample's 40 items.")
    expect(page.get_by_text("A top-up takes in 50 further responses")).to_be_visible()
    expect(page.get_by_text("The rate leaves out 50 responses outside this sample.")).to_be_visible()
    click("Draw 40 more", "People have labelled 40 of the sample's 80 items.")
    assert world.drawn()[:40] == first and world.plan.sample.population == 250

    page.get_by_text("Replace it", exact=True).click()
    expect(page.get_by_text("The labels on 40 items then count only where")).to_be_visible()
    settle(page)
    click("Draw 125 items", "labelled items are outside the new sample")
