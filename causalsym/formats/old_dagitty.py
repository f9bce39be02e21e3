"""dagitty's older format: a list of variables, a blank line, and each variable's children.

A variable's line is `X E @0,1`: its name, its marks (or 1 for none) and its position. A line of
the second part is `Z X Y`, for `Z -> {X Y}`. A matrix of 0 and 1 may stand for that part.
"""

import re
from urllib.parse import unquote

from causalsym.errors import GraphError, error_at
from causalsym.formats.draft import FLAG, Draft

_NAME = r"[^\s#;,\"'<>{}\[\]@→←↔]++"
_VARIABLE = re.compile(rf"(?!/[/*])({_NAME}(?: {_NAME}){{0,20}}?)\s+([EOAU]+|\d+)(?:\s+@(\S+))?")
_LINE = re.compile(r"\S[^\n]*")
_OTHER_SYNTAX = re.compile(r"->|<-|[→←↔{\[;]")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\Z")


def find_variables(text: str) -> int | None:
    """Return where the list of variables starts, after any title; None for another format."""
    if _OTHER_SYNTAX.search(text):
        return None
    for line in _LINE.finditer(text):
        variable = _VARIABLE.fullmatch(line[0].rstrip())
        # "Figure 2" is a title. A list in which nothing has a mark still has a 1 or a position.
        if variable and (variable[3] or variable[2] == "1" or variable[2].isalpha()):
            return line.start()
    return None


def read_old_dagitty(text: str, start: int) -> Draft:
    """Read a graph whose list of variables begins at position `start` of `text`."""
    draft = Draft()
    blank = next(_BLANK_LINE.finditer(text, start)).start()
    edges: dict[tuple[str, str], None] = {}
    is_matrix = re.fullmatch(r"[\s01]*", text[blank:]) is not None
    rows: list[list[str]] = []
    for line in _LINE.finditer(text, start):
        try:
            if line.start() < blank:
                _read_variable(draft, line[0].rstrip())
            elif is_matrix:
                rows.append(line[0].split())
            else:
                parent, *children = _names_on_edge_line(draft, line[0])
                edges |= dict.fromkeys((parent, child) for child in children)
        except GraphError as error:
            raise error_at(text, line.start(), str(error), GraphError) from None
    if not rows and not edges:
        message = "in dagitty's older format, a blank line and the edges follow the variables"
        raise error_at(text, start, f"{message}; elsewhere, write an edge as A -> B")
    if rows and {len(rows), *map(len, rows)} != {len(draft.nodes)}:
        raise GraphError(f"the matrix needs {len(draft.nodes)} rows and columns, one for each node")
    for parent, row in zip(draft.nodes, rows, strict=False):
        edges |= {(parent, v): None for v, cell in zip(draft.nodes, row, strict=True) if int(cell)}
    for parent, child in edges:
        # The format writes a bidirected edge as an arrow each way.
        draft.edge(parent, "<->" if (child, parent) in edges else "->", child)
    return draft


def _read_variable(draft: Draft, line: str) -> None:
    """Add to the draft the node, marks and position on a line such as `X E @0,1`."""
    variable = _VARIABLE.fullmatch(line)
    if variable is None:
        raise GraphError(
            "expected a variable and its marks, as in X E or Z 1, or a blank line before the edges"
        )
    node = draft.new_node(unquote(variable[1]))
    for letter in filter(str.isalpha, variable[2]):
        draft.mark(node, letter, FLAG)
    if variable[3]:
        draft.mark(node, "pos", variable[3])


def _names_on_edge_line(draft: Draft, line: str) -> list[str]:
    """Return the variables on a line of edges. A name may hold spaces, and `@x,y` is skipped."""
    names: list[str] = []
    words: list[str] = []
    for word in line.split():
        if not (word.startswith("@") and names):
            words.append(unquote(word))
            if draft.has(name := " ".join(words)) or len(words) > 21:
                names.append(draft.declared(name))
                words = []
    return [*names, draft.declared(" ".join(words))] if words else names
