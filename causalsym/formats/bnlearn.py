"""The reader of bnlearn's model strings, such as `[A][B|A][C|A:B]`."""

import re

from causalsym.errors import GraphError, error_at
from causalsym.formats.draft import Draft

_FAMILY = re.compile(r"\[([^][|:]+)(?:\|([^][|]+))?\]|\S")


def read_model_string(text: str, start: int) -> Draft:
    """Read the model string that begins at position `start` of `text`."""
    draft = Draft()
    families = list(_FAMILY.finditer(text, start))
    for family in families:
        if family[1] is None:
            raise error_at(text, family.start(), "expected [node] or [node|parent:parent]")
        try:
            draft.new_node(family[1].strip())
        except GraphError as error:
            raise error_at(text, family.start(), str(error), GraphError) from None
    for node, family in zip(draft.nodes, families, strict=True):
        try:
            for parent in family[2].split(":") if family[2] else ():
                draft.edge(draft.declared(parent.strip()), "->", node)
        except GraphError as error:
            raise error_at(text, family.start(), str(error), GraphError) from None
    return draft
