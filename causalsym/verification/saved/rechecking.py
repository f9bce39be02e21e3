"""Checking a saved answer: its proof, and every other field that a reader would believe."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from causalsym.countermodels.examples import is_defined_wherever_query_is
from causalsym.errors import CausalsymError, LimitError, ModelError, ParseError, ProofError
from causalsym.identification.arguments import observed_names, read_question
from causalsym.identification.outcome import (
    IDENTIFIED,
    NOT_IDENTIFIABLE,
    UNDEFINED,
    UNKNOWN,
    Outcome,
)
from causalsym.identification.stated import complete_graph, statement_texts
from causalsym.kernel.answers import Unavailable, check_formula, check_undefined
from causalsym.kernel.replay import OpenObligation
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import free_symbols
from causalsym.language.premises import Question
from causalsym.language.proofs import Proof
from causalsym.language.statements import Comparison
from causalsym.language.terms import Expr
from causalsym.models.finite import FiniteModel, checked_level
from causalsym.models.pairs import Pair, check_pair
from causalsym.render.text import to_text
from causalsym.rewriting.builder import start
from causalsym.syntax.parser import parse_assumption, parse_equation, parse_stored
from causalsym.verification.granting import NoModel, granting
from causalsym.verification.judgement import Judgement
from causalsym.verification.outline import Engine
from causalsym.verification.saved.descriptions import Descriptions, Unproved
from causalsym.verification.saved.linear import SavedLinear
from causalsym.verification.saved.saving import FORMAT, VERSION, read_proof


def recheck(
    text: str, read_graph: Callable[[str], Diagram], decide: Engine
) -> tuple[list[Judgement], Question]:
    """Return a verdict on each claim of the saved answer `text`, and the answer's question.

    `decide` runs the identification engine, for a formula whose divisor may be 0.
    """
    data = _load(text)
    has_graph = data.get("graph") is not None or "variables" not in data
    if has_graph and "variables" in data:
        raise ParseError('a saved answer has a "graph" or "variables", and never both')
    if has_graph:
        graph = read_graph(_field(data, "graph", str))
    else:
        graph = complete_graph(observed_names("variables", _field(data, "variables", list), None))
    query = parse_stored(_field(data, "query", str), graph)
    question = read_question(
        graph, query, *map(data.get, ("available", "levels", "monotone", "missing"))
    )
    if data.get("assume") is not None or not has_graph:
        if data.get("linear"):
            raise ParseError("a saved linear answer has a graph, and no further assumptions")
        texts = statement_texts(data.get("assume"))
        granted = parse_equation([], texts, graph, question.levels)[1]
        try:
            question = granting(question, granted, has_graph=has_graph)
        except NoModel as error:
            claim = "some model meets the assumptions"
            return [Judgement("unknown", claim=claim, notes=(str(error),))], error.question
    if question.missing != (data.get("missing") or {}):
        raise ParseError('the saved answer has a variable in "missing" that no table has with gaps')
    stated = [parse_assumption(text, graph) for text in _field(data, "conditions", list)]
    if others := [node for node in stated if not isinstance(node, Comparison)]:
        raise ParseError(f"the saved answer has {to_text(others[0])} among its side conditions")
    if not set(stated).issuperset(assumed := question.comparisons):
        raise ParseError(f"the saved answer's side conditions leave out {to_text(assumed[0])}")
    question = replace(question, comparisons=tuple(c for c in stated if isinstance(c, Comparison)))
    if data.get("linear") is True:
        claims = SavedLinear(data, question).checks()
        return [_run_check(claim, check, ProofError) for claim, check in claims], question
    return list(_SavedAnswer(data, question, assumed, decide).judgements()), question


def _load(text: str) -> dict[str, Any]:
    """Parse a saved answer's JSON, and check its format, version and status."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("it gives one key twice")
        return found

    try:
        data = json.loads(text, object_pairs_hook=once_each)
    except (ValueError, RecursionError) as error:
        raise ParseError(f"the saved answer is not valid JSON: {error}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ParseError(f'this JSON is not a saved answer: it lacks "format": "{FORMAT}"')
    if data.get("version") not in range(1, VERSION + 1):
        raise ParseError(f"saved answers of version {data.get('version')} need a newer causalsym")
    if data.get("status") not in (IDENTIFIED, NOT_IDENTIFIABLE, UNDEFINED, UNKNOWN):
        raise ParseError('the saved answer needs a "status" such as "identified"')
    return data


def _field(data: dict[str, Any], key: str, kind: type) -> Any:
    """Return `data[key]`, or raise a `ParseError` unless it has the type `kind`."""
    if not isinstance(data.get(key), kind):
        expected = {"str": "text", "list": "a list", "dict": "an object"}[kind.__name__]
        raise ParseError(f'the saved answer needs "{key}", as {expected}')
    return data[key]


def _run_check(claim: str, check: Callable[[], object], wrong: Any) -> Judgement:
    """Return the verdict on `claim`: proved if `check` returns, and refuted if it raises `wrong`.

    A limit or missing evidence gives "unknown".
    """
    try:
        check()
    except (Unproved, OpenObligation, LimitError) as error:
        return Judgement("unknown", claim=claim, notes=(str(error),))
    except wrong as error:
        return Judgement("refuted", claim=claim, notes=(str(error),))
    return Judgement("proved", claim=claim)


class _SavedAnswer:
    """The checks of one saved answer that is not about a linear model."""

    def __init__(
        self,
        data: dict[str, Any],
        question: Question,
        assumed: Iterable[Comparison],
        decide: Engine,
    ) -> None:
        """`assumed` lists the side conditions that came with the question."""
        self._data, self._question, self._assumed = data, question, tuple(assumed)
        self._decide = decide
        self._outcome = Outcome(question)
        """What the file has proved so far."""

    def judgements(self) -> Iterator[Judgement]:
        """Yield the verdict on the answer's status and, if that is proved, on each other field."""
        graph, status = self._question.graph, self._data["status"]
        query = to_text(self._question.query, graph=graph)
        claim, check = f"{query} is {status}", self._no_verdict
        if status == IDENTIFIED:
            estimand = parse_stored(_field(self._data, "estimand", str), graph)
            where = "".join(f" where {to_text(pair)}" for pair in self._question.comparisons)
            formula = to_text(estimand, graph=graph)
            claim = f"{query} = {formula}{where}, and the available tables give every term"
            check = lambda: self._check_identified(estimand)  # noqa: E731
        elif status == NOT_IDENTIFIABLE:
            claim, check = (
                f"{claim}: two models agree on the tables and differ on it",
                self._check_two_models,
            )
        elif status == UNDEFINED:
            check = self._check_undefined
        yield _run_check(claim, check, (ProofError, ModelError))
        if self._outcome.status != UNKNOWN:
            for about, test in Descriptions(self._data, self._outcome).checks():
                yield _run_check(about, test, CausalsymError)

    def _no_verdict(self) -> None:
        raise Unproved("An unknown answer claims nothing, so it has no proof.")

    def _proof(self) -> Proof:
        if self._data.get("proof") is None:
            raise Unproved("It was saved without its proof.")
        return read_proof(_field(self._data, "proof", dict), self._data["version"])

    def _check_identified(self, estimand: Expr) -> None:
        """Check that the saved proof takes the query to `estimand`, over the available tables."""
        proof = self._proof()
        # The estimand may be spelled in any way that algebra takes to the end of the proof.
        respelled = start(proof.end).by("algebra", estimand)
        try:
            whole = Proof(proof.start, estimand, proof.steps + respelled.steps)
            theorem = check_formula(self._question, whole)
        except Unavailable as error:
            raise ProofError(f"no available table gives {to_text(error.part)}") from None
        if not is_defined_wherever_query_is(theorem):
            raise Unproved(
                "No model was found in which the formula has a value wherever the query has."
            )
        # A divisor that the query lacks may be 0 in just the models where the data do not tell.
        may_dodge = estimand is not proof.start and estimand in theorem.doubtful
        asked = replace(self._question, comparisons=self._assumed)
        if may_dodge and self._decide(asked).status != IDENTIFIED:
            raise Unproved(
                "The formula may have no value in some models where the query has one, "
                "and the engine does not identify the query."
            )
        self._outcome = Outcome(self._question, theorem)

    def _check_undefined(self) -> None:
        """Check the saved proof that the query divides by 0."""
        self._outcome = Outcome(self._question, zero=check_undefined(self._question, self._proof()))

    def _check_two_models(self) -> None:
        """Check that the two saved models agree on the tables and differ on the query."""
        witness, question = _field(self._data, "witness", dict), self._question
        if witness.get("models") is None:
            raise Unproved("It was saved without its two models.")
        models, results = _field(witness, "models", list), _field(witness, "results", list)
        named = _field(witness, "values", dict)
        try:
            first, second = map(FiniteModel.from_data, models)
            one, other = (Fraction(*map(int, str(result).split("/"))) for result in results)
        except (ValueError, TypeError, ZeroDivisionError):
            raise ParseError('a saved witness has two "models" and two exact "results"') from None
        values = {
            symbol: checked_level(named[symbol.name], f"the value of {symbol.name}")
            for symbol in free_symbols(question.query)
            if symbol.name in named
        }
        if not set(self._assumed).issuperset(question.comparisons):
            raise ProofError("only a formula has side conditions")
        pair = Pair(first, second, values, (one, other))
        check_pair(question, pair)
        self._outcome = Outcome(question, found_pair=pair)
