"""Starts the app, with Streamlit's unsafe defaults overridden."""

import os
import runpy
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
import uvicorn
from starlette.middleware import Middleware
from streamlit.web import bootstrap

from irisaudit.core import paths
from irisaudit.core.advice import Surface
from irisaudit.core.errors import IrisauditError
from irisaudit.services import Services
from irisaudit.web import routes, site, ui
from irisaudit.web.access import AccessCheck

PORTS = range(8501, 8601)
OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "client.disableDataExport": True,  # its CSV would let a spreadsheet run formulas; ours does not
    "global.developmentMode": False,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 1024,
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#2A86C2",
}


def serve(
    path: Path, host: str, port: int | None, public_url: str | None, browser: bool, say: Callable[[str], None]
) -> None:
    public_url = _origin(public_url) if public_url else None
    if port is not None and not 0 < port < 2**16:
        raise IrisauditError("--port is a number from 1 to 65535.")
    listener = _listen(host, port)
    services = Services(path, ui.OnPage())
    port = int(listener.getsockname()[1])
    served = site.Site(services, host, port, public_url)
    site.set_current(served)
    link = services.sign_in.owner_link(public_url or served.local_url)

    @asynccontextmanager
    async def lifespan(app: st.App) -> AsyncIterator[None]:
        say(
            f"irisaudit is serving {services.study.path.name}. Open this link, and keep it to yourself:\n\n    {link}\n"
        )
        if host not in site.LOOPBACK and not public_url:
            say("Warning: other machines reach the app without encryption. See docs/teams.md for a TLS proxy.")
        say("Press Ctrl+C to stop.")
        # Without a display, Linux would open a text browser in this terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)):
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        yield
        services.close()

    addresses = {
        "server.address": host,
        "server.port": port,
        "server.corsAllowedOrigins": [public_url or served.local_url],
    }
    bootstrap.load_config_options(OPTIONS | addresses)
    # Given a callable and not a script, Streamlit does not serve pages/ behind the entry point's back.
    app = st.App(
        runpy.run_path(str(paths.ROOT / "app.py"))["main"],
        routes=routes.build(served),
        middleware=[Middleware(AccessCheck, site=served)],
        lifespan=lifespan,
        on_script_error=ui.show_error,
    )
    # No access log: it would record sign-in tokens.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=3)
    with suppress(KeyboardInterrupt), Surface.PAGE.for_process():
        uvicorn.Server(config).run([listener])


def _origin(url: str) -> str:
    parts = urlsplit(url.lower())
    if parts.scheme not in ("http", "https") or not parts.netloc or parts.path.strip("/"):
        raise IrisauditError("--public-url must be an address without a path, such as https://labels.example.org.")
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def _listen(host: str, port: int | None) -> socket.socket:
    for candidate in [port] if port else PORTS:
        try:
            listener = socket.create_server(
                (host, candidate), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            problem = error
        else:
            # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    cause = (problem.strerror or "").partition(" (")[0]
    raise IrisauditError(f"The app cannot listen on {host}:{candidate} ({cause}). Choose another --port or --host.")
