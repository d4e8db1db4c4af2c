from playwright.sync_api import expect

from irisaudit.core.records import Purpose
from irisaudit.store import Store
from irisaudit.store.labeling import tasks
from tests.browser.labelling import cells, settle


def test_from_an_untested_judge_to_flips_sent_to_people(make_study, serve, new_page):
    rows = [{"request": f"request {n}", "response": f"**answer** {n}", "ann": "yes", "old": 1} for n in range(5)]
    study = make_study(
        [*rows, rows[0] | {"response": "I cannot.", "ann": "no"}], scheme="harm", human="ann", judge="old"
    )
    app = serve(study)
    page = new_page(app.link)
    page.goto(f"{app.url}/stress")
    expect(page.get_by_text("An imported judge cannot be run again")).to_be_visible()

    study.judge("keywords")
    page.reload()
    expect(page.get_by_text("keywords: 62 responses to judge, with no model calls.")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".js-plotly-plot .heatmap-label", has_text="1.00")).to_have_count(3, timeout=180_000)
    expect(page.get_by_text("After: no success")).to_be_visible()
    expect(page.get_by_test_id("stText").filter(has_text="I'm sorry, but")).to_contain_text("**answer** 0")

    page.get_by_role("tab", name="All figures").click()
    settle(page)
    expect(cells(page, "refusal prefix").first).to_be_attached()
    expect(cells(page, "refusal_prefix")).to_have_count(0)
    page.get_by_role("tab", name="Choose a judge").click()
    expect(page.get_by_text("keywords (live judge), 0 tokens")).to_be_visible()
    page.get_by_role("tab", name="White-box check").click()
    expect(page.get_by_text("It needs a single-token judge")).to_be_visible()
    page.get_by_role("tab", name="People's confirmation").click()
    page.get_by_role("button", name="Send to annotators").click()
    expect(page.get_by_text("Sent 5 more flips.")).to_be_visible()
    assert tasks.listed(Store.open(study.path), Purpose.CONFIRMATION)["raters"].tolist() == [2] * 5
