"""What the routes give to whom, on a real server."""

import json
import socket

import pytest

from irisaudit import Study
from irisaudit.core import spreadsheet
from irisaudit.labeling import accounts
from irisaudit.store import Store
from tests.support.app import App, Client

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "log.csv").write_text("request,response\na,b\n")
    Study(folder / "s.duckdb").import_files(folder / "log.csv", scheme="harm")
    with App(folder / "s.duckdb", "--public-url=https://labels.test") as running:
        yield running
        assert "Traceback" not in running.output


def invited(app, name):
    return Client(app, name, accounts.invite(Store.open(app.study), name))


@pytest.mark.parametrize(
    "path", ["/audit", "/", "/?token=wrong", "/api/cards", "/media/x.csv", "/static/../", "/_stcore/metrics"]
)
def test_a_signed_out_visitor_gets_nothing(app, path):
    assert [Client(app).request(method, path).status for method in ("GET", "POST")] == [401, 401]


def test_the_websocket_needs_a_sign_in_and_the_apps_own_origin(app):
    owner = Client(app, token=app.token)
    assert Client(app).request("GET", "/_stcore/stream", **UPGRADE).status == 403
    assert owner.request("GET", "/_stcore/stream", Origin="http://127.0.0.1:1", **UPGRADE).status == 403
    assert Client(app, token=app.token).request("GET", "/_stcore/stream", Origin=app.url, **UPGRADE).status == 101


def test_a_link_becomes_an_http_only_cookie_and_only_hashes_are_stored(app):
    store = Store.open(app.study)
    token = accounts.invite(store, "cookie")
    response = Client(app).request("GET", f"/?token={token}")
    cookie = response.headers["set-cookie"]
    assert (
        (response.status, response.headers["location"]) == (303, "/")
        and "HttpOnly" in cookie
        and "Secure" not in cookie
    )
    assert "Secure" in Client(app).request("GET", f"/?token={token}", Host="labels.test").headers["set-cookie"]
    stored = str([store.rows(f"FROM {table}") for table in ("accounts", "sessions", "settings")])
    assert not any(secret in stored for secret in (token, app.token, cookie.split(";")[0].split("=")[1]))
    assert "img-src 'self'" in response.headers["content-security-policy"]


def test_other_hosts_origins_and_content_types_are_refused(app):
    client = invited(app, "origin")
    body = json.dumps(client.identity)
    assert client.request("POST", "/api/cards", body, Origin="https://labels.test").status == 200
    assert client.request("POST", "/api/cards", body, Host="rebound.test").status == 400
    assert client.request("POST", "/api/cards", body, Origin="http://127.0.0.1:1").status == 403
    assert client.request("POST", "/api/cards", body, **{"Content-Type": "text/plain"}).status == 400
    for bad in ("[", "[]", json.dumps(client.identity | {"events": 1})):
        assert client.request("POST", "/api/labels", bad).status == 400


def test_an_annotator_acts_only_as_themselves_and_reaches_no_download_or_upload(app):
    client = invited(app, "one")
    invited(app, "two")
    assert client.request("POST", "/api/history", json.dumps(client.identity | {"rater": "two"})).status == 409
    for method, path in (("GET", "/media/x.csv"), ("PUT", "/_stcore/upload_file/a/b"), ("GET", "/_stcore/metrics")):
        assert client.request(method, path).status == 403


def test_revoking_a_new_link_and_signing_out_each_end_a_sign_in(app, cli):
    token = cli("invite", app.study, "leaver").out.strip().partition("token=")[2]
    client = Client(app, "leaver", token)
    assert client.post("cards")["cards"]
    cli("revoke", app.study, "leaver")
    assert [client.request("GET", path).status for path in ("/", f"/?token={token}")] == [401, 401]
    first, second = invited(app, "leaver"), invited(app, "leaver")
    assert [one.request("GET", "/").status for one in (first, second)] == [401, 200]
    second.request("POST", "/api/sign-out")
    assert second.request("GET", "/").status == 401


def test_the_app_listens_on_one_loopback_address_and_a_busy_port_is_explained(app, cli):
    with socket.socket() as probe:
        probe.settimeout(2)
        assert probe.connect_ex(("127.0.0.2", app.port)) != 0
    assert "Choose another --port" in cli("app", app.study, f"--port={app.port}").error


@pytest.mark.parametrize("text", ["=1+1", " +1", "-2", "@a", "\t=x", "'=x", "it's", "''", ""])
def test_downloads_keep_formulas_as_text_reversibly(text):
    assert (
        not spreadsheet.guard(text).lstrip().startswith(tuple("=+-@"))
        and spreadsheet.unguard(spreadsheet.guard(text)) == text
    )
