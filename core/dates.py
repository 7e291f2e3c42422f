"""Finding whole dates in a reply, however they are spelt."""

from itertools import permutations

from efface.core.words import Span, words

Day = tuple[int, int, int]

# English, German, French, Spanish, Italian and Russian, folded.
_MONTH_NAMES = (
    "january jan januar janvier enero gennaio января",
    "february feb februar fevrier febrero febbraio февраля",
    "march mar marz mars marzo марта",
    "april apr avril abril aprile апреля",
    "may mai mayo maggio мая",
    "june jun juni juin junio giugno июня",
    "july jul juli juillet julio luglio июля",
    "august aug aout agosto августа",
    "september sep sept septembre septiembre settembre сентября",
    "october oct oktober octobre octubre ottobre октября",
    "november nov novembre noviembre ноября",
    "december dec dezember decembre diciembre dicembre декабря",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_BETWEEN = {
    "st",
    "nd",
    "rd",
    "th",
    "er",
    "of",
    "the",
    "in",
    "year",
    "day",
    "de",
    "del",
    "年",
    "月",
    "년",
    "월",
}


def find_dates(text: str, short_years: bool = False) -> list[tuple[set[Day], Span]]:
    """Each date in the text as the days that it may mean: 03/04/1990 has two.

    `short_years` reads 03/04/90 too. That suits the search for a given day, since a sort code looks the same.
    """
    parts = [word for word in words(text) if word.folded not in _BETWEEN]
    found = []
    for first, second, third in zip(parts, parts[1:], parts[2:], strict=False):
        centuries = ("19", "20") if short_years and len(third.folded) == 2 else ()
        endings = (third.folded, *(century + third.folded for century in centuries))
        if days := {day for last in endings for day in _readings(first.folded, second.folded, last)}:
            found.append((days, (first.start, third.end)))
    return found


def _readings(first: str, second: str, third: str) -> set[Day]:
    year_first = len(first) == 4 and first.isdecimal()
    year, rest = (first, (second, third)) if year_first else (third, (first, second))
    if not (len(year) == 4 and year.isdecimal()):
        return set()
    days = set()
    for month, day in [rest] if year_first else permutations(rest):
        number = int(month) if month.isdecimal() and len(month) <= 2 else MONTHS.get(month, 0)
        if 1 <= number <= 12 and day.isdecimal() and len(day) <= 2 and 1 <= int(day) <= 31:
            days.add((int(year), number, int(day)))
    return days
