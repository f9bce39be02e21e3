"""Reading a graph: finding which format its text is in, and calling that format's reader."""

import re

from causalsym import files
from causalsym.errors import CausalsymError, GraphError, LimitError, ParseError, error_at
from causalsym.formats.bnlearn import read_model_string
from causalsym.formats.draft import MAX_CHARACTERS, WORD, Draft
from causalsym.formats.old_dagitty import find_variables, read_old_dagitty
from causalsym.formats.plain import read_plain
from causalsym.formats.tetrad import read_tetrad
from causalsym.language.diagram import Diagram

_BLOCK_COMMENT = r"/\*(?:[^*]|\*(?!/))*+\*/"
_GAP = r"(?:\s|//.*+|\#.*+|/\*(?:(?!/\*|\*/)[\s\S])*+\*/)*+"
"""Space and comments. One that holds a second `/*` ends the search, which keeps it linear."""
_KEYWORD = r"(?:dag|digraph|graph|pdag|mag|pag)\b"
_OPENING = re.compile(
    rf"""^[^\S\n]*+(?:{_BLOCK_COMMENT}[^\S\n]*+)*+(?P<opening>
      (?P<strict>strict\b{_GAP})?(?P<keyword>{_KEYWORD})
      (?:[^\S\n]*+{WORD}+ | {_GAP}(?:"(?:[^"\\]|\\.)*+" | (?!{_KEYWORD}){WORD}+))?{_GAP}\{{
    | (?P<gml>(?-i:graph))\s*+\[\s*+(?:\#.*+\s*+)*+\w++\s*+[\w"[-]
    | (?P<tetrad>graph\ nodes:)
    | (?P<bnlearn>\[[^][\n]*+\]\s*+\[|\A\[[^][,]*+\]\s*+\Z)
    ) | ^[^\S\n]*+(?:{_BLOCK_COMMENT}|/\*[\s\S]*+)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
"""The start of a graph. A block comment matches too, so that a start inside one is skipped."""
_PAIRS = re.compile(r"[^;\n\[]++;[^;\n\[]++(?:\n++[^;\n\[]++;[^;\n\[]++)++")
"""Edges as a spreadsheet saves them with semicolons, which would pass for nodes with no edges."""
_FILE_NAME = re.compile(r"[^\n;<>\"'#]+\.(?:dag|dagitty|dot|gv|gml|txt|modelstring)", re.IGNORECASE)


def read_file(path: files.FileName) -> Diagram:
    """Read a graph from a file in any supported format. Errors name the file."""
    text = files.read_text(path, GraphError)
    try:
        return read_text(text)
    except CausalsymError as error:
        raise type(error)(f"{path}: {error}") from None


def read_text(text: str) -> Diagram:
    """Read a graph from text, detecting its format."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the graph's text is longer than {MAX_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if opening := _find_opening(text):
        _check_title(text, opening.start())
        return _read_format(text, opening).finish()
    if _FILE_NAME.fullmatch(text):
        raise GraphError(f"{text} looks like a file's name, not a graph; Graph.read opens a file")
    if (start := find_variables(text)) is not None:
        return read_old_dagitty(text, start).finish()
    draft = read_plain(text) or _parse_with_grammar(text, 0, None)
    if not draft.nodes:
        raise ParseError("the graph is empty; expected edges such as X -> Y")
    if not (draft.directed or draft.bidirected) and _PAIRS.fullmatch(text.strip()):
        raise GraphError("this looks like a list of pairs: write each edge as A -> B")
    return draft.finish()


def _find_opening(text: str) -> re.Match[str] | None:
    """Find where a graph starts, as at `dag {` or `Graph Nodes:`; None if there is no such text."""
    return next((found for found in _OPENING.finditer(text) if found["opening"]), None)


def _check_title(text: str, end: int) -> None:
    """Refuse edges or marks before position `end`, where only a title or comments may stand."""
    above = re.sub(_BLOCK_COMMENT, lambda comment: re.sub(".", " ", comment[0]), text[:end])
    for line in re.finditer(r"\S[^\n]*", above):
        if _has_edges_or_marks(line[0]):
            message = "this stands outside the graph: move it inside, or put # before a title"
            raise error_at(text, line.start(), message)


def _has_edges_or_marks(line: str) -> bool:
    """Whether a line reads as edges or as marked nodes, and so is not a mere title."""
    if not re.search(r"->|<-|[→←↔[]", line):
        return False
    if re.match(r"\[[^]]*(\||\]\s*\[)", line):  # part of a model string
        return True
    try:
        draft = _parse_with_grammar(line, 0, None)
    except (GraphError, ParseError):
        return False
    return bool(draft.directed or draft.bidirected or any(draft.roles.values()))


def _read_format(text: str, opening: re.Match[str]) -> Draft:
    """Read the graph with the reader for the format that `opening` matched."""
    if opening["tetrad"]:
        return read_tetrad(text, opening.start("opening"))
    if opening["bnlearn"]:
        return read_model_string(text, opening.start("opening"))
    if opening["gml"]:
        from causalsym.formats.networkx_graphs import read_gml

        return read_gml(text, opening.start("opening"))
    keyword = opening["keyword"].lower()
    if keyword in ("mag", "pag"):
        message = f"a {keyword.upper()} stands for many causal graphs; expected one, as dag {{ }}"
        raise error_at(text, opening.start("keyword"), message, GraphError)
    inside = text[opening.end() :].rstrip()
    draft = inside.endswith("}") and read_plain(inside[:-1], dot=keyword in ("digraph", "graph"))
    return draft or _parse_with_grammar(
        text, opening.end(), keyword, strict=bool(opening["strict"])
    )


def _parse_with_grammar(
    text: str, start: int, keyword: str | None, *, strict: bool = False
) -> Draft:
    """Read dagitty's syntax or DOT with the full parser; see `dot.read_statements`."""
    from causalsym.formats.dot import read_statements  # lark is slow to import

    return read_statements(text, start, keyword, strict=strict)
