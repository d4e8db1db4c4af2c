"""The routes of the labelling component. Each acts for the signed-in person, and for nobody else."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from irisaudit.core.errors import IrisauditError
from irisaudit.services import Services
from irisaudit.web.site import Site

LARGEST_BODY = 2**22
SETTLE_SECONDS = 1.0
SIGN_OUT = "/api/sign-out"
Handler = Callable[[str, dict[str, Any]], Awaitable[Any]]


class _BadRequest(Exception):
    pass


class _Settler:
    """Moves saved labels from the inbox into the study, many in one commit."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._is_due = False
        self._worker: asyncio.Task[None] | None = None

    def soon(self) -> None:
        self._is_due = True
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._is_due:
            await asyncio.sleep(SETTLE_SECONDS)
            self._is_due = False
            try:
                await asyncio.to_thread(self._services.queue.settle)
            except IrisauditError:  # the labels stay in the inbox, and the next page shows the fault
                self._is_due = True


def build(site: Site) -> list[Route]:
    settler = _Settler(site.services)
    # Filling a queue scans the study. One at a time leaves a core for saving labels.
    filling = asyncio.Semaphore(1)

    async def cards(rater: str, body: dict[str, Any]) -> Any:
        async with filling:
            return await run_in_threadpool(site.services.queue.cards, rater, body.get("isLooking") is True)

    async def labels(rater: str, body: dict[str, Any]) -> Any:
        if not isinstance(body.get("events"), list):
            raise _BadRequest("`events` must be a list")
        refused = await run_in_threadpool(site.services.queue.submit, rater, body["events"])
        settler.soon()
        return {"refused": refused}

    async def history(rater: str, body: dict[str, Any]) -> Any:
        if not isinstance(page := body.get("page", 0), int) or not 0 <= page < 10**6:
            raise _BadRequest("`page` must be a number from 0")
        return await run_in_threadpool(site.services.queue.history, rater, page)

    async def pulse(rater: str, body: dict[str, Any]) -> Any:
        return await run_in_threadpool(site.services.queue.pulse, rater, body.get("wantsCounts") is True)

    async def sign_out(request: Request) -> Response:
        await run_in_threadpool(site.services.sign_in.end, request.cookies.get(site.cookie, ""))
        response = RedirectResponse("/", 303)
        response.delete_cookie(site.cookie)
        return response

    async def home(request: Request) -> Response:
        """Streamlit serves its first page at the root only."""
        return RedirectResponse(f"/?{request.url.query}".removesuffix("?"))

    handlers = cards, labels, history, pulse
    return [
        *(Route(f"/api/{one.__name__}", _endpoint(site, one), methods=["POST"]) for one in handlers),
        Route("/home", home),
        Route(SIGN_OUT, sign_out, methods=["POST"]),
    ]


def _endpoint(site: Site, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        name = request.scope["irisaudit.user"].name
        try:
            body = await _body(request)
            # A tab left open must not save under whoever signed in since, nor into another study on this port.
            if name is None or body.get("rater") != name or body.get("study") != site.services.id:
                return JSONResponse({"error": "Someone else is signed in now. Sign in as yourself again."}, 409)
            return JSONResponse(await handler(name, body))
        except _BadRequest as problem:
            return JSONResponse({"error": str(problem)}, 400)
        except IrisauditError as error:
            return JSONResponse({"error": str(error)}, 503)

    return endpoint


async def _body(request: Request) -> dict[str, Any]:
    # No form on another site can send this content type.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise _BadRequest("send application/json")
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > LARGEST_BODY:
            raise _BadRequest("the request is too large")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise _BadRequest("send a JSON object")
    return body
