"""Numbers as people read them. What is absent becomes a dash, never `nan`."""

import math
import re
from collections.abc import Callable
from datetime import date

ABSENT = "–"
MINUS = "−"
CURRENCIES = ("$", "£", "€")

Format = Callable[[float], str]


def is_absent(value: float | None) -> bool:
    return value is None or math.isnan(value)


def per(*rates: float) -> int:
    """Returns the number of patients among whom to count these rates: 100, or 1,000 if they are all under a tenth."""
    return 1000 if all(rate < 0.1 for rate in rates) else 100


def fixed(value: float, digits: int = 2, *, signed: bool = False) -> str:
    if is_absent(value):
        return ABSENT
    plus = "+" if signed and round(value, digits) != 0 else ""
    return f"{value:{plus}z,.{digits}f}".replace("-", MINUS)


def count(value: float) -> str:
    return fixed(value, 0)


def spelled(value: int) -> str:
    words = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    return words[value] if value < len(words) else count(value)


def percent(value: float, digits: int | None = None) -> str:
    """Whole percentages, with a decimal near 0 and 100, where rounding would mislead."""
    if is_absent(value):
        return ABSENT
    if digits is None:
        digits = 1 if 0 < abs(value) < 0.095 or 0.995 <= value < 1 else 0
    return fixed(100 * value, digits) + "%"


def precise_percent(value: float) -> str:
    return percent(value, 1)


def short_percent(value: float) -> str:
    """For round settings: 20%, 2.5%."""
    return ABSENT if is_absent(value) else f"{round(100 * value, 2):g}%"


def points(value: float) -> str:
    return fixed(100 * value, 1, signed=True)


def odds(log_odds: float) -> str:
    """As a multiplier: ×1.50."""
    return ABSENT if is_absent(log_odds) else f"×{fixed(math.exp(log_odds))}"


def number(value: float) -> str:
    """About three significant figures, without exponents."""
    if is_absent(value):
        return ABSENT
    size = abs(value)
    if value % 1 == 0 or size >= 100:
        return fixed(value, 0)
    return fixed(value, 1 if size >= 10 else 2 if size >= 0.1 else 3 if size >= 0.01 else 5)


def roughly(value: float) -> str:
    """A whole number, with a decimal under twenty."""
    return fixed(value, 1 if abs(value) < 19.95 else 0).removesuffix(".0")


def as_recorded(value: float, figures: int = 6) -> str:
    """Returns an input's value to so many significant figures. Four digits take no comma, since they may be a year."""
    if abs(value) >= 10 ** (figures - 1):
        return count(value)
    return f"{value:z{',' if abs(value) >= 10_000 else ''}.{figures}g}".replace("-", MINUS)


def with_unit(text: str, unit: str) -> str:
    if not unit or text == ABSENT:
        return text
    if unit in CURRENCIES:
        return unit + text
    if unit == "%":
        return text + unit
    return f"{text} {unit[:-1] if text == '1' and unit in ('days', 'years', 'hours', 'weeks') else unit}"


def span(low: float, high: float, form: Format = percent) -> str:
    return ABSENT if is_absent(low) or is_absent(high) else f"{form(low)} to {form(high)}"


def with_interval(value: float, low: float, high: float, form: Format = percent) -> str:
    return form(value) if is_absent(value) or is_absent(low) else f"{form(value)} ({span(low, high, form)})"


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def date_span(first: date | None, last: date | None) -> str:
    """Words the days from one date to another, either of which may be open."""
    if first and last:
        start = long_date(first).removesuffix(f" {last.year}")
        return long_date(last) if first == last else f"{start} to {long_date(last)}"
    return f"From {long_date(first)}" if first else f"Until {long_date(last)}" if last else ""


def period_name(period: str) -> str:
    if re.fullmatch(r"\d{4}-\d\d(-\d\d)?", period):
        day = date.fromisoformat(f"{period}-01"[:10])
        return f"{day:%b %Y}" if len(period) < 10 else f"{day.day} {day:%b %Y}"
    return period.replace("Q", " Q")


def listing(items: list[str], last: str = "and") -> str:
    items = list(items)
    return "".join(items) if len(items) < 2 else f"{', '.join(items[:-1])} {last} {items[-1]}"


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower_first(text: str) -> str:
    """A label within a sentence. One that is a name, such as HbA1c or Epic Risk Score, is left alone."""
    first, *rest = text.split(" ")
    is_name = len(first) < 2 or first[1:] != first[1:].lower() or (0 < len(rest) < 5 and rest[0].istitle())
    return text if is_name else text[:1].lower() + text[1:]
