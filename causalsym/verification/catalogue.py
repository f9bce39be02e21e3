"""The worked derivations that ship with the package, and the common slips beside them."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from causalsym.errors import QueryError, suggestion


@dataclass(frozen=True)
class Example:
    """A worked derivation from the library that ships with the package."""

    name: str
    title: str
    source: str
    text: str
    """A derivation file."""

    @property
    def is_slip(self) -> bool:
        """Whether the derivation is wrong on purpose. A comment marks each false step."""
        return self.name.startswith("slip-")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Example {self.name}: {self.title}>"


@cache
def examples() -> tuple[Example, ...]:
    """Return the library: the valid derivations, then the wrong ones, each sorted by name."""
    found = []
    for file in files("causalsym.verification").joinpath("library").iterdir():
        text = file.read_text(encoding="utf-8")
        about = dict(re.findall(r"^(title|source): (.*)", text, re.MULTILINE))
        found.append(Example(file.name.removesuffix(".txt"), about["title"], about["source"], text))
    return tuple(sorted(found, key=lambda entry: (entry.is_slip, entry.name)))


def example(name: str) -> Example:
    """Return the library's derivation called `name`, or raise a `QueryError`."""
    by_name = {entry.name: entry for entry in examples()}
    if not isinstance(name, str) or name not in by_name:
        raise QueryError(f"the library has no derivation {name}{suggestion(str(name), by_name)}")
    return by_name[name]
