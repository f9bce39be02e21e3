"""Deciding whether an undeclared `f(X)` or `p(X)` is a density or an arbitrary function.

It is a function in `Y = f(X) + ε`. What is proved of any function holds of a density too, so that
reading is safe for a proof.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from causalsym.syntax.names import Names, is_greek
from causalsym.syntax.scanning import scan
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, two_readings
from causalsym.syntax.textbook.indices import without_unit_index
from causalsym.syntax.textbook.labels import merge_decorated_variables
from causalsym.syntax.textbook.operators import end_at

_HEAD = re.compile(r"(?<![A-Za-z\\])[fp](?![A-Za-z])")
_FIXED = r"\w+ = [0-9]+"
_TERM = re.compile(rf"(?:(?:P|Pr) [(\[] {_FIXED}|E [(\[] [A-Z]) (?:\||\\mid) ([\w ,=]+) [)\]]")
_MEANS = ("E", "Var", "Cov")


class FunctionUse(NamedTuple):
    """One occurrence of `f(...)` or `p(...)` whose letter the header does not define."""

    head: Token
    variables: tuple[str, ...] | None
    """The variables of the arguments: empty for numbers, None if only a density has this form."""
    is_function: bool = False
    """Whether the occurrence stands where a density hardly does, as in a structural equation."""
    formals: Sequence[Token] = ()
    body: tuple[int, int] | None = None
    """The span of the term that the occurrence only names, as in `P(A=1 | X) = p(X)`."""

    @property
    def shape(self) -> str:
        """The letter with its variables, as a `parameters:` line would declare it."""
        return f"{self.head.text}({', '.join(self.variables or ())})"

    @property
    def fault(self) -> ParseFault:
        """The fault that shows both readings, as a function and as a density."""
        density = f"P({', '.join(self.variables or ())}) (a density)"
        return two_readings(
            self.head, self.shape, f"parameters: {self.shape} (a function)", density
        )


def function_uses_in(
    text: str, names: Names, *, is_assumed: bool, is_defined: bool = False
) -> list[FunctionUse]:
    """Return each `f(...)` and `p(...)` in `text` whose letter the header does not define.

    `is_assumed` says that the text is an assumption, and `is_defined` that it is on a header line.
    Text that cannot be scanned has no uses.
    """
    with suppress(ParseFault):
        if _HEAD.search(text):
            tokens = without_unit_index(
                merge_decorated_variables(scan(text, names.knows), names), names
            )
            uses = list(_uses(tokens, names, is_assumed, is_defined))
            densities = {use.head.text for use in uses if use.variables is None}
            return [u._replace(is_function=False) if u.head.text in densities else u for u in uses]
    return []


def _uses(
    tokens: Sequence[Token], names: Names, is_assumed: bool, is_defined: bool
) -> Iterator[FunctionUse]:
    """Yield each undefined `f(...)` and `p(...)`, judged by its own surroundings alone."""
    spans = {
        at: end_at(tokens, at + 1)
        for at, token in enumerate(tokens[:-1])
        if token.spelled in ("f", "p")
        and token.form != "quoted"
        and tokens[at + 1].type in ("(", "[", "{")
        if not (names.is_known(token.text) or names.has(token.text))
    }
    inside = {place for at, end in spans.items() for place in range(at, end)}
    outside = (token for at, token in enumerate(tokens) if at not in inside)
    # An assumption about densities alone, such as f(x, y) = f(x) f(y), has no other word.
    is_related = is_assumed and any(t.type == "WORD" and t.form != "numeral" for t in outside)
    means: list[bool] = []
    seen: set[str] = set()
    for at, token in enumerate(tokens):
        seen.add(token.type)
        if token.type in OPENING:
            means.append(tokens[at - 1].type == "EXPECTATION" or tokens[at - 1].text in _MEANS)
        elif token.type in CLOSING:
            del means[-1:]
        if not spans.get(at):
            continue
        words = [word for word in tokens[at + 2 : spans[at] - 1] if word.type != ","]
        if any(word.type in ("|", "=", "_", "_<") for word in words):
            yield FunctionUse(token, None)
            continue
        named = [word for word in words if word.type == "WORD" and word.form != "numeral"]
        variables = tuple([name for word in named for name in _variable_of(word, names)])
        are_random = all(word.text[:1].isupper() for word in named)
        is_weight = not (are_random or seen.isdisjoint(("SUM", "INTEGRAL")))
        is_factor = (
            (any(means) or (is_defined and are_random))
            and token.text == "f"
            and seen.isdisjoint(("SLASH", "frac"))
        )
        is_factor &= not any(name in names.treatments for name in variables)
        is_function = bool(variables) and not is_weight and (is_related or is_factor)
        body = _named_term(tokens, at, spans[at], words) if is_assumed else None
        yield FunctionUse(token, variables, is_function, words, body)


def _variable_of(word: Token, names: Names) -> Sequence[str]:
    """Return a list with the variable or Greek letter that `word` spells, if there is one."""
    is_open = is_greek(word.text) and not names.has(word.text)
    return [word.text] if is_open else names.matches(word.text)[:1]


def _named_term(
    tokens: Sequence[Token], start: int, end: int, formals: Sequence[Token]
) -> tuple[int, int] | None:
    """Return the span of the term that `tokens[start:end]` is set equal to, or None.

    The term must be one probability or mean whose conditions without a level are `formals`.
    """
    before, after = tokens[:start], tokens[end:]
    sign, term = (before[-1:], before[:-1]) if before else (after[:1], after[1:])
    shape = " ".join("P" if t.type == "PROBABILITY" else t.spelled for t in term)
    found = _TERM.fullmatch(shape.replace("𝔼", "E"))
    if not found or (before and after) or sign[0].type != "=":
        return None
    given = [part for part in found[1].split(" , ") if not re.fullmatch(_FIXED, part)]
    is_same = sorted(given) == sorted(word.spelled for word in formals)
    return (term[0].start, term[-1].end) if is_same else None


def is_only_function(use: FunctionUse, every: Sequence[FunctionUse]) -> bool:
    """Whether all the uses in `every` of the letter of `use` fit one function."""
    others = (other for other in every if other.head.text == use.head.text)
    return all(other.variables in (use.variables, ()) for other in others)
