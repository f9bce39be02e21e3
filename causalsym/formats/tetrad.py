"""The reader of Tetrad's text format, which causal-learn also writes."""

import re

from causalsym.errors import GraphError, error_at
from causalsym.formats.draft import FLAG, Draft

_LINE = re.compile(r"\S[^\n]*")
_HEADING = re.compile(r"(graph [a-z ]+|[a-z ]+ triples[^:]*):(.*)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+\.\s+")
_ARROW = re.compile(r"(?<=\s)([<o-]-[>o-])(?=\s)")
# An edge may end in "dd" (definitely direct), "nl" (no latent) and bootstrap frequencies.
_NOTES = re.compile(r"(?<=\S)(?:\s++(?:dd|nl)){0,2}(?:\s++\[.*)?\Z")
_BRACKETS = {"()": "latent", "[]": "selected"}
_ARROWS = {"-->": "->", "<--": "<-"}


def read_tetrad(text: str, start: int) -> Draft:
    """Read from `start`, which is at "Graph Nodes:". Sections of scores are skipped."""
    draft, sections = Draft(), []
    for match in _LINE.finditer(text, start):
        line = match[0].strip()
        try:
            if heading := _HEADING.fullmatch(line):
                sections.append(heading[1].lower())
                line = heading[2].strip()
                if sections[-1] == "graph nodes" and len(sections) > 1:
                    raise GraphError("a second graph starts here; keep one graph in a file")
            if line and sections[-1] == "graph nodes":
                _read_nodes(draft, line)
            elif line and (sections[-1] == "graph edges" or _is_edge(draft, line)):
                _read_edge(draft, line)
        except GraphError as error:
            raise error_at(text, match.start(), str(error), GraphError) from None
    if "graph edges" not in sections:
        raise error_at(text, len(text.rstrip()), 'the text ends; expected "Graph Edges:"')
    return draft


def _is_edge(draft: Draft, line: str) -> bool:
    """Whether a line outside the section of edges is an edge all the same, and so must be read."""
    first, *rest = _ARROW.split(line, 1)
    return bool(rest and (_NUMBER.match(first) or draft.has(first.strip())))


def _read_nodes(draft: Draft, line: str) -> None:
    """Add the nodes on a line to the draft. `(U)` is latent, and `[S]` is selected.

    Semicolons separate the names, which may hold spaces. Older files have commas or spaces.
    """
    if _ARROW.search(line):
        raise GraphError('expected "Graph Edges:" before the first edge')
    separator = next((mark for mark in ";," if mark in line), None)
    for name in filter(None, map(str.strip, line.split(separator))):
        if role := _BRACKETS.get(name[0] + name[-1]):
            draft.mark(draft.node(name[1:-1]), role, FLAG)
        else:
            draft.node(name)


def _read_edge(draft: Draft, line: str) -> None:
    """Add to the draft the edge on a line such as `1. X --> Y`."""
    parts = _ARROW.split(line[number.end() :] if (number := _NUMBER.match(line)) else line, 1)
    if len(parts) != 3:
        raise GraphError("expected an edge such as 1. X --> Y")
    first, arrow, second = map(str.strip, parts)
    if not draft.has(second):
        second = _NOTES.sub("", second)
    if not draft.has(second) and draft.has(second.partition(" ")[0]):
        raise GraphError("expected an edge such as 1. X --> Y, with nothing after it but dd or nl")
    draft.edge(draft.declared(first), _ARROWS.get(arrow, arrow), draft.declared(second))
