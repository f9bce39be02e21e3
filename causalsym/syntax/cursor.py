"""A place in a list of tokens, and what can be seen from it, for `tokens` and `lookalikes`."""

import re
from dataclasses import dataclass
from functools import cached_property

from causalsym.syntax.brackets import (
    END,
    Contents,
    contents_of,
    defined_in,
)
from causalsym.syntax.names import Names
from causalsym.syntax.source import Token
from causalsym.syntax.textbook.operators import end_at

_LONGEST_ARGUMENT = 100


@dataclass(slots=True)
class Frame:
    """The classifier's state inside one pair of brackets."""

    mode: str
    """"arithmetic", "mean" (the arithmetic inside E), or "events"."""
    opener: str = ""
    of_name: bool = False
    """Whether the brackets hold a variable's subscript or arguments, so that `(u)` may follow."""
    within: str = ""
    """For a list of settings, the sign that opened the list; see `Token.within`."""
    head: str = ""
    """For the subscript of a keyword such as P or sum, that keyword."""
    owner: str = ""
    """For the brackets of a term or of a `do`, its keyword. Events there may be comparisons."""
    of_effect: bool = False
    """Whether the brackets hold the arguments of a named effect."""


class Cursor:
    """The state of a pass that moves tokens from the stack `waiting` to the list `done`."""

    def __init__(self, tokens: list[Token], text: str, names: Names) -> None:
        self.tokens, self.text, self.names = tokens, text, names
        self.waiting = [END, END, *reversed(tokens)]
        self.current = END
        self.done: list[Token] = []
        self.defined = defined_in(tokens)
        self.head = ""
        """The keyword whose brackets come next, such as P or E."""
        self.after_name = False
        """Whether a name, with any subscript of its own, has just ended."""
        self.after_sum = False
        """Whether the subscript of a sum or an integral has just ended."""

    def inside(self, bracket: Token) -> Contents:
        """Return the summary of what `bracket` encloses."""
        return self._contents.get(id(bracket)) or Contents()

    @cached_property
    def _contents(self) -> dict[int, Contents]:
        return contents_of([self.current, *reversed(self.waiting)], self.names, self.defined)

    def bracket_tokens(self) -> list[Token]:
        """Return the tokens of the bracket that has just opened, or none if it is very long."""
        tokens = [self.current, *self.waiting[:-_LONGEST_ARGUMENT:-1]]
        return tokens[: end_at(tokens, 0)]

    def touches(self, name: Token, bracket: Token) -> bool:
        """Whether no space, typed or in LaTeX, stands between `name` and `bracket`."""
        between = self.text[name.end : bracket.start]
        return not re.search(r"\s|\\[,;:]", re.sub(r"\\[a-zA-Z]+\s*$", "", between))

    def is_variable(self, word: Token) -> bool:
        """Whether `word` names a random variable or ends a counterfactual, and is no symbol."""
        found = self.names.matches(word.text)
        is_name = word.spelled in found or word.spelled.replace("_", "") in found
        is_name |= not word.marks and word.text[:1].isupper() and self.names.has(word.text)
        return word.type != "WORD" or bool(word.within) or is_name
