"""Numbers as every table writes them."""

from app.domain import numbers
from app.domain.results.base import Interval

UNDEFINED = "n/a"


def points(fraction: float | None) -> str:
    return UNDEFINED if fraction is None else numbers.points(fraction)


def points_interval(interval: Interval | None) -> str:
    return UNDEFINED if interval is None else f"[{points(interval[0])}, {points(interval[1])}]"


def percent(fraction: float | None) -> str:
    return decimal(None if fraction is None else 100 * fraction, 1)


def percent_interval(interval: Interval | None) -> str:
    return UNDEFINED if interval is None else f"[{percent(interval[0])}, {percent(interval[1])}]"


def decimal(number: float | None, places: int = 2) -> str:
    return UNDEFINED if number is None else _minus(f"{number:,.{places}f}")


def decimal_interval(interval: Interval | None) -> str:
    return UNDEFINED if interval is None else f"[{decimal(interval[0])}, {decimal(interval[1])}]"


def count(number: float | None) -> str:
    return decimal(number, 0)


def dollars(amount: float | None) -> str:
    """Small amounts keep two digits that mean something, so that no cost reads as $0.00."""
    if amount is None:
        return "unknown"
    places = next((places for places in range(2, 10) if not 0 < amount < 10 ** (1 - places)), 10)
    return f"${amount:,.{places}f}"


def _minus(text: str) -> str:
    return text.replace("-", "−")
