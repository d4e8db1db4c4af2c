"""Stands before every request: host and origin checks, sign-in, and what an annotator may reach."""

import html
import re

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.web.routes import SIGN_OUT
from irisaudit.web.site import Site

# Should any text ever be rendered as Markdown or HTML, the browser still fetches nothing from elsewhere.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; worker-src 'self' blob:; "
    "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}
_PUBLIC = re.compile(r"/static/[\w./-]+|(/\w+)?/_stcore/health|/favicon\.png")  # Streamlit's own code, and no data
# A page's address serves only Streamlit's empty shell; what fills it is checked against the role again.
_FOR_ANNOTATORS = re.compile(r"/\w*|(/\w+)?/_stcore/(stream|host-config)|/api/[a-z-]+")
_SIGN_IN = "Open the link that <code>irisaudit app</code> printed, or the one in your invitation."


class AccessCheck:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not _PUBLIC.fullmatch(scope["path"]):
                    headers["Cache-Control"] = "no-store"
            await send(message)

        connection = HTTPConnection(scope)
        try:
            answer = await self._answer(connection)
        except IrisauditError as error:
            answer = _refusal(connection, 503, html.escape(str(error)))
        if answer is not None and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await (answer or self._app)(scope, receive, send_with_headers)

    async def _answer(self, connection: HTTPConnection) -> Response | None:
        """A refusal or a redirect, or None to let the request in."""
        site, path = self._site, connection.scope["path"]
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        if not site.answers_to(host):
            return _refusal(connection, 400, "The app does not answer to this name. Start it with --public-url.")
        if origin is not None and not site.is_own_origin(origin, host):
            return _refusal(connection, 403, "Requests from other sites are refused.")
        if _PUBLIC.fullmatch(path) and ".." not in path:
            return None
        if "token" in connection.query_params and connection.scope.get("method") == "GET":
            return await self._sign_in(connection)
        if path == SIGN_OUT:  # someone who was revoked still has the button
            return None
        user = await run_in_threadpool(site.services.sign_in.user_of, connection.cookies.get(site.cookie))
        if user is None:
            return _refusal(connection, 401, f"You are not signed in. {_SIGN_IN}")
        if user.role is Role.ANNOTATOR and not _FOR_ANNOTATORS.fullmatch(path):
            return _refusal(connection, 403, "Annotators can open their own queue only.")
        connection.scope["irisaudit.user"] = user
        return None

    async def _sign_in(self, connection: HTTPConnection) -> Response:
        site = self._site
        token = connection.query_params["token"]
        session = await run_in_threadpool(site.services.sign_in.start, token)
        if session is None:
            return _refusal(connection, 401, f"This link is not valid any more. {_SIGN_IN}")
        # The redirect takes the token out of the address bar.
        path = connection.scope["path"]
        response = RedirectResponse(path if re.fullmatch(r"/\w*", path) else "/", 303)
        through_tls = (site.public_url or "").startswith("https") and connection.url.scheme == "https"
        by_public_name = site.public_url == f"https://{connection.headers['host'].lower()}"
        lifetime = site.services.sign_in.SECONDS
        response.set_cookie(site.cookie, session, lifetime, httponly=True, secure=through_tls or by_public_name)
        return response


def _refusal(connection: HTTPConnection, status: int, markup: str) -> Response:
    # A browser that goes to a route, as a form does, shows the answer to a person.
    if connection.scope["path"].startswith("/api/") and "text/html" not in connection.headers.get("accept", ""):
        return JSONResponse({"error": html.unescape(re.sub("<[^>]+>", "", markup))}, status)
    return HTMLResponse(
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>irisaudit</title>'
        '<body style="font: 18px/1.5 system-ui; max-width: 34em; margin: 20vh auto; padding: 1em">'
        f"<style>:root {{ color-scheme: light dark }}</style><h1>irisaudit</h1><p>{markup}</p>",
        status,
    )
