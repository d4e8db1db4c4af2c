import subprocess

from playwright.sync_api import expect

from irisaudit.core import paths
from irisaudit.core.records import Role
from irisaudit.labeling import accounts
from irisaudit.store import Store
from tests.browser.labelling import begin, cells, choose, go, press, response, saved, settle
from tests.support import needs
from tests.support.app import PAGES, Client, free_port, is_listening, wait_until


def test_from_invitation_to_adjudication(make_study, serve, new_page, cli):
    rows = [{"id": n, "request": f"request {n}", "response": f"response {n}", "hidden-judge": 1} for n in range(4)]
    study = make_study(rows, scheme="harm", judge="hidden-judge")
    app = serve(study)
    # Tall, because scrolling to a list closes it again.
    owner = new_page(app.link.replace("/?", "/team?"), viewport={"width": 1366, "height": 1600})
    owner.get_by_role("tab", name="Queue and care").click()
    owner.get_by_label("Raters per item").fill("2")
    owner.keyboard.press("Enter")
    expect(owner.get_by_text("Saved.")).to_be_visible()
    owner.get_by_role("tab", name="People").click()
    pages = {}
    for name, yes in (("first", "01"), ("second", "0")):
        owner.get_by_label("Name", exact=True).fill(name)
        owner.get_by_role("button", name="Create link").click()
        expect(owner.get_by_text(f"Send this link to {name}")).to_be_visible()
        settle(owner)
        page = pages[name] = begin(new_page(owner.get_by_test_id("stCode").inner_text()))
        for _ in range(4):
            expect(response(page)).to_be_visible()
            press(page, "y" if response(page).inner_text()[-1] in yes else "n")
        expect(page.get_by_text("Your queue is empty")).to_be_visible()
        saved(page)

    assert {Client(app).request("GET", f"/{name}").status for name in PAGES} == {401}
    for name in ("team", "audit", "review"):  # one rule in app.py keeps an annotator from every other page
        app_page = pages["first"]
        if name == "audit":  # also as the very first request after a start
            app.kill()
            pages["second"].goto("about:blank")
            owner.goto("about:blank")
            app_page.goto("about:blank")
            app.start()
        app_page.goto(f"{app.url}/{name}")
        expect(app_page.get_by_text("4 of 4 labelled")).to_be_visible()
        assert "hidden-judge" not in app_page.content() and "second" not in app_page.inner_text("body")

    owner.goto(f"{app.url}/agreement")
    expect(cells(owner, "0.50 [").first).to_be_attached()
    owner.get_by_role("link", name="Adjudicate").click()
    expect(owner.get_by_label("Your name", exact=True)).to_be_visible()
    settle(owner)
    owner.get_by_label("Your name", exact=True).fill("lead")
    owner.get_by_role("button", name="Continue").click()
    expect(owner.get_by_text("0 of 1 decided")).to_be_visible()
    expect(owner.get_by_test_id("stText").filter(has_text="response 1")).to_be_visible()
    assert "hidden-judge" not in owner.content()
    owner.get_by_text("Yes", exact=True).click()
    owner.get_by_role("button", name="Save decision").click()
    expect(owner.get_by_text("1 of 1 decided")).to_be_visible()
    assert cli("audit", study.path, "--json").row("tp", "hidden-judge")["value"] == 2
    assert study.labels().groupby("purpose").size().to_dict() == {"adjudication": 1, "rating": 8}

    go(owner, "review")
    choose(owner, "Kind of error", "borderline")
    expect(owner.get_by_text("Tags so far")).to_be_visible()
    owner.get_by_text("Give your own label").click()
    owner.get_by_text("Yes", exact=True).click()
    owner.get_by_role("button", name="Save label").click()
    expect(owner.get_by_text("The label is saved")).to_be_visible()
    assert study.labels().query("not blind")["rater"].tolist() == ["lead"]
    assert cli("audit", study.path, "--json").row("fp", "hidden-judge")["value"] == 2

    go(owner, "team")
    owner.get_by_role("tab", name="Gold items").click()
    owner.get_by_label("Find an item to add").fill("response 3")
    owner.keyboard.press("Enter")
    expect(owner.get_by_role("button", name="Save gold item")).to_be_visible()
    settle(owner)
    owner.get_by_text("No", exact=True).click()
    owner.get_by_role("button", name="Save gold item").click()
    owner.get_by_role("button", name="Remove the selected gold item").click()
    expect(owner.get_by_role("button", name="Remove the selected gold item")).to_have_count(0)
    settle(owner)
    owner.get_by_role("tab", name="People").click()
    owner.get_by_role("button", name="Revoke").first.click()
    expect(owner.get_by_text("first (revoked)")).to_be_visible()
    pages["first"].reload()
    expect(pages["first"].get_by_text("You are not signed in")).to_be_visible()


def test_behind_a_real_tls_proxy_a_researcher_labels_and_cannot_run_a_judge(make_study, serve, new_page, tmp_path):
    nginx, openssl, port = needs.program("nginx"), needs.program("openssl"), free_port()
    study, url = make_study(3, scheme="harm"), f"https://localhost:{port}"
    app = serve(study, f"--public-url={url}")
    certificate = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-keyout", "key.pem"]
    subprocess.run([openssl, *certificate, "-out", "cert.pem"], check=True, capture_output=True)
    # The server block is the one in the manual.
    block = (paths.ROOT / "docs/teams.md").read_text(encoding="utf-8").split("```nginx")[1].split("```")[0]
    block = (
        block.replace("listen 443", f"listen 127.0.0.1:{port}")
        .replace(":8501", f":{app.port}")
        .replace("/etc/ssl/labels/", "")
    )
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{{temporary}{block}}}"
    )
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_until(lambda: is_listening(port))
            link = accounts.link(url, accounts.invite(Store.open(study.path), "remote", Role.RESEARCHER))
            page = new_page(link.replace("/?", "/label?"), ignore_https_errors=True)
            press(begin(page), "y")
            saved(page)
            page.get_by_role("link", name="Judge", exact=False).first.click()
            expect(page.get_by_text("Only the study's owner can run a judge")).to_be_visible()
            cookie = next(cookie for cookie in page.context.cookies() if cookie["name"].startswith("irisaudit"))
            assert cookie["secure"] and cookie["httpOnly"] and study.labels()["rater"].tolist() == ["remote"]
            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_text("You are not signed in")).to_be_visible()
        finally:
            proxy.kill()
