"""Saving an answer about a linear model, as JSON or as a derivation, and checking it again.

The check verifies the saved certificate or pair of models, writes every other field afresh from
that, and compares.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from causalsym.errors import ParseError, ProofError
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.remedies.finding import find_remedies
from causalsym.formats.reading import read_text
from causalsym.formats.writing import to_inline
from causalsym.identification.outcome import IDENTIFIED, NOT_IDENTIFIABLE, UNKNOWN, Outcome
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import free_symbols
from causalsym.language.premises import Question, observation
from causalsym.linear.engine import verdict_from_evidence
from causalsym.linear.kernel.formulas import Certificate, Step
from causalsym.linear.kernel.models import Parameters
from causalsym.linear.kernel.pairs import Pair
from causalsym.linear.kernel.queries import LinearQuestion
from causalsym.linear.kernel.treks import Cut, Residual, Source
from causalsym.render.text import to_text
from causalsym.syntax.parser import parse_expression
from causalsym.verification.saved import saving
from causalsym.verification.saved.descriptions import Descriptions, Unproved

MODEL_LINE = "model: linear"
_KEYED = re.compile(r"(graph|model|query|certificate): *(.*)")
_FRACTION = re.compile(r"-?[0-9]{1,4000}(/[1-9][0-9]{0,4000})?")
_QUESTION = ("format", "version", "status", "linear", "graph", "query", "available")


def save(outcome: LinearOutcome, proof: bool) -> str:
    """Return the answer as JSON text. With `proof`, include its certificate or its two models."""
    return saving.as_json(_as_data(outcome, proof))


def _as_data(outcome: LinearOutcome, proof: bool) -> dict[str, Any]:
    data = saving.description(outcome)
    data["linear"] = True
    solution, pair = outcome.finding.solution, outcome.finding.pair
    if pair:
        data["witness"] = {"edges": outcome.moving, "explanation": outcome.explanation}
    if proof and pair:
        data["witness"] |= {
            "models": [_model_data(pair.first), _model_data(pair.second)],
            "values": {symbol.name: value for symbol, value in pair.values.items()},
            "results": [str(result) for result in outcome.finding.results or ()],
            "cuts": {name: _cut_data(cut) for name, cut in pair.cuts.items()},
        }
    if proof and solution:
        data["derivation"] = derivation_text(outcome)
        data["proof"] = _certificate_data(solution.certificate)
    return data


def header(question: LinearQuestion) -> list[str]:
    """Return the graph, model and query lines that open a linear derivation."""
    graph, hidden = question.graph, question.model_graph.hidden
    shown = graph if graph.hidden == hidden else graph.with_observed(question.model_graph.observed)
    query = to_text(question.query, graph=graph)
    return [f"graph: {to_inline(shown)}", MODEL_LINE, f"query: {query}"]


def derivation_text(outcome: LinearOutcome) -> str:
    """The derivation as text. It ends with the certificate, so that `verify` can check it."""
    solution = outcome.finding.solution
    assert solution is not None
    certificate = json.dumps(_certificate_data(solution.certificate), separators=(",", ":"))
    lines = [*header(solution.question), "", *_body(outcome), "", f"certificate: {certificate}"]
    return "\n".join(lines)


def _body(outcome: LinearOutcome) -> Iterator[str]:
    """Yield the derivation's lines: each sentence, followed by its equation."""
    for passage in outcome.passages:
        yield from (
            passage.sentence,
            f"  {to_text(passage.equation, graph=outcome.question.graph)}",
        )


def _split_derivation(text: str) -> tuple[dict[str, str], list[str]]:
    """Split a derivation into its keyed lines, such as "graph:", and its other lines.

    Comments and blank lines are dropped.
    """
    keyed, body = dict[str, str](), []
    for line in map(str.strip, text.removeprefix("\ufeff").splitlines()):
        if (found := _KEYED.fullmatch(line)) and found[1] not in keyed:
            keyed[found[1]] = found[2]
        elif line and not line.startswith("#"):
            body.append(line)
    if lacking := [key for key in ("graph", "model", "query", "certificate") if key not in keyed]:
        raise ParseError(
            "a derivation in a linear model is checked as identify writes it, "
            f'and this one has no "{lacking[0]}:" line'
        )
    return keyed, body


def as_saved(text: str) -> str:
    """Convert the text of a linear derivation to a saved answer's JSON, for `recheck`."""
    keyed, _ = _split_derivation(text)
    data = {"format": saving.FORMAT, "version": saving.VERSION, "status": IDENTIFIED}
    data |= {"linear": True, "graph": keyed["graph"], "query": keyed["query"], "conditions": []}
    return json.dumps(data | {"proof": _decoded(keyed["certificate"]), "derivation": text})


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ParseError(f"the certificate is not valid JSON: {error}") from None


def _source_data(node: Source) -> Any:
    """Return an error term as its variable's name, and a residual as [variable, *edges]."""
    return node if isinstance(node, str) else [node.variable, *node.edges]


def _cut_data(cut: Cut) -> list[list[Any]]:
    return [[*map(_source_data, cut.up)], [*map(_source_data, cut.down)]]


def _certificate_data(certificate: Certificate) -> dict[str, Any]:
    steps = [
        {
            "cause": step.cause,
            "target": _source_data(step.target),
            "rows": [*map(_source_data, step.rows)],
            "columns": step.columns,
            "cut": _cut_data(step.cut),
        }
        for step in certificate.steps
    ]
    return {"steps": steps, "shortcuts": certificate.shortcuts}


def _model_data(model: Parameters) -> dict[str, Any]:
    return {
        "coefficients": [[*edge, str(value)] for edge, value in model.coefficients.items()],
        "errors": [[*ends, str(value)] for ends, value in model.errors.items()],
        "means": {name: str(value) for name, value in model.means.items()},
    }


def _require_type(kind: type, value: Any) -> Any:
    """Return `value`, or raise a `TypeError` unless its type is exactly `kind`."""
    if type(value) is not kind:
        raise TypeError
    return value


def _read_names(names: Any) -> tuple[str, ...]:
    return tuple([_require_type(str, name) for name in _require_type(list, names)])


def _read_residual(data: Any) -> Residual:
    name, *edges = _require_type(list, data)
    return Residual(_require_type(str, name), tuple([(a, b) for a, b in map(_read_names, edges)]))


def _read_cut(data: Any) -> Cut:
    up, down = (
        tuple([n if type(n) is str else _read_residual(n) for n in _require_type(list, s)])
        for s in data
    )
    return Cut(up, down)


def _read_number(text: Any) -> Fraction | int:
    if not _FRACTION.fullmatch(text):
        raise ValueError
    return Fraction(text) if "/" in text else int(text)


def _read_certificate(data: Any) -> Certificate:
    def step(cause: Any, target: Any, rows: Any, columns: Any, cut: Any) -> Step:
        rows = tuple(map(_read_residual, rows))
        return Step(
            _require_type(str, cause),
            _read_residual(target),
            rows,
            _read_names(columns),
            _read_cut(cut),
        )

    def whole(steps: Any, shortcuts: Any) -> Certificate:
        skipped = tuple(
            [(_require_type(str, name), _read_names(inner)) for name, inner in shortcuts]
        )
        return Certificate(tuple([step(**entry) for entry in steps]), skipped)

    return whole(**data)


def _read_pair(data: Any, question: LinearQuestion) -> Pair:
    """Read the two linear models of a saved "witness"."""

    def model(graph: Diagram, coefficients: Any, errors: Any, means: Any) -> Parameters:
        slopes, spread = (
            {(a, b): _read_number(n) for a, b, n in part} for part in (coefficients, errors)
        )
        return Parameters(
            graph, slopes, spread, {name: _read_number(n) for name, n in means.items()}
        )

    first, second = (model(question.model_graph, **entry) for entry in data["models"])
    values = {symbol: data["values"].get(symbol.name) for symbol in free_symbols(question.query)}
    return Pair(first, second, values, {name: _read_cut(cut) for name, cut in data["cuts"].items()})


class SavedLinear:
    """The checks of one saved answer about a linear model."""

    def __init__(self, data: dict[str, Any], question: Question) -> None:
        if data.get("available") is None:
            question = replace(question, available=observation(question.graph))
        self._data, self._question = data, LinearQuestion.of(question)
        self._outcome: LinearOutcome | None = None

    def checks(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yield each claim in words, with a function that raises unless it is true.

        The caller must run the first check before going on: the others come only if it passes.
        """
        query = to_text(self._question.query, graph=self._question.graph)
        yield f"{query} is {self._data['status']} in linear models", self._check_evidence
        if self._outcome is None:
            return
        shared = {key: self._data.get(key) for key in ("definition", "pearl_conditions")}
        yield from Descriptions(shared, Outcome(self._question)).checks()
        own = json.loads(json.dumps(_as_data(self._outcome, proof=True)))
        for key, value in self._data.items():
            says_nothing = not value and (value == own.get(key) or value is None)
            says_nothing &= key != "assumptions"
            if key not in (*_QUESTION, *shared, "proof") and not says_nothing:
                check = lambda key=key, value=value: self._check_field(key, value, own)  # noqa: E731
                yield f'"{key:.60}" is as the proof gives it', check

    def _check_evidence(self) -> None:
        """Check that the saved certificate or pair of models proves the saved status."""
        status = self._data["status"]
        evidence: Certificate | Pair | None = None
        if status == UNKNOWN:
            raise Unproved("An unknown answer claims nothing, so it has no proof.")
        try:
            if status == IDENTIFIED:
                if self._data.get("proof") is None:
                    raise Unproved("It was saved without its proof.")
                evidence = _read_certificate(self._data["proof"])
            elif self._data.get("proof") is not None:
                raise ProofError("only a formula has a certificate")
            elif status == NOT_IDENTIFIABLE:
                if self._data["witness"].get("models") is None:
                    raise Unproved("It was saved without its two models.")
                evidence = _read_pair(self._data["witness"], self._question)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ParseError("the proof of the saved linear answer is malformed") from None
        finding = verdict_from_evidence(self._question, evidence)
        if finding.status != status:
            raise ProofError(finding.reason or "no divisor of the query is always 0")
        self._outcome = LinearOutcome.of(finding)

    def _check_field(self, key: str, written: Any, own: dict[str, Any]) -> None:
        """Check a `written` field against `own`, the fields written afresh from the evidence."""
        assert self._outcome is not None
        if key == "remedies":
            own[key] = json.loads(json.dumps(find_remedies(self._outcome).to_data()))
        if key not in own:
            raise Unproved("No such field is saved with this verdict, so nothing vouches for it.")
        if key == "derivation" and isinstance(written, str):
            self._check_derivation(written, own["proof"])
        elif _comparison_key(written) != _comparison_key(own[key]):
            raise ProofError(f"the proof gives {json.dumps(own[key]):.300}")

    def _check_derivation(self, text: str, proof: Any) -> None:
        """Check that a derivation has this question, the certificate `proof`, and its lines."""
        assert self._outcome is not None
        (keyed, body), question = _split_derivation(text), self._question
        graph = read_text(keyed["graph"])
        same = graph == question.model_graph and f"model: {keyed['model']}" == MODEL_LINE
        if not same or parse_expression(keyed["query"], graph) is not question.query:
            raise ProofError("it is about another question")
        if _decoded(keyed["certificate"]) != proof:
            raise ProofError("it has another certificate")
        for written, own in zip([*body, ""], [*_body(self._outcome), ""], strict=False):
            if _comparison_key(written.split()) != _comparison_key(own.split()):
                raise ProofError(
                    f'it has "{written:.200}" where the proof gives "{own.strip():.200}"'
                )


def _comparison_key(field: Any) -> str:
    """Return a field as JSON text in which PCov and PVar are spelled Cov and Var.

    A linear answer has no conditional covariance, so both spellings mean the partial one.
    """
    return json.dumps(field, sort_keys=True).replace("PCov", "Cov").replace("PVar", "Var")
