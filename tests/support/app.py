"""The real app in a process of its own, and a real browser to drive it. The benchmarks use these too."""

import http.client
import json
import re
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
import time

from irisaudit.core import paths
from irisaudit.store import Store, settings

_STEPS = runpy.run_path(paths.ROOT / "app.py")["STEPS"]
STEP_OF = {name: step[0][0] for step in _STEPS for name, *_ in step}
PAGES = list(STEP_OF)
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the lightest first
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def link_to(name):
    """The selector of a page's link in the sidebar."""
    return f".st-key-steps a[href='{'' if name == 'home' else name}']"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def launch_browser(playwright):
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    return playwright.chromium.launch(executable_path=path, args=[*_QUIET, "--disable-gpu"])  # emulating one is slow


class App:
    def __init__(self, study, *flags, port=None, command=(sys.executable, "-m", "irisaudit", "app")):
        self.command = command
        self.study, self.flags, self.port = study, flags, port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def launch(self, arguments):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen([*self.command, *arguments], stdout=self.log, stderr=self.log)

    @property
    def is_running(self):
        return self.process.poll() is None

    def start(self):
        self.launch([str(self.study), f"--port={self.port}", "--no-browser", *self.flags])

        def printed_link():
            assert self.is_running, self.output
            return re.search(r"http\S+token=(\S+)\s", self.output)

        found = wait_until(printed_link)
        self.link, self.token = found[0].strip(), found[1]
        return self

    @property
    def output(self):
        self.log.seek(0)
        return self.log.read().decode()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Client:
    """Speaks to the app's routes as the labelling page does."""

    def __init__(self, app, rater=None, token=None):
        self.connection = http.client.HTTPConnection("127.0.0.1", app.port, timeout=120)
        self.identity = {"rater": rater, "study": settings.study_id(Store.open(app.study))}
        self.cookie = ""
        if token:
            self.cookie = self.request("GET", f"/?token={token}").headers["set-cookie"].partition(";")[0]

    def request(self, method, path, body=None, **headers):
        headers = {"Cookie": self.cookie, "Content-Type": "application/json"} | headers
        try:
            self.connection.request(method, path, body, headers)
            response = self.connection.getresponse()
        except ConnectionError:  # the server closes idle connections
            self.connection.close()
            self.connection.request(method, path, body, headers)
            response = self.connection.getresponse()
        response.body = response.read()
        return response

    def post(self, route, **body):
        response = self.request("POST", f"/api/{route}", json.dumps(self.identity | body))
        assert response.status == 200, response.body
        return json.loads(response.body)
