"""Names and numbers inside sentences."""

from collections.abc import Iterable
from math import floor, log10

MAX_LISTED = 12


def listed(names: Iterable[str]) -> str:
    """Join names as `A`, `A and B` or `A, B and C`. A long list ends in "and 5 more", say."""
    shown = list(names)
    if len(shown) > MAX_LISTED:
        shown[MAX_LISTED:] = [f"{len(shown) - MAX_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def number_text(number: float) -> str:
    """Return a number as text with six decimals, or more if three significant digits need them."""
    decimals = max(6, 2 - floor(log10(abs(number)))) if abs(number) > 1e-15 else 6
    return f"{number:z.{decimals}f}"
