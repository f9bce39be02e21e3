"""Writing an answer and its proof as JSON, and reading the proof of any format version."""

import json
from itertools import pairwise
from typing import Any

from causalsym.errors import ParseError
from causalsym.explanation import sentences
from causalsym.explanation.hints import Hints
from causalsym.formats.writing import to_inline
from causalsym.identification.outcome import Outcome
from causalsym.kernel.replay import Theorem
from causalsym.language.effects import expand
from causalsym.language.expressions import Add, parts_of
from causalsym.language.node import Recursion, run
from causalsym.language.proofs import Grain, Inside, Proof, Step, from_entries, steps_in, to_entries
from causalsym.language.terms import Expr
from causalsym.render.json_tree import from_tree, to_tree
from causalsym.render.latex import LatexStyle, to_latex
from causalsym.render.proof_lines import lines_of
from causalsym.render.proofs import proof_text
from causalsym.render.text import to_text
from causalsym.rewriting.builder import Rewrite, inside, start

FORMAT = "causalsym answer"
VERSION = 2

MAX_WRITTEN_OUT = 200_000
"""The largest derivation, in steps times parts of the formula, that is also saved as text."""


def save(outcome: Outcome, proof: bool) -> str:
    """Return the answer as JSON text. With `proof`, include its proof or its two models."""
    data = description(outcome) | {"witness": outcome.obstacle and _witness_data(outcome, proof)}
    if proof and (theorem := outcome.theorem or outcome.zero):
        data["derivation"] = derivation_text(theorem) if outcome.theorem else None
        data["proof"] = _proof_data(theorem.proof)
    return as_json(data)


def description(outcome: Outcome) -> dict[str, Any]:
    """Return the JSON fields for the question and the verdict, without proof or models."""
    question, estimand = outcome.question, outcome.estimand
    graph, available = question.graph, question.available
    stated = (*question.assumptions, *question.comparisons)
    return {
        "format": FORMAT,
        "version": VERSION,
        "status": outcome.status,
        "graph": to_inline(graph) if question.has_graph else None,
        **({} if question.has_graph else {"variables": graph.nodes}),
        "query": to_text(question.query, graph=graph),
        "definition": to_text(expand(question.query, graph), graph=graph),
        "available": "experiments" if available is None else [to_text(t) for t in available],
        "levels": dict(question.levels),
        "monotone": question.monotone,
        **({"missing": question.missing} if question.missing else {}),
        **({"assume": [to_text(node, graph=graph) for node in stated]} if stated else {}),
        "assumptions": sentences.assumptions(outcome),
        "reason": outcome.reason or None,
        "estimand": estimand and to_text(estimand, graph=graph),
        "latex": estimand and to_latex(estimand, LatexStyle(), graph),
        "arbitrary": [symbol.name for symbol in outcome.arbitrary],
        "conditions": list(map(to_text, outcome.premises.comparisons)),
        "witness": None,
    }


def as_json(data: dict[str, Any]) -> str:
    """The data as JSON, with one line for each field."""
    entries = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in data.items()]
    return "{\n" + ",\n".join(entries) + "\n}"


def derivation_text(theorem: Theorem) -> str | None:
    """The printed derivation, or None if it is too long to save."""
    proof, premises = theorem.proof, theorem.premises
    if sum(1 for _ in steps_in(proof)) * sum(1 for _ in parts_of(proof.end)) > MAX_WRITTEN_OUT:
        return None
    lines = lines_of(proof, theorem.licence)
    return proof_text(sentences.header_of(premises), proof.start, lines, premises.graph)


def _witness_data(outcome: Outcome, proof: bool) -> dict[str, Any]:
    """Return the "witness" field: the obstacle, the hints and, with `proof`, the two models."""
    obstacle, hints = outcome.obstacle, Hints.of(outcome)
    assert obstacle is not None
    data: dict[str, Any] = {
        "kind": obstacle.kind,
        "variables": obstacle.variables,
        "paths": obstacle.paths,
        "explanation": " ".join(sentences.explanation(outcome)),
        "experiments_help": hints.experiments_help,
        "identified_if_binary": hints.if_binary,
    }
    if proof and (pair := outcome.pair):
        data["models"] = [pair.first.to_data(), pair.second.to_data()]
        data["values"] = {symbol.name: level for symbol, level in pair.values.items()}
        data["results"] = [str(result) for result in pair.results]
    return data


def _proof_data(proof: Proof) -> dict[str, Any]:
    """Return the "proof" field.

    "nodes" stores the expressions, and its last entry lists every line of the proof. "chains"
    stores the steps, which refer to those lines by position.
    """
    places: dict[Expr, int] = {}

    def place(line: Expr) -> int:
        return places.setdefault(line, len(places))

    chains = [
        [
            place(first),
            *[
                [place(end), how, *[grain.name.lower() for grain in rest]]
                for end, how, *rest in steps
            ],
        ]
        for first, steps in to_entries(proof)
    ]
    return {"chains": chains, **to_tree(Add((*places, proof.end)))}


def read_proof(data: dict[str, Any], version: int) -> Proof:
    """Read the "proof" field of a saved answer, checking its shape but not its steps."""
    whole = from_tree(data)
    lines = whole.terms if isinstance(whole, Add) else ()
    try:
        if version == 1:
            return _read_version_1(data["rules"], lines)
        return from_entries(
            (_item_at(lines, first), [_read_step(lines, count, *step) for step in steps])
            for count, (first, *steps) in enumerate(data["chains"])
        )
    except (KeyError, IndexError, TypeError, ValueError):
        raise ParseError("the steps of the saved proof are malformed") from None


def _item_at(items: Any, place: object) -> Any:
    """Return `items[place]`, refusing a place that is negative or not an integer."""
    if type(place) is not int or place < 0:
        raise ValueError
    return items[place]


def _read_step(
    lines: tuple[Expr, ...], earlier: int, end: object, how: Any, grain: Any = "shown"
) -> tuple[Any, ...]:
    """Read one saved step in the form that `from_entries` takes.

    `how` is a rule's name, or (operand position, chain) pairs that refer to the `earlier` chains.
    """
    if isinstance(how, str):
        return _item_at(lines, end), how, Grain[str(grain).upper()]
    parts = [
        (_item_at(range(2**31), position), _item_at(range(earlier), chain))
        for position, chain in how
    ]
    return _item_at(lines, end), parts


def _read_version_1(rules: list[Any], lines: tuple[Expr, ...]) -> Proof:
    """Read a proof of format version 1.

    `lines` holds the proof's two ends, then each step's old part, new part and whole line.
    """
    if not isinstance(rules, list) or len(lines) != 2 + 3 * len(rules):
        raise ValueError
    steps: list[Step | Inside] = []
    changes = zip(rules, lines[2::3], lines[3::3], strict=True)
    for (rule, old, new), pair in zip(changes, pairwise([lines[0], *lines[4::3]]), strict=True):
        change = start(old).by(str(rule), new)
        steps += run(_locate_change(*pair, change, str(rule), {})).steps
    return Proof(lines[0], lines[1], tuple(steps))


def _locate_change(
    before: Expr, after: Expr, change: Rewrite, rule: str, done: dict[tuple[Expr, Expr], Rewrite]
) -> Recursion[Rewrite]:
    """Return a proof from `before` to `after` that applies `change` wherever they differ by it.

    Any other difference becomes a step by `rule`, for the kernel to judge. `done` is the memo.
    """
    if (before, after) == (change.start, change.end):
        return change
    if before is after or before.is_leaf or len(before.operands) != len(after.operands):
        return start(before).by(rule, after)
    if (before, after) not in done:
        parts = {}
        for position, pair in enumerate(zip(before.operands, after.operands, strict=True)):
            parts[position] = yield _locate_change(*pair, change, rule, done)
        done[before, after] = inside(before, parts).by(rule, after)
    return done[before, after]
