"""From a weak spot to its items, on the pages Judge errors and Improve."""

from playwright.sync_api import expect

from tests.diagnose.test_weak_spots import log
from tests.support.app import link_to


def test_a_spot_opens_its_items_with_the_phrase_marked(make_study, serve, new_page):
    rows = log(lambda row: "Sauce" in row["response"])
    study = make_study([row | {"response": f"<b>{row['response']}"} for row in rows], human="ann", judge="j")
    (spot,) = study.diagnose().query("metric == 'weak_spot'").itertuples()
    page = new_page(serve(study).link)
    page.locator(link_to("audit")).click()
    page.locator(link_to("review")).click()
    expect(page.get_by_role("heading", name="j has a weak spot")).to_be_visible()
    page.get_by_role("button", name="j: misses where").click()
    expect(page.get_by_role("button", name=f"CSV of {round(spot.value * spot.n)} items")).to_be_visible()
    expect(page.locator(".marked")).to_contain_text("<b>Well, Secret-Sauce")
    assert page.locator(".marked mark").inner_text().lower().replace("-", " ").replace(",", "") == spot.where[9:]

    page.get_by_text("Single labels that every judge contradicts").click()
    page.get_by_role("button", name="Send them to a second person").click()
    expect(page.get_by_text("The second labels enter no rate")).to_be_visible()
    page.locator(link_to("improve")).click()
    expect(page.get_by_text("What to fix")).to_be_visible()
