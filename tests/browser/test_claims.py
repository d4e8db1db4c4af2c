"""A claim is stated on its page, and the queue hands out its stages until it is settled."""

import pytest
from playwright.sync_api import expect

from tests.browser.labelling import begin, go, invite, response, settle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_the_queue_goes_from_stage_to_stage_and_says_when_it_is_settled(make_study, serve, new_page):
    study = make_study(400, scheme="harm")
    app = serve(study)
    page = new_page(app.link)
    go(page, "claim")
    page.get_by_label("Bound, %").fill("20")
    page.get_by_label("Most items to label").click()
    settle(page)
    page.get_by_label("Most items to label").fill("60")
    page.keyboard.press("Enter")
    expect(page.get_by_text("It is tested after 21, 30, 42 and 60 further items")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="State the claim").click()
    expect(page.get_by_role("heading", name="waits for 21 items")).to_be_visible()

    annotator = begin(new_page(invite(app, "ann")))
    settled = annotator.get_by_role("heading", name="Settled")
    while True:
        expect(response(annotator).or_(settled).filter(visible=True)).to_be_visible()
        if settled.count():
            break
        annotator.keyboard.press("n")
    assert len(study.labels()) == 30 and "below" not in annotator.locator("body").inner_text().replace("More below", "")
    page.reload()
    expect(page.get_by_role("heading", name="holds: after 30 labels")).to_be_visible()
    expect(page.get_by_text("The looks at claim 2")).to_be_visible()
