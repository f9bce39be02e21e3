"""Turning command-line arguments into the graphs, names and levels that the library takes."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from causalsym.errors import GraphError, ParseError, suggestion
from causalsym.files import as_path, decode
from causalsym.language.terms import Level
from causalsym.progress import paused

if TYPE_CHECKING:
    from causalsym.api.graph import Graph

_GRAPH_TEXT = re.compile(r"->|<-|--|[→←↔{[;\n]")
_QUOTED = re.compile(r'"([^"]*)"')
_NUMERAL = re.compile(r"[-+]?[0-9]{0,400}\.?[0-9]{1,400}(?:[eE][-+]?[0-9]{1,3})?")


def standard_input() -> str:
    with paused():
        content = sys.stdin.buffer.read() if sys.stdin else b""
    return decode(content, "standard input", ParseError)


def read_graph(given: Namespace) -> "Graph":
    """Return the graph that the GRAPH argument gives, with any `--mark` applied.

    The argument is `-` for standard input, a file's name, or the graph's own text.
    """
    from causalsym.api.graph import Graph

    argument = given.graph
    if argument == "-":
        graph = Graph(standard_input())
    elif os.path.exists(as_path(argument)):
        graph = Graph.read(argument)
    elif _GRAPH_TEXT.search(argument):
        graph = Graph(argument)
    else:
        raise GraphError(
            f'"{argument}" is neither a file nor a graph such as "X -> Y"{_suggest_file(argument)}'
        )
    graph.require(symbols(given))
    roles = assignments("--mark", getattr(given, "mark", ()), "latent=U,V", ";")
    return graph.with_marks(**{k: names([v]) for k, v in roles.items()}) if roles else graph


def graph_or_none(given: Namespace) -> "Graph | None":
    """Return the graph, or None if GRAPH is the word `none` and no file has that name."""
    if given.graph.lower() != "none" or os.path.exists(given.graph):
        return read_graph(given)
    if getattr(given, "mark", ()):
        raise GraphError("--mark needs a graph")
    return None


def _suggest_file(path: str) -> str:
    """Return a hint that names an existing file spelled like `path`, or "" if there is none."""
    folder, name = os.path.split(as_path(path))
    with suppress(OSError, ValueError):
        return suggestion(name, sorted(os.listdir(folder or ".")))
    return ""


def _split(text: str, separators: str) -> list[str]:
    """Split the text at the separators that are outside double quotes."""
    if text.count('"') % 2:
        raise ParseError(f"a quotation mark is never closed in {text}")
    parts = re.findall(rf'(?:"[^"]*"|[^"{separators}])++', text)
    return [part.strip() for part in parts if part.strip()]


def _unquoted(text: str) -> str:
    return found[1] if (found := _QUOTED.fullmatch(text)) else text


def names(given: Iterable[str]) -> list[str]:
    """Return the names in an option's comma-separated values: `["A,B", "C"]` gives A, B and C."""
    return [_unquoted(name) for text in given for name in _split(text, ",")]


def assignments(
    option: str, given: Iterable[str], example: str, separators: str = ""
) -> dict[str, str]:
    """Return an option's `NAME=TEXT` pairs as a dict.

    Each string in `given` is one pair, or several parted by any of `separators`. `option` and
    `example` are for error messages.
    """
    found: dict[str, str] = {}
    for text in given:
        for part in _split(text, separators) if separators else [text]:
            pair = re.fullmatch(r'\s*((?:"[^"]*"|[^"=])++)=(.*)', part, re.DOTALL)
            if pair is None or (separators and "=" in _QUOTED.sub("", pair[2])):
                raise ParseError(f"{option} is written {option} {example}, not {option} {text}")
            name = _unquoted(pair[1].strip())
            if name in found:
                raise ParseError(f"{option} names {name} twice")
            found[name] = pair[2].strip()
    return found


def symbols(given: Namespace) -> dict[str, str]:
    """Return the user's own LaTeX for each variable, from `--name VARIABLE=LATEX`."""
    return assignments("--name", getattr(given, "name", ()), "treat=A")


def _read_level(text: str) -> Level:
    """Return a level as a number if it is spelled like one, and otherwise as unquoted text."""
    if not _NUMERAL.fullmatch(text):
        return _unquoted(text)
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def read_values(given: Iterable[str]) -> dict[str, Level]:
    """Return the level of each symbol, from the strings of `--value x=1`."""
    return {k: _read_level(v) for k, v in assignments("--value", given, "x=1", ",;").items()}


def missing(given: Namespace) -> dict[str, str]:
    """Return the missingness indicator of each variable, from `--missing X=RX`."""
    pairs = assignments("--missing", given.missing, "X=RX", ",;")
    return {name: _unquoted(indicator) for name, indicator in pairs.items()}


def premises(given: Namespace) -> dict[str, Any]:
    """Return the keyword arguments `levels` and `monotone`, from the options of those names."""
    listed = assignments("--levels", given.levels, "X=0,1", ";")
    pairs = [
        tuple(names([re.sub(r'("[^"]*")|->|→', lambda found: found[1] or ",", pair)]))
        for text in given.monotone
        for pair in _split(text, ";")
    ]
    if any(len(pair) != 2 for pair in pairs):
        raise ParseError("--monotone takes one cause and its effect, as in --monotone X,Y")
    return {
        "levels": {name: [*map(_read_level, _split(text, ","))] for name, text in listed.items()}
        or None,
        "monotone": pairs or None,
    }
