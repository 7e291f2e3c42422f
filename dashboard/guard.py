"""What every request passes before its body is read: who sent it, whether they may, and its size.

FastAPI reads a body before it runs dependencies, so these checks wrap the route instead.
"""

import hmac
import logging
import secrets
import traceback
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.types import Message

from efface.core.errors import CheckFailed, EffaceError, InputError
from efface.dashboard.visit import Site, Visit
from efface.intake.limits import MAX_BYTES
from efface.operations.accounts import GRANTS, Permission, accounts_of
from efface.operations.logins import TooManyTries, session_holder

FORM_BYTES = 2**20
UPLOAD_BYTES = MAX_BYTES + FORM_BYTES
# Starlette would write a file past this size to the temporary folder, in clear.
MultiPartParser.spool_max_size = UPLOAD_BYTES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rule:
    permission: Permission | None
    max_bytes: int


RULES: dict[Callable[..., Any], Rule] = {}


def needs[F: Callable[..., Any]](
    permission: Permission | None, *, max_bytes: int = FORM_BYTES
) -> Callable[[F], F]:
    """Every route must have this. None opens it to anyone."""

    def declare(endpoint: F) -> F:
        RULES[endpoint] = Rule(permission, max_bytes)
        return endpoint

    return declare


class Guarded(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, rule = super().get_route_handler(), RULES[self.endpoint]

        async def guarded(request: Request) -> Response:
            visit = begin(_limited(request, rule.max_bytes))
            sent = visit.request.cookies.get(visit.site.cookie)
            try:
                await run_in_threadpool(_identify, visit)
                _check_permission(visit, rule.permission)
                if int(request.headers.get("content-length", 0)) > rule.max_bytes:
                    raise _too_large(rule.max_bytes)
                if request.method != "GET" and not _is_for_tools(request):
                    await _check_csrf(visit)
                response = await handle(visit.request)
            except Exception as error:
                response = explain(visit, error)
            if visit.secret != sent and not _is_for_tools(request):
                response.set_cookie(
                    visit.site.cookie, visit.secret, httponly=True, secure=visit.site.is_https
                )
            return response

        return guarded


def begin(request: Request) -> Visit:
    site: Site = request.app.state.site
    request.state.visit = visit = Visit(
        request, site, request.cookies.get(site.cookie) or secrets.token_urlsafe()
    )
    return visit


def explain(visit: Visit, error: Exception) -> Response:
    """The one place where an error becomes a response."""
    status, message, headers = _meaning(error)
    request = visit.request
    if _is_for_tools(request):
        return JSONResponse({"error": message}, status, headers)
    if status == 401:
        # Only the path is kept: a query is whatever someone has typed.
        comes_back = request.method == "GET" and not visit.by_htmx and request.url.path != "/"
        return visit.go_to("/login" + (f"?{urlencode({'then': request.url.path})}" if comes_back else ""))
    if visit.by_htmx:
        response = visit.page("parts/problem.html", status, message=message)
        headers |= {"HX-Retarget": "find .problem", "HX-Reswap": "innerHTML"}
    else:
        response = visit.page("error.html", status, message=message)
    response.headers.update(headers)
    return response


def _meaning(error: Exception) -> tuple[int, str, dict[str, str]]:
    match error:
        case HTTPException():
            return error.status_code, error.detail, dict(error.headers or {})
        case RequestValidationError():
            problems = (
                f"{'.'.join(map(str, each['loc'][1:] or each['loc']))}: {each['msg']}"
                for each in error.errors()[:3]
            )
            return 422, "; ".join(problems) + ".", {}
        case TooManyTries():
            return 429, str(error), {"Retry-After": str(error.seconds)}
        case EffaceError():
            return (
                400 if isinstance(error, InputError) else 409 if isinstance(error, CheckFailed) else 503,
                str(error),
                {},
            )
    # An error's message can quote a request, so the log gets only its type and place.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return 500, f"Efface stopped with {type(error).__name__}. The server's log says where.", {}


def _is_for_tools(request: Request) -> bool:
    """These take a token and never a cookie, so no other site can call them in a user's name."""
    return request.url.path.startswith("/api/") or request.url.path in ("/metrics", "/healthz")


def _identify(visit: Visit) -> None:
    if _is_for_tools(visit.request):
        scheme, _, token = visit.request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            visit.account = accounts_of(visit.workspace).holder("token", token.strip())
    else:
        visit.account = session_holder(visit.workspace, visit.secret)


def _check_permission(visit: Visit, permission: Permission | None) -> None:
    if permission and not visit.account:
        raise HTTPException(
            401, "Send a valid token: Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )
    if permission and not visit.may(permission):
        roles = " or ".join(role for role, granted in GRANTS.items() if permission in granted)
        raise HTTPException(403, f"This needs the role {roles}.")


async def _check_csrf(visit: Visit) -> None:
    request = visit.request
    # Another port of this host can set our cookie, and the browser's own header tells such a page apart.
    from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (
        from_here
        and hmac.compare_digest(str((await request.form()).get("csrf")).encode(), visit.csrf.encode())
    ):
        raise HTTPException(403, "This form has expired, or came from another site. Reload the page.")


def _limited(request: Request, max_bytes: int) -> Request:
    """A body that is sent in chunks states no length."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise _too_large(max_bytes)
        return message

    return Request(request.scope, receive)


def _too_large(max_bytes: int) -> HTTPException:
    return HTTPException(413, f"It is past the limit of {min(max_bytes, MAX_BYTES) // 2**20} MB. Split it.")
