"""Telling keywords from names by their place.

`P`, `E`, `sum` and the effects are keywords only in arithmetic, and `do` only among conditions,
so a graph may have variables of those names.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from causalsym.errors import suggestion
from causalsym.language.effects import KINDS
from causalsym.syntax.scanning import CLOSING, OPENING
from causalsym.syntax.source import Misread, Token, clipped, two_readings

_HEADS = {
    **dict.fromkeys(("P", "Pr", "p", "pr", "Prob"), "PROBABILITY"),
    "E": "EXPECTATION",
    "I": "INDICATOR",
    **dict.fromkeys((*KINDS, "ATE", "ATT"), "EFFECT"),
}
_SUMS = ("sum", "Sum", "Σ")
_INDEXED = tuple([word + "_" for word in (*_SUMS, *_HEADS)])
"""The marks of `sum_z'` and `CDE_z*` belong to the index."""
_GLUED = re.compile(r"([a-z]|[0-9]*\.?[0-9]+)([PE])")
_TAKE_BRACES = ("_", "frac", "argument", "do", "BAR")
_END = Token("$END", "", 0, 0)


@dataclass(slots=True)
class _Frame:
    """What is inside one pair of brackets."""

    mode: str
    """"arithmetic", "mean" (the arithmetic inside E), or "events"."""
    opener: str = ""
    of_name: bool = False
    """Whether it is the subscript of a variable, which `(u)` may follow."""


def classify(
    tokens: list[Token], knows: Callable[[str], bool], *, arithmetic: bool, units: bool
) -> list[Token]:
    """The tokens as the grammar wants them. With `units`, variables may stand in arithmetic."""
    return _Classifier(_without_grouping(tokens), knows, arithmetic, units).run()


def _without_grouping(tokens: list[Token]) -> list[Token]:
    """Drop the braces that only guide LaTeX's layout: `{}`, `{X}` and `\\substack{...}`."""
    kept: list[Token] = []
    opened: list[tuple[int, str]] = []
    after = ""
    for token in tokens:
        role, after = after, token.type
        if token.type == "{":
            opened.append((len(kept), role))
            if role == "substack":
                continue
        elif token.type == "}" and opened:
            at, role = opened.pop()
            after = "argument" if role == "frac" else "}"
            needed = role in _TAKE_BRACES or kept[at : at + 1] == []
            needed |= role == "|" and len(kept) == at + 1  # nothing is given
            if role == "substack":
                continue
            if not needed and len(kept) - at <= 2 and kept[at].text == "{":
                del kept[at]
                continue
        elif token.type == "WORD" and role == "do":  # \hat x
            kept += [replace(token, type="{"), token, replace(token, type="}")]
            continue
        elif token.type == "empty":
            kept += [replace(token, type="{"), replace(token, type="}")]
            continue
        if token.type != "substack":
            kept.append(token)
    return kept


class _Classifier:
    def __init__(
        self, tokens: list[Token], knows: Callable[[str], bool], arithmetic: bool, units: bool
    ) -> None:
        self.waiting = [_END, _END, *reversed(tokens)]
        self.done: list[Token] = []
        self.knows = knows
        self.units = units
        self.frames = [_Frame("arithmetic" if arithmetic else "events")]
        self.defined = _defined(tokens)
        self.head = ""
        """The keyword whose brackets come next."""
        self.after_name = False
        self.in_integral = False

    def run(self) -> list[Token]:
        while (token := self.waiting.pop()) is not _END:
            frame = self.frames[-1]
            has_index = token.text.startswith(_INDEXED)
            if token.type == "WORD" and token.form != "quoted" and (has_index or not token.marks):
                self._word(token, frame)
            self._refuse_lookalikes(token, self.waiting[-1], frame)
            after_name = token.type == "WORD" and self.head == ""
            if token.type in OPENING:
                self._open(token, frame)
            elif token.type == ">" and frame.opener != "_<":
                token.type = "RELATION"
            elif token.type in CLOSING and len(self.frames) > 1:
                after_name = self.frames.pop().of_name
                self.head = "" if self.head == "SUM" else self.head
            elif token.type in ("PROBABILITY", "EXPECTATION", "INDICATOR", "EFFECT", "SUM"):
                self.head = token.type
            elif token.type == "WORD" and self.head == "SUM" and self.done[-1].type == "_":
                self._end_sum(token)
            elif token.type in ("|", ":="):
                frame.mode = "events"
            elif token.type in (";", ",", "where") and len(self.frames) == 1 and self.defined:
                frame.mode = "arithmetic" if self.waiting[-1].text in self.defined else frame.mode
            elif token.type == "_":
                after_name = self.after_name
            self.in_integral |= token.type == "INTEGRAL"
            self.after_name = after_name
            self.done.append(token)
        return self.done

    def _word(self, token: Token, frame: _Frame) -> None:
        text, following = token.text, self.waiting[-1]
        before = self.done[-1].type if self.done else ""
        outermost = len(self.frames) == 1
        if outermost and text == "where" and following.text in self.defined:
            token.type = "where"
        elif frame.mode == "events":
            if self._is_do(text) and following.type == "(" and before in ("|", ","):
                token.type = "do"
            elif outermost and text == "in" and before in ("WORD", *CLOSING):
                token.type = "in"
        elif before != "_" and not (frame.mode == "mean" and self.knows(text)):
            self._keyword(token, following)

    def _is_do(self, text: str) -> bool:
        return text == "do" or (text.lower() == "do" and not self.knows(text))

    def _keyword(self, token: Token, following: Token) -> None:
        text = token.text
        applied = following.type in ("(", "[", "{")
        subscripted = following.type in ("_", "_<")
        stem, underscore, _ = text.partition("_")
        if text in self.defined and following.type == "(":
            return
        if text in _HEADS and (applied or (subscripted and not (self.units and self.knows(text)))):
            token.type = _HEADS[text]
        elif text in _SUMS and subscripted:
            token.type = "SUM"
        elif text == "1" and following.type == "[" and following.start == token.end:
            token.type = "INDICATOR"
        elif text == "d" and self.in_integral and following.type == "WORD" and token.form != "bare":
            token.type = "d"
        elif token.form != "bare" or self.knows(text):
            return
        elif underscore and (stem in _SUMS or (stem in _HEADS and applied)):
            self._cut(token, len(stem) + 1)
            self.waiting.append(Token("_", "_", token.end - 1, token.end))
            token.type, token.text = _HEADS.get(stem, "SUM"), stem
        elif applied and (glued := _GLUED.fullmatch(text)):
            self._cut(token, glued.end(1))
            token.form = "bare" if token.text.isalpha() else "numeral"
        elif self.in_integral and text[0] == "d" and len(text) > 1:
            self._cut(token, 1)
            token.type = "d"
        elif following.type == "(" and self.frames[-1].mode == "arithmetic" and not self.units:
            self._refuse_function(token, following)

    def _refuse_lookalikes(self, token: Token, following: Token, frame: _Frame) -> None:
        """A power would be read as a superscript, and the star of `E[Y*Z]` as a mark."""
        if token.text == "^" and token.type == "_" and following.form == "numeral":
            raise Misread(token, "there are no powers; write a product, or Y_<X=1> for a world")
        touches = following.type == "WORD" and following.start == token.end
        if frame.mode == "mean" and token.marks.endswith("*") and touches:
            first, second = token.spelled[:-1], following.spelled
            product, marked = f"{first} * {second}", f"{first}* {second}"
            raise two_readings(token, f"{first}*{second}", product, marked)

    def _refuse_function(self, name: Token, bracket: Token) -> None:
        if bracket.start == name.end and len(name.text) > 1:
            hint = suggestion(name.text, ["P", *KINDS])
            raise Misread(name, f"{clipped(name.text)} is not P, E or a named effect{hint}")

    def _cut(self, token: Token, length: int) -> None:
        """Leave `length` characters in `token`, and read the rest as the next word."""
        self.waiting.append(replace(token, text=token.text[length:], start=token.start + length))
        token.text, token.marks, token.end = token.text[:length], "", token.start + length

    def _end_sum(self, index: Token) -> None:
        """In `\\sum_zP(z)` the index is z alone."""
        self.head = ""
        if _GLUED.fullmatch(index.text) and self.waiting[-1].type in ("(", "["):
            self._cut(index, 1)

    def _open(self, token: Token, frame: _Frame) -> None:
        before = self.done[-1] if self.done else _END
        if token.type == "_<" or before.type == "_":
            self.frames.append(_Frame("events", token.type, self.after_name))
        elif self.head and frame.mode != "events":
            self.frames.append(_Frame("mean" if self.head == "EXPECTATION" else "events"))
            self.head = ""
        elif token.type == "(" and self.after_name and self._calls(before, token, frame):
            token.type = "_CALL"
            self.frames.append(_Frame("events", of_name=True))
        else:
            self.frames.append(_Frame(frame.mode))

    def _calls(self, name: Token, bracket: Token, frame: _Frame) -> bool:
        """Whether `Y(` starts a counterfactual or a named subterm, and not a product."""
        if frame.mode == "events" or name.text in self.defined:
            return True
        if name.form == "numeral" and not self.knows(name.text):
            return False
        touches = bracket.start - name.end in (0, len("\\left"))
        return touches and (frame.mode == "mean" or self.units or name.type != "WORD")


def _defined(tokens: list[Token]) -> set[str]:
    """The names that a `where` clause defines."""
    names: set[str] = set()
    if any(token.text == "where" for token in tokens):
        depth = 0
        for token, name, bracket in zip(tokens, tokens[1:], tokens[2:], strict=False):
            depth += (token.type in OPENING) - (token.type in CLOSING)
            starts = token.text == "where" and token.form != "quoted"
            continues = names and token.type in (";", ",")
            if not depth and (starts or continues) and (name.type, bracket.type) == ("WORD", "("):
                names.add(name.text)
    return names
