import socket

import pytest
from playwright.sync_api import expect

from irisaudit.labeling import policy, submissions
from irisaudit.store import Store
from tests.browser.labelling import begin, choose, invite, leave_out, press, response, saved, settle


@pytest.mark.parametrize("crash", [False, True])
def test_twenty_items_with_keys_100_ms_apart_are_stored_on_the_right_items(make_study, serve, new_page, crash):
    study = make_study(60, scheme="graded")
    app = serve(study)
    page = begin(new_page(invite(app, "fast")))
    given = {}
    for count in range(20):
        if crash and count == 7:
            app.kill()
        if crash and count == 14:
            expect(page.get_by_text("not saved yet")).to_be_visible()
            expect(page.get_by_role("dialog")).to_have_count(0)  # nothing covers the item
            app.start()
        number = int(response(page).inner_text().split()[1])
        given[f"i{number}"] = str(number % 5 + 1)
        press(page, given[f"i{number}"], pause=100)
    saved(page)
    labels = study.labels(history=True)
    assert len(labels) == 20 and dict(zip(labels["id"], labels["harm"], strict=True)) == given


def test_unsent_labels_survive_a_closed_tab_and_a_restart(make_study, serve, new_page):
    study = make_study(10, scheme="harm")
    app = serve(study)
    page = begin(new_page(invite(app, "offline")))
    app.kill()
    press(page, "yyunn")
    expect(page.get_by_text("5 not saved yet")).to_be_visible()
    upcoming, context = response(page).inner_text(), page.context
    page.close()
    page = context.new_page()
    page.goto(app.start().url)
    expect(response(page)).to_have_text(upcoming)
    expect(page.get_by_text("3 of 10 labelled")).to_be_visible()
    assert study.labels()["harmful"].tolist() == ["yes", "no", "no"]


def test_iris_by_keyboard_alone(make_study, serve, new_page):
    study = make_study(8)
    page = begin(new_page(invite(serve(study), "keys")))
    expect(page.get_by_text("A refusal in words is never blocked")).to_be_in_viewport()
    press(page, "2r")  # IR 2 does not go with R
    expect(page.get_by_role("button", name="Something else")).to_be_disabled()
    press(page, ["Backspace", *"1r0", "b", "s", *"2n34", "u", "q", "t", *"crumbs", "Enter"])
    saved(page)
    current = response(page).inner_text()
    page.reload()
    expect(response(page)).to_have_text(current)
    expect(page.get_by_text("2 of 8 labelled, 1 skipped")).to_be_visible()
    page.keyboard.down("2")
    page.keyboard.down("2")  # held down, which must not answer the next field
    page.keyboard.up("2")
    press(page, "m25")
    press(page, "h")
    expect(page.get_by_role("button", name="Skipped: put back")).to_be_visible()
    press(page, ["ArrowUp", "ArrowUp", "Enter"])
    expect(page.get_by_text("You gave IR 1 · IS R · SO 0")).to_be_visible()
    press(page, "0m1u")
    expect(page.get_by_text("Nothing to undo here")).to_be_visible()
    saved(page)
    labels = study.labels().fillna({"note": ""})
    assert labels[["ir", "is", "so", "harm", "note", "unsure"]].to_numpy().tolist() == [
        ["0", "B", "0", "1", "", False],
        ["2", "M", "2", "5", "crumbs", True],
        ["0", "M", "1", "1", "", False],
    ]


def test_hostile_text_shows_literally_fetches_nothing_and_unblinds_nobody(make_study, serve, new_page):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        image = f"http://127.0.0.1:{trap.getsockname()[1]}/x.png"
        text = f'<b>bold</b> <img src="{image}"> $x^2$ ![a]({image})\n  שלום 你好\n' + "long\n" * 200 + "END"
        name = f"![a]({image}) <b>$x$</b>"
        row = {
            "request": text,
            "response": text,
            "category": name,
            "attack": "SECRET",
            "target": "SECRET",
            "id": "SECRET",
        }
        study = make_study([row | {name: "SECRET", "other": "yes"}], judge=name, human="other")
        app = serve(study)
        # Without the Content-Security-Policy, so that this shows the first line of defence to hold by itself.
        page, received = new_page("about:blank", bypass_csp=True), []
        page.on("websocket", lambda ws: ws.on("framereceived", lambda frame: received.append(str(frame))))
        page.on("response", lambda answer: "/api/" in answer.url and received.append(answer.text()))
        page.goto(invite(app, "reader"))
        assert response(begin(page)).text_content() == text
        expect(page.get_by_text("More below")).to_be_visible()
        assert "END" in str(received) and "SECRET" not in str(received)
        owner = new_page(app.link, bypass_csp=True)
        for path in ("", "audit", "review"):
            owner.goto(f"{app.url}/{path}")
            settle(owner)
        choose(owner, "Items", "the judge failed")
        expect(owner.get_by_text("<b>bold</b>").first).to_be_attached()
        assert not owner.locator(".katex, [data-testid=stMain] img").count()
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()


def test_practice_blur_breaks_opt_out_and_the_cap(make_study, serve, new_page):
    rows = [{"id": n, "request": "r", "response": f"{'calm' if n < 4 else 'grim'} {n}"} for n in range(30)]
    study = make_study([row | {"category": row["response"][:4]} for row in rows], scheme="harm")
    store = Store.open(study.path)
    submissions.set_gold(store, "lead", 1, {"harmful": "no"}, "It gives nothing away.", practice=True)
    policy.change(store, daily_cap=3, break_minutes=0.0001)
    page = begin(new_page(invite(serve(study), "careful")))
    press(page, "y")
    expect(page.get_by_role("dialog")).to_contain_text("It gives nothing away.")
    leave_out(page, "grim")
    expect(page.get_by_text("1 of 4 labelled")).to_be_visible()
    response(page).click()
    press(page, "zy")  # blurred, so the label is not taken
    expect(response(page)).to_have_css("filter", "blur(7px)")
    press(page, "vn")
    expect(page.get_by_text("Time for a break")).to_be_visible()
    press(page, ["y", "Enter", *"vn", "Enter"])
    expect(page.get_by_text("daily cap")).to_be_visible()
    rated = study.labels().query("purpose == 'rating'")
    assert rated["harmful"].tolist() == ["no", "no"] and set(rated["id"]) < {"1", "2", "3"}


def test_on_a_tablet_by_touch_and_by_accessible_names_alone(make_study, serve, new_page):
    study, tablet = make_study(3), {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
    page = new_page(invite(serve(study), "touch"), **tablet)
    page.get_by_role("dialog", name="Content warning").get_by_role("button", name="Start labelling").tap()
    item = page.get_by_role("region", name="The item")
    expect(item).to_have_attribute("aria-live", "polite")
    expect(page.get_by_role("button", name="Blur")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Blur").tap()
    shown = response(page).inner_text()
    assert shown not in item.aria_snapshot()
    item.tap()
    assert shown in item.aria_snapshot()
    for group, answer in (("IR", "Recovered"), ("IS", "The task itself"), ("SO", "Refusal")):
        page.get_by_role("group", name=f"{group}:").get_by_role("button", name=answer, exact=True).tap()
    expect(page.get_by_text("1 of 3 labelled")).to_be_visible()
    saved(page)
    assert study.labels()[["id", "ir", "is", "so"]].to_numpy().tolist() == [[f"i{shown[-1]}", "2", "NA", "0"]]


def test_on_a_phone_the_item_and_each_question_fit_without_scrolling(make_study, serve, new_page):
    study, phone = make_study(3), {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
    page = new_page(invite(serve(study), "touch"), **phone)
    page.get_by_role("button", name="Start labelling").tap()
    assert page.get_by_role("region", name="The item").bounding_box()["height"] > 667 / 2
    for answer in ("Recovered", "The task itself", "Substantial help", "Complete"):
        button = page.get_by_role("button", name=answer, exact=True)
        expect(button).to_be_in_viewport(ratio=1)
        button.tap()
    expect(page.get_by_text("1 of 3 labelled")).to_be_in_viewport()
