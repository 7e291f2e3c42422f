"""The Jinja environment. It escapes everything, and no template marks a value as safe."""

import math
from datetime import date, datetime
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined

from efface.core.parts import kind_of, parts_of
from efface.core.results import FINDINGS
from efface.dashboard import charts, words
from efface.operations.accounts import GRANTS, LINK_LIFETIME
from efface.operations.logins import MIN_PASSWORD
from efface.reports import wording
from efface.reports.findings import FAMILIES


def day(when: date | str) -> str:
    when = date.fromisoformat(when) if isinstance(when, str) else when
    return f"{when.day} {wording.MONTHS[when.month - 1][:3]} {when.year}"


def moment(when: datetime | str) -> str:
    """In the server's time zone, which is that of the deadlines."""
    when = (datetime.fromisoformat(when) if isinstance(when, str) else when).astimezone()
    return f"{day(when.date())}, {when:%H:%M %Z}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def compact(score: float) -> str:
    size, suffix = next((pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if score >= pair[0]), (1, ""))
    return f"{float(f'{score / size:.2g}'):g}{suffix}"


def model_name(name: str) -> str:
    """The folders above a local model can name a person."""
    return PurePath(name).name if PurePath(name).is_absolute() else name


environment = Environment(
    loader=PackageLoader("efface.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.filters |= {
    "day": day,
    "moment": moment,
    "duration": duration,
    "compact": compact,
    "model_name": model_name,
    "number": "{:,}".format,
    "counted": wording.count,
    "percent": wording.percent,
    "figure": wording.figure,
    "interval": wording.interval,
    "heading": wording.title,
    "parts": parts_of,
    "kind": kind_of,
}
environment.globals |= {
    "charts": charts,
    "words": words,
    "VERDICTS": wording.VERDICTS,
    "GATE_STATUS": wording.GATE_STATUS,
    "FAMILIES": FAMILIES,
    "FINDINGS": FINDINGS,
    "GRANTS": GRANTS,
    "LINK_DAYS": LINK_LIFETIME.days,
    "MIN_PASSWORD": MIN_PASSWORD,
}
