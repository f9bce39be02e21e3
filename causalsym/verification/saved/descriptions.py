"""Checking the descriptive fields of a saved answer, once its proof has been checked.

These are the fields that a reader sees, such as "latex", "assumptions" and "derivation". A check
raises `ProofError` if its field is false, and `Unproved` if it cannot tell. Formulas are compared
by algebra, and sentences whatever their spacing and order. Case counts only where it tells two
names apart.
"""

import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from causalsym.errors import CausalsymError, ProofError
from causalsym.explanation import sentences
from causalsym.explanation.hints import Hints
from causalsym.explanation.pearl_conditions import natural_effect_conditions
from causalsym.explanation.remedies.finding import find_remedies
from causalsym.explanation.remedies.remedy import Remedy
from causalsym.formats.reading import read_text
from causalsym.identification.engine import obstacle_to
from causalsym.identification.obstacles import Obstacle
from causalsym.identification.outcome import Outcome
from causalsym.kernel.algebra import rearranges
from causalsym.kernel.docalculus import as_sets
from causalsym.kernel.shapes import sort_settings
from causalsym.language import types
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr
from causalsym.linear.kernel.queries import LinearQuestion
from causalsym.models.premises import implies
from causalsym.render.latex import LatexStyle, to_latex
from causalsym.render.proof_lines import Line, lines_of, rule_names
from causalsym.render.proofs import reason_text
from causalsym.syntax.derivations import Claim, read_derivation
from causalsym.syntax.parser import parse_distribution, parse_stored
from causalsym.verification.chains import judge_chain
from causalsym.verification.saved.saving import derivation_text

_PREMISES = ("graph", "variables", "assume", "available", "levels", "monotone", "missing")
_QUESTION = ("format", "version", "status", "query", *_PREMISES)
_WITNESS = ("kind", "variables", "paths", "explanation", "experiments_help", "identified_if_binary")
_NAME = r'(?:"[^"]*"|[^\s,"]*[^\s,.:"])'
_ITEM = rf"{_NAME}(?: (?:<->|->|>|!=) {_NAME})*"
_LIST = re.compile(rf"(?<!\S){_ITEM}(?:, {_ITEM})* and {_ITEM}")
"""Names, edges or side conditions that a sentence lists, in an order that means nothing."""

_CUT_SHORT = re.compile(r"A limit cut short the search for [\w ]+: a (smaller )?set may exist\.")
_TABLE = re.compile(r"identified with [a-z' ]*(P\(.*\))[a-z ]*\.")
MAX_ORDERS = 30
"""How many orders of the graph are tried, to find the obstacle that a file names."""


class Unproved(CausalsymError):
    """A claim that could be neither confirmed nor shown to be false."""


def _unquoted(text: str) -> str:
    """The text without quotes on levels such as the A of `T="A"`, as version 1 wrote it."""
    return re.sub(r'="([A-Z]\w*)"', r"=\1", text)


def _reason_parts(reason: str) -> set[str]:
    """Return the set of rules and cited statements in a step's reason."""
    rules, _, licences = _unquoted(reason).removeprefix("by ").partition(": ")
    return {*rules.split(", "), *licences.split("; ")}


def _require_list(value: Any) -> list[Any]:
    """Return `value`, or raise a `ProofError` if it is not a list."""
    if not isinstance(value, list):
        raise ProofError(f"{value!r:.60} is not a list")
    return value


def _as_json(value: Any) -> Any:
    """Return `value` as it would be read back from JSON, with lists for tuples."""
    return json.loads(json.dumps(value))


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ProofError(fault)


class Descriptions:
    """The checks of a saved answer's descriptive fields, against its verified `outcome`."""

    def __init__(self, data: dict[str, Any], outcome: Outcome) -> None:
        self._data, self._outcome = data, outcome
        self._question, self._graph = outcome.question, outcome.question.graph
        levels = [level for own in self._question.levels.values() for level in own]
        levels += [level for _, level in types.named_levels(self._question.query)]
        self._has_twins = any(
            len({name.casefold() for name in names}) < len(names)
            for names in (set(self._graph.nodes), set(map(str, levels)))
        )
        """Whether two variables, or two levels, differ in case alone."""

    def _normalised(self, sentence: Any) -> str:
        """Return a sentence with its spacing, case and lists of names made standard."""
        if not isinstance(sentence, str):
            raise ProofError(f"{sentence!r:.60} is not a sentence")
        words = " ".join(_unquoted(sentence).split()).removesuffix(".")
        words = words if self._has_twins else words.casefold()
        return _LIST.sub(lambda names: " and ".join(sorted(re.split(", | and ", names[0]))), words)

    def checks(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yield what each field claims, in words, with a function that raises unless it is true."""
        outcome = self._outcome
        fields: dict[str, tuple[str, Callable[[Any], object]]] = {
            "definition": ("spells out the query", self._check_definition),
            "assumptions": ("lists what the answer rests on", self._check_assumptions),
            "pearl_conditions": ("are as the graph gives them", self._check_pearl_conditions),
            "remedies": ("are as the engine finds them", self._check_remedies),
        }
        proved = [*_QUESTION, "conditions", "witness" if outcome.found_pair else "proof"]
        if outcome.theorem:
            proved.append("estimand")
            fields["latex"] = "is the estimand", self._check_latex
            fields["arbitrary"] = "lists the symbols that the query lacks", self._check_arbitrary
            fields["derivation"] = "leads from the query to the estimand", self._check_derivation
        elif outcome.zero:
            fields["reason"] = "names what is 0", self._check_reason
        else:
            fields["witness"] = "names the obstacle and what would help", self._check_witness
        for key, value in self._data.items():
            if key == "assumptions" and value is None:
                value = []  # A reader takes it to say that there are none.
            if key in fields and value is not None:
                claim, check = fields[key]
                yield f'"{key}" {claim}', lambda check=check, value=value: check(value)  # type: ignore[misc]
            elif key not in proved and value not in (None, []):
                yield (
                    f'"{key:.60}" belongs to an answer that is {outcome.status}',
                    self._reject_stray_field,
                )

    def _reject_stray_field(self) -> None:
        """Raise for a field that an answer with this status never has."""
        raise Unproved("No such field is saved with this verdict, so nothing vouches for it.")

    def _equal_by_algebra(self, one: Expr, other: Expr) -> bool:
        """Whether two expressions are equal by algebra, once named effects are spelled out."""
        one, other = (sort_settings(expand(side, self._graph)) for side in (one, other))
        types.check(self._outcome.premises, one, other)
        return one is other or rearranges(one, other)

    def _check_definition(self, text: Any) -> None:
        written = parse_stored(text, self._graph)
        _require(self._equal_by_algebra(written, self._question.query), "it is another expression")

    def _check_latex(self, text: Any) -> None:
        estimand = self._outcome.estimand
        assert estimand is not None
        if text != to_latex(estimand, LatexStyle(), self._graph):
            _require(
                self._equal_by_algebra(parse_stored(text, self._graph), estimand),
                "it is another formula",
            )

    def _check_arbitrary(self, names: Any) -> None:
        own = [symbol.name for symbol in self._outcome.arbitrary]
        _require(sorted(map(str, _require_list(names))) == sorted(own), f"they are {own}")

    def _check_assumptions(self, written: Any) -> None:
        stated = [self._normalised(sentence) for sentence in _require_list(written)]
        needed = sentences.assumptions(self._outcome)
        for sentence in needed:
            _require(self._normalised(sentence) in stated, f"it leaves out: {sentence}")
        known = {self._normalised(sentence) for sentence in (*needed, sentences.ACROSS_WORLDS)}
        for sentence, words in zip(written, stated, strict=True):
            if words not in known:
                raise Unproved(f"The answer does not rest on: {sentence}")

    def _check_reason(self, text: Any) -> None:
        """Check that an undefined answer's "reason" names the divisor that was proved 0."""
        assert self._outcome.zero is not None
        named, _, rest = str(text).rpartition(" is 0 in every model")
        divisor = self._outcome.zero.proof.start
        _require(
            self._normalised(rest) == ", and the query divides by it", "it says something else"
        )
        _require(
            self._equal_by_algebra(parse_stored(named, self._graph), divisor),
            "the proof is of another",
        )

    def _check_derivation(self, text: Any) -> None:
        """Check that the saved text is a valid derivation from the query to the estimand."""
        theorem = self._outcome.theorem
        assert theorem is not None
        _require(isinstance(text, str), "it is not text")
        if text == derivation_text(theorem):
            return
        written = read_derivation(text, read_text, _check_types)
        _require(
            _premises_key(written.premises) == _premises_key(theorem.premises),
            "it has other premises",
        )
        _require(len(written.chains) == 1, "it is not one chain of equations")
        [claims], proof = written.chains, theorem.proof
        _require(all(claim.sign == "=" for claim in claims), "a step of it is not an equation")
        for line, piece in written.unchecked:
            raise Unproved(f"Nothing vouches for the {piece:.60} on its line {line}.")
        for label in written.labels:
            [step] = judge_chain([label], written.premises)
            is_false = step.status == "refuted" and not label.may_be_local
            _require(not is_false, f"the label on its line {step.line} is false")
            if step.status != "proved" or (step.reason and not step.reason_holds):
                raise Unproved(f"The label on its line {step.line} is unproved.")
        _require(
            self._equal_by_algebra(claims[0].left, proof.start), "it does not start from the query"
        )
        _require(
            self._equal_by_algebra(claims[-1].right, proof.end), "it does not end in the estimand"
        )
        if self._follows_proof(claims):
            return
        for step in judge_chain(claims, written.premises):
            _require(step.status != "refuted", f"the step on its line {step.line} is false")
            _require(step.reason_holds is not False, f"the reason on its line {step.line} is wrong")
            if step.status != "proved" or (step.reason and step.reason_holds is None):
                raise Unproved(
                    f"The step on its line {step.line} is not the proof's, and is unproved."
                )
        for claim in claims:
            if not all(_is_granted(cited, written.premises) for cited in claim.licences):
                raise Unproved(f"Nothing vouches for what its line {claim.line} cites.")

    def _follows_proof(self, claims: list[Claim]) -> bool:
        """Whether each step ends in a line of the saved proof, and gives the kernel's reason."""
        theorem = self._outcome.theorem
        assert theorem is not None
        printed = lines_of(theorem.proof, theorem.licence)
        same = [line.tree for line in printed] == [claim.right for claim in claims]
        fine = iter(printed if same else lines_of(theorem.proof, theorem.licence, fine=True))
        for claim in claims:
            passed: list[Line] = []
            for line in fine:
                passed.append(line)
                if line.tree is claim.right:
                    break
            else:
                return False
            rules = rule_names(rule for line in passed for rule in line.rules)
            grounds = tuple(dict.fromkeys(node for line in passed for node in line.licences))
            cited = {as_sets(statement): statement for statement in claim.licences}
            grounds = tuple(
                [cited.get(as_sets(n), n) if isinstance(n, Independence) else n for n in grounds]
            )
            reason = reason_text(Line(claim.right, rules, grounds), self._graph)
            if _reason_parts(claim.reason) != _reason_parts(reason):
                return False
        return claims[0].left is theorem.proof.start

    def _find_obstacle(self, written: dict[str, Any]) -> Obstacle:
        """Return the obstacle to identification that the saved "witness" describes.

        Which obstacle the engine meets depends on the order of the graph, which the file does not
        keep, so several orders are tried.
        """
        graph, rng, kinds = self._graph, random.Random(0), set()
        pair = self._outcome.found_pair
        for _ in range(MAX_ORDERS):
            if obstacle := obstacle_to(replace(self._question, graph=graph), pair):
                kinds.add(obstacle.kind)
                if self._describes(written, obstacle):
                    return obstacle
            nodes, arrows, arcs = (rng.sample(part, len(part)) for part in graph.parts[:3])
            graph = Diagram(nodes, arrows, arcs, graph.roles)
        raise Unproved(f"The engine finds no such obstacle; it finds: {', '.join(sorted(kinds))}.")

    def _describes(self, written: dict[str, Any], obstacle: Obstacle) -> bool:
        """Whether the saved "witness" has the kind, variables, paths and words of `obstacle`."""
        for key in ("variables", "paths"):
            if written.get(key) is not None:
                own = _as_json(getattr(obstacle, key))
                if sorted(map(str, _require_list(written[key]))) != sorted(map(str, own)):
                    return False
        text = written.get("explanation")
        described = text is None or all(
            self._normalised(s) in self._normalised(text) for s in sentences.describe(obstacle)
        )
        return described and written.get("kind") in (None, obstacle.kind)

    def _check_witness(self, written: dict[str, Any]) -> None:
        """Check the obstacle, the hints and the explanation in the saved "witness"."""
        obstacle = self._find_obstacle(written)
        hints = Hints(replace(self._outcome, stopped_at=obstacle))
        if stray := [
            key for key in written if key not in (*_WITNESS, "models", "values", "results")
        ]:
            raise Unproved(f'Nothing vouches for its "{stray[0]:.60}".')
        if (helps := written.get("experiments_help")) is not None:
            if hints.experiments_help is None:
                raise Unproved(sentences.NOT_KNOWN)
            _require(helps is hints.experiments_help, f'"experiments_help" is {not helps}')
        binary = _require_list(written.get("identified_if_binary") or [])
        self._graph.require(map(str, binary))
        _require(not binary or hints.answer_if_binary(binary), "two levels are not enough")
        if written.get("explanation") is None:
            return
        rest = f"{self._normalised(written['explanation'])}."
        on_table: list[list[str]] = []
        if named := _TABLE.search(written["explanation"]):
            table = parse_distribution(named[1], self._graph)
            _require(hints.answer_with(table), f"{named[1]} is not enough")
            on_table.append(sentences.table_sentences(hints, table))
        for passage in chain(on_table, _true_passages(hints, obstacle, binary)):
            # A hint counts only with its side conditions, which version 1 did not state.
            own = passage[:1] if self._data["version"] == 1 else passage
            rest = rest.replace(
                " ".join(f"{self._normalised(sentence)}." for sentence in own), "", 1
            )
            if not rest.strip():
                return
        raise Unproved(f"The engine does not confirm: {rest.strip()}")

    def _check_pearl_conditions(self, written: Any) -> None:
        found = natural_effect_conditions(replace(self._question, comparisons=()))
        _require(found is not None and _as_json(found.to_data()) == written, "they differ")

    def _check_remedies(self, written: Any) -> None:
        """Check that the engine finds each saved remedy and note."""
        obstacle = obstacle_to(self._question, self._outcome.found_pair)
        found = find_remedies(replace(self._outcome, stopped_at=obstacle))
        _require(
            isinstance(written, dict) and written.keys() <= found.to_data().keys(),
            "it is malformed",
        )
        listed = []
        for entry in _require_list(written.get("found", [])):
            _require(isinstance(entry, dict), "a remedy is malformed")
            if not (same := [remedy for remedy in found if self._is_remedy(entry, remedy)]):
                raise Unproved(
                    f"The engine does not find this remedy as stated: {entry.get('text')}"
                )
            listed += same
        for note in _require_list(written.get("notes", [])):
            if self._normalised(note) not in map(
                self._normalised, found.notes
            ) and not _CUT_SHORT.fullmatch(note):
                raise Unproved(f"The engine does not confirm: {note}")
        # "complete" is about the searches for smallest sets, of which an instrument is no part.
        has_all = all(remedy.kind == "instrument" or remedy in listed for remedy in found)
        if written.get("complete") and not (found.complete and has_all):
            raise Unproved("The engine does not confirm that the list is complete.")

    def _is_remedy(self, entry: dict[str, Any], remedy: Remedy) -> bool:
        """Whether a saved `entry` states `remedy`, up to the order of lists and algebra."""
        entry, own = {"conditions": [], **entry}, _as_json(remedy.to_data())
        if entry.keys() != own.keys() or self._normalised(entry["text"]) != self._normalised(
            own["text"]
        ):
            return False
        if (
            remedy.kind == "instrument"
            and _require_list(entry["variables"])[:1] != own["variables"][:1]
        ):
            return False
        for key in own.keys() - {"text", "estimand"}:
            if isinstance(own[key], list):
                if sorted(map(_unordered, _require_list(entry[key]))) != sorted(
                    map(_unordered, own[key])
                ):
                    return False
            elif entry[key] != own[key]:
                return False
        if isinstance(remedy.problem, LinearQuestion):
            return bool(entry["estimand"] == own["estimand"])
        formula = parse_stored(entry["estimand"], remedy.problem.graph)
        return formula is remedy.estimand or rearranges(formula, remedy.estimand)


def _is_granted(cited: Independence, premises: Premises) -> bool:
    """Whether the independence is assumed, or follows from the graph."""
    stated = [s for s in premises.assumptions if isinstance(s, Independence)]
    return as_sets(cited) in map(as_sets, stated) or bool(
        premises.graph and implies(premises.graph, cited)
    )


def _unordered(item: Any) -> str:
    """A key for an edge, a table or a condition that ignores the order within a list of names."""
    sides = re.split(r"[|>()]", str(item))
    return str([sorted(re.findall(r"[^\s,()\[\]]+", side)) for side in sides])


def _check_types(node: Node, premises: Premises) -> None:
    types.check(premises, node)


def _premises_key(premises: Premises) -> tuple[object, ...]:
    """Return a key for comparing premises that ignores the order of their statements."""
    unordered: list[tuple[Node | tuple[str, str], ...]]
    unordered = [premises.monotone, premises.assumptions, premises.comparisons]
    return premises.graph, dict(premises.levels), list(map(set, unordered))


def _true_passages(hints: Hints, obstacle: Obstacle, binary: list[str]) -> Iterator[list[str]]:
    """Yield the runs of sentences that are true of this answer, cheapest to confirm first."""
    yield from ([sentence] for sentence in (*sentences.describe(obstacle), sentences.NOT_KNOWN))
    yield sentences.if_binary_sentences(hints, binary)
    if hints.experiments_help:
        yield sentences.experiment_sentences(hints, None)
        if hints.experiment is not None:
            yield (passage := sentences.experiment_sentences(hints, hints.experiment))
            yield ["An experiment could help.", *passage[1:]]
    elif hints.experiments_help is False:
        yield [sentences.NO_EXPERIMENT]
        if obstacle.kind in ("latent variable", "hidden mediator"):
            yield [sentences.unmeasured_sentence(obstacle)]
        if names := Hints.of(hints.with_experiments).if_binary:
            yield [sentences.unless_binary_sentence(names)]
