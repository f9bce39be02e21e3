"""A fast reader for the commonest graph text: chains of arrows, and dagitty's marks.

It reads a subset of grammar/graph.lark, to the same graph, and declines anything else.
"""

import re

from causalsym.errors import GraphError
from causalsym.formats.draft import FLAG, WORD, Draft

_NAME = rf'(?:{WORD}+|"[^"\\\n]*+")'
_POSITION = r'pos="[-\d.,]++"'
_MARK = rf"(?:latent|exposure|outcome|adjusted|selected|{_POSITION})"
_STATEMENT = (
    rf"{_NAME}(?:(?: *+(?:->|<->?+) *+{_NAME})++(?: *+\[{_POSITION}\])?+"
    rf"| *+\[{_MARK}(?:, ?{_MARK})*+\])?+"
)
_STATEMENTS = re.compile(rf"(?:[\s;]*+{_STATEMENT}[ \t]*+(?:[;\n]|\Z))*+[\s;]*+")
_STEP = re.compile(rf"(?:(->|<->?) *)?({_NAME})(?: *\[([^\]]*)\])?")
_ATTRIBUTE = re.compile(r'(\w+)(?:="([^"]*)")?')
_BOUNDING_BOX = re.compile(r'\s*bb="[-\d.,]*"')
_DOT_DEFAULTS = re.compile(r"\b(?:node|edge|graph) *\[", re.IGNORECASE)


def read_plain(statements: str, *, dot: bool = False) -> Draft | None:
    """Read simple statements, or return None if the text needs the full parser.

    With `dot`, the statements are the body of a DOT graph.
    """
    start = box.end() if (box := _BOUNDING_BOX.match(statements)) else 0
    if not _STATEMENTS.fullmatch(statements, start) or (dot and _DOT_DEFAULTS.search(statements)):
        return None
    draft = Draft(dagitty=not dot)
    node, edge, previous = draft.node, draft.edge, ""
    for step in _STEP.finditer(statements, start):
        arrow, name, attributes = step.groups()
        name = node(name.strip('"'))
        if arrow:
            edge(previous, arrow, name)
        elif attributes:
            try:
                for key, value in _ATTRIBUTE.findall(attributes):
                    draft.mark(name, key, value or FLAG)
            except GraphError:
                return None  # The parser will say where.
        previous = name
    return draft
