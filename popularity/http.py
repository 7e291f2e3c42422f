"""Posting to a JSON API that may be busy or down. No error from here quotes what was sent or received."""

from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import stamina

from efface.core.errors import MachineError, SettingsError

ATTEMPTS = 4
LONGEST_WAIT = 60.0
BUSY_STATUSES = {408, 429, 500, 502, 503, 504}


class Refused(MachineError):
    """The service will not take this request, however often it is sent."""

    def __init__(self, status: int) -> None:
        super().__init__(f"The service answered with HTTP status {status}.")
        self.status = status


class Busy(MachineError):
    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(f"The service {cause}.")
        self.retry_after = retry_after


def post(
    client: httpx.Client, url: str, *, busy: Callable[[dict[str, Any]], bool] = lambda _: False, **body: Any
) -> dict[str, Any]:
    """Return the reply. `busy` recognizes a successful reply that in truth asks for another try."""
    for attempt in stamina.retry_context(on=_backoff, attempts=ATTEMPTS, timeout=None, wait_initial=1):
        with attempt:
            reply = _post_once(client, url, busy, body)
    return reply


def _post_once(
    client: httpx.Client, url: str, busy: Callable[[dict[str, Any]], bool], body: dict[str, Any]
) -> dict[str, Any]:
    try:
        response = client.post(url, **body)
    except httpx.InvalidURL:
        raise SettingsError("A URL under [popularity] is not valid.") from None
    except httpx.RequestError as error:
        raise Busy(f"could not be reached ({type(error).__name__})") from None
    if response.status_code in BUSY_STATUSES:
        raise Busy(f"answered with HTTP status {response.status_code}", _retry_after(response))
    if not response.is_success:
        raise Refused(response.status_code)
    try:
        reply = dict(response.json())
    except ValueError, TypeError:
        raise MachineError("The service did not answer in JSON.") from None
    if busy(reply):
        raise Busy("is overloaded", _retry_after(response))
    return reply


def _retry_after(response: httpx.Response) -> float | None:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    try:
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except ValueError, TypeError:
        return None


def _backoff(error: BaseException) -> bool | float:
    if not isinstance(error, Busy):
        return False
    if error.retry_after is None:
        return True
    # Coming back sooner than asked is not an option, so a long wait counts as an outage.
    return error.retry_after if error.retry_after <= LONGEST_WAIT else False
