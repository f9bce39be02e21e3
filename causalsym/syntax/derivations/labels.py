"""Reading the label of a brace, as in `\\underbrace{A}_{= 1}`, as steps that can be checked."""

import re
from dataclasses import replace
from typing import NamedTuple

from causalsym.language.expressions import Indicator, Relation, free_symbols, parts_of, variables_in
from causalsym.language.node import Node
from causalsym.language.terms import Expr, Symbol
from causalsym.syntax.derivations.formulas import Check, Reading
from causalsym.syntax.derivations.layout.chains import read_chains
from causalsym.syntax.derivations.layout.pieces import pieces
from causalsym.syntax.derivations.layout.sides import Side
from causalsym.syntax.derivations.layout.words import mathematics_in
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.derivations.written import Claim
from causalsym.syntax.names import Names
from causalsym.syntax.source import blanked
from causalsym.syntax.textbook.decoration import Label, holds_mathematics

_WRAPPED = re.compile(
    r"\s*(\\(?:text|mbox|substack|mathclap)[a-z]*\s*\{)(?=[\s$]*[=<>\\]).*(\})\s*", re.DOTALL
)
_LAYOUT = re.compile(r"\\\\|\$|\\(?:script)+style")
_NAME = re.compile(r"\s*(?:\\text[a-z]*\s*\{[\w\s-]*\}|[A-Za-z]{3,})\s*(?=[=<>]|\\[lg]eq?\b)")
_NAMES_A_TERM = re.compile(
    r"^\s*[1-9][0-9]*\s*$|^[\s=]*\([0-9.]+\)|:\s*=|=\s*:|[≔≜≡]|\\(?:equiv|triangleq|coloneqq)"
)
"""A label that may number a term, cite an equation or define a name."""
_GROUNDS = re.compile(r"\b(?:by|since|because)\b")


class Labelled(NamedTuple):
    """A formula and its label, written as one chain."""

    body: Passage
    sides: list[Side]
    is_plain: bool
    """Whether the label starts with its relation, and has no words that may be a proviso."""


def is_mathematical_label(text: str, names: Names) -> bool:
    """Whether a label is mathematics, and not a description such as "bias"."""
    word = re.sub(r"\\(?:text|math)[a-z]*|[\s{}]", "", text)
    is_defined = word in names.definitions or bool(re.fullmatch(r"\\[A-Za-z]+[_^]?\w*", word))
    return is_defined or holds_mathematics(text) or mathematics_in(text, names.knows) is not None


def as_chain(
    label: Label, body: Passage, text: str, names: Names, faults: Faults
) -> Labelled | None:
    """Return `\\underbrace{A}_{= B}` as the chain `(A) = B`, or None if the label is no such claim.

    `text` is the text of the label.
    """
    if _NAMES_A_TERM.search(text) or any(piece.is_membership for piece in pieces(text)):
        return None
    if wrapped := _WRAPPED.fullmatch(text):
        text = blanked(text, [wrapped.span(1), wrapped.span(2)])
    text = blanked(text, [found.span() for found in _LAYOUT.finditer(text)])
    if name := _NAME.match(text):
        text = blanked(text, [name.span()])
    first = next((piece for piece in pieces(text) if piece.kind not in ("layout", "empty")), None)
    has_sign = first is not None and first.is_step
    formula = body.text[slice(*label.formula)].replace("\\\\", "  ")
    written = rf"\[ ({formula}) {'' if has_sign else '='} {text} \]".replace("\n", " ")
    chain = Passage(written, lambda _: body.origin(label.words[0]))
    chains = read_chains(chain, names.is_known, 0, faults)
    is_whole = len(chains) == 1 and len(chains[0]) > 1 and all(side.formula for side in chains[0])
    if not is_whole or (len(chains[0]) > 2 and not has_sign):
        return None
    reasons = [written[slice(*span)] for side in chains[0] for span in side.reason]
    return Labelled(chain, chains[0], has_sign and not name and all(map(_GROUNDS.search, reasons)))


def label_claims(reading: Reading, label: Label, text: str, check: Check) -> list[Claim]:
    """Return the claims of a brace's label. A doubtful one is listed as not checked instead."""
    if not is_mathematical_label(text, reading.names):
        return []
    start, end = label.formula
    around = [
        line
        for side, line in reading.expressions.items()
        if side.formula[0].start < end and start < side.formula[-1].end
    ]
    claims = _plain_claims(reading, label, text, around[0], check) if around else []
    if not claims:
        reading.faults.unchecked[reading.body.origin(label.words[0])] = " ".join(text.split())
    return claims


def _plain_claims(
    reading: Reading, label: Label, text: str, around: Expr, check: Check
) -> list[Claim]:
    """Read a label so that its faults do not reach the page; empty if it is not plainly a claim.

    `around` is the side that holds the brace.
    """
    faults = Faults("")
    if not (chain := as_chain(label, reading.body, text, reading.names, faults)):
        return []
    inner = reading.read_aside(chain.body, chain.sides, faults, check)
    if faults or faults.unchecked or len(inner.expressions) < len(chain.sides):
        return []
    formula, *said = inner.expressions.values()
    page = _names_in(*reading.expressions.values(), *reading.premises.assumptions)
    if Symbol in map(type, said) or not _names_in(*said) <= page:
        return []  # It may give the formula a name.
    # A factor such as 1[a = 1] may narrow the values for which the label is meant.
    is_narrowed = free_symbols(formula) and any(
        isinstance(part, (Symbol, Indicator, Relation)) for part in parts_of(around)
    )
    may_be_local = bool(is_narrowed) or not chain.is_plain or chain.sides[0] in inner.random
    return [replace(c, is_label=True, may_be_local=may_be_local) for c in inner.claims(chain.sides)]


def _names_in(*nodes: Node) -> set[str]:
    """Return the names of the variables that the nodes mention."""
    return {variable.name for variable in variables_in(*nodes)}
