"""Names inside sentences."""

from collections.abc import Iterable

MAX_LISTED = 12


def listed(names: Iterable[str]) -> str:
    """`A`, `A and B`, `A, B and C`; a long list ends in a count."""
    shown = list(names)
    if len(shown) > MAX_LISTED:
        shown[MAX_LISTED:] = [f"{len(shown) - MAX_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
