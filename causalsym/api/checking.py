"""`verify` and `equal`: checking a written derivation, one equation, or a saved answer."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from causalsym.api.derivation import Derivation
from causalsym.api.expression import Expression, as_tree
from causalsym.api.graph import as_graph
from causalsym.api.queries import decide
from causalsym.api.report import Report
from causalsym.countermodels.examples import with_positivity_waived
from causalsym.errors import ParseError, QueryError
from causalsym.files import read_text
from causalsym.identification.arguments import read_levels, read_monotone
from causalsym.language import types
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.terms import Level
from causalsym.progress import shows_progress
from causalsym.syntax.derivations import Claim, Written, read_derivation, with_assumptions
from causalsym.syntax.parser import parse_equation
from causalsym.verification.readings.weighing import judge_derivation


@shows_progress
def verify(text: "str | os.PathLike[str] | Derivation") -> Report:
    """Check each step of a derivation, or check the proof in a saved answer, and return a report.

    `text` is a written derivation, the JSON from `Answer.to_json`, a `Derivation`, or the `Path` of
    a file. A `str` is always the text itself, never a file's name.
    """
    text = _source_text(text)
    if re.search(r"^ *model: *linear *\r?$", text, re.MULTILINE):
        from causalsym.verification.saved.linear import as_saved

        text = as_saved(text)
    if text.lstrip("\ufeff \t\r\n").startswith("{"):
        from causalsym.verification.saved.rechecking import recheck

        return Report(*recheck(text.removeprefix("\ufeff"), as_graph, decide))
    written = _read(text)
    verdicts = judge_derivation(written, decide, lambda: _read(text, sets_first=True))
    report = Report(verdicts, written.premises, written.unchecked, written.notes)
    steps = zip(written.claims, verdicts, strict=True)
    refuted = [claim for claim, step in steps if step.status == "refuted"]
    if any(written.has_doubts or claim.may_be_supposed for claim in refuted):
        # An ambiguous line must not be refuted: this raises an error that shows both readings.
        read_derivation(text, as_graph, _check_types, refuted=[claim.line for claim in refuted])
    return report


@shows_progress
def equal(
    graph: Any,
    left: str | Expression,
    right: str | Expression,
    *,
    levels: Mapping[str, Iterable[Level] | int] | None = None,
    monotone: Iterable[tuple[str, str]] | None = None,
    assume: str | Iterable[str] = (),
) -> Report:
    """Check whether the expressions `left` and `right` are equal in every model of `graph`.

    The report is truthy if they are proved equal, and has a counterexample if one was found. With
    `graph=None`, no graph is assumed. `levels` maps variables to their levels, or to how many they
    have. `monotone` lists pairs (X, Y) such that Y never falls as X rises. `assume` lists further
    statements to take for granted, such as "Y_<x> _||_ X | W".
    """
    graph = None if graph is None else as_graph(graph)
    premises = Premises(graph, read_levels(levels, graph), read_monotone(monotone, graph))
    texts = assume if isinstance(assume, Iterable) and not isinstance(assume, str) else [assume]
    written = [side for side in (left, right) if isinstance(side, str)]
    arguments = written, [t for t in texts if t is not None], graph, premises.levels
    read, stated = parse_equation(*arguments)
    sides = [read.pop(0) if isinstance(x, str) else as_tree(x, graph) for x in (left, right)]
    types.check(premises, *sides, *stated)
    premises = with_positivity_waived(with_assumptions(premises, stated))
    claim = Claim(0, sides[0], sides[1])
    report = Report(judge_derivation(Written(premises, [[claim]]), decide), premises, (), ())
    if report.status == "refuted":
        parse_equation(*arguments, is_strict=True)  # Raises if the text was ambiguous.
    return report


def _read(text: str, *, sets_first: bool = False) -> Written:
    written = read_derivation(text, as_graph, _check_types, sets_first=sets_first)
    return replace(written, premises=with_positivity_waived(written.premises))


def _source_text(source: object) -> str:
    if isinstance(source, (str, Derivation)):
        return str(source)
    if not isinstance(source, os.PathLike):
        raise QueryError(f"a derivation is text or a Path, not {type(source).__name__}")
    return read_text(source, ParseError)


def _check_types(node: Node, premises: Premises) -> None:
    types.check(premises, node)
