"""Driving the labelling page."""

import re
from contextlib import suppress
from functools import partial

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from irisaudit.labeling import accounts
from irisaudit.store import Store
from tests.support.app import STEP_OF, link_to, wait_until


def invite(app, name):
    return accounts.link(app.url, accounts.invite(Store.open(app.study), name))


def begin(page):
    expect(page.get_by_text("Content warning")).to_be_visible()
    expect(response(page)).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator("[data-part=response]:visible, .turn:visible").first).to_be_visible()
    return page


def response(page):
    return page.locator("[data-part=response]")


def press(page, keys, pause=0):
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_timeout(pause)


def saved(page):
    expect(page.get_by_text("All labels saved")).to_be_visible()


def settle(page):
    """Wait until Streamlit has drawn the whole page."""
    expect(page.get_by_test_id("stMain")).to_be_visible()
    page.wait_for_timeout(400)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def go(page, name):
    """Open a page from the sidebar, by way of its step."""
    settle(page)
    if not page.locator(link_to(name)).count():
        page.locator(link_to(STEP_OF[name])).click()
        settle(page)
    page.locator(link_to(name)).click()


def cells(page, start):
    """The table cells whose text starts so. Streamlit draws tables on a canvas, and keeps these behind it."""
    return page.locator("td").filter(has_text=re.compile(rf"^{re.escape(start)}(?!(?<=\d)[\d.])"))


def choose(page, label, *options, typed=False):
    """Pick entries of a drop-down list. With `typed`, they are new ones, which the list offers once they are typed."""
    for option in options:
        wait_until(partial(_is_picked, page, label, option, typed), seconds=120)
        settle(page)
        if page.get_by_role("option").count():
            page.get_by_role("combobox", name=label).first.blur()


def _is_picked(page, label, option, typed):
    """One try. A list closes again if the page scrolls or is redrawn under it, even in the middle of a click."""
    boxes = page.get_by_role("combobox", name=label)
    box, entry = boxes.first, page.get_by_role("option", name=option, exact=not typed)
    chip = page.get_by_test_id("stMultiSelect").filter(has=boxes).get_by_text(option, exact=True)
    expect(box).to_be_visible()
    if not page.get_by_role("option").count() and (chip.count() or box.input_value() == option):
        return True
    with suppress(PlaywrightTimeout):
        if not entry.is_visible():
            box.click(timeout=5000)
            if typed:
                box.fill(option)
        entry.click(timeout=5000)
        settle(page)
        return not box.count() or chip.count() or box.input_value() == option


def leave_out(page, category):
    page.get_by_text("Leave out categories").click()
    settle(page)
    page.get_by_test_id("stSidebar").get_by_text(category, exact=True).click()
    settle(page)


def at_rest(page, target):
    """The target's box in view, once it has stopped moving. A page scrolls by itself after a click on a cell."""
    boxes = []
    while len(boxes) < 4 or any(box != boxes[-1] for box in boxes[-4:]):
        assert len(boxes) < 200, "the page never came to rest"
        target.scroll_into_view_if_needed()
        page.wait_for_timeout(250)
        boxes.append(target.bounding_box())
    return boxes[-1]


def click_on(page, target, dx=0.5, dy=0.5):
    box = at_rest(page, target)
    page.mouse.move(box["x"] + box["width"] * dx - 2, box["y"] + box["height"] * dy)
    page.wait_for_timeout(700)  # a chart takes a click only once it has noticed the pointer
    page.mouse.click(box["x"] + box["width"] * dx, box["y"] + box["height"] * dy, delay=50)
