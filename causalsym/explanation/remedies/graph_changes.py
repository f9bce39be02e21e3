"""Remedies that change the graph: measuring latents, and ruling out `<->` edges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from causalsym.explanation.remedies.remedy import Remedies, Remedy
from causalsym.explanation.remedies.screening import Change
from causalsym.explanation.remedies.smallest import add_smallest_remedies
from causalsym.explanation.trials import Trials
from causalsym.identification.outcome import (
    IDENTIFIED,
    Outcome,
)
from causalsym.language.diagram import Diagram
from causalsym.language.premises import Distribution, Question
from causalsym.render.prose import listed
from causalsym.render.text import name_text


def add_graph_remedies(
    outcome: Outcome, near: Mapping[str, int], remedies: Remedies, budget: int
) -> None:
    """Add the remedies that measure latents, rule out `<->` edges, or do both."""
    problem, graph = outcome.question, outcome.question.graph
    latents = [name for name in near if name in graph.hidden]
    arcs = [(a, b) for a, b in graph.bidirected if a in near and b in near]
    arcs.sort(key=lambda edge: max(near[name] for name in edge))

    def search(candidates: Sequence[Change], what: str, hopeless: str) -> None:
        start = partial(_GraphChanges, problem)
        add_smallest_remedies(outcome, start, candidates, remedies, budget, what, hopeless)

    if latents:
        search(latents, "latents to measure", "Measuring every latent variable is not enough.")
    if arcs:
        search(arcs, "confounding to rule out", "Ruling out every <-> edge is not enough.")
    if latents and arcs and not remedies:
        search([*latents, *arcs], "both together", "Doing both is not enough.")


@dataclass
class _GraphChanges:
    """The search over changes to the graph: measuring a latent, or ruling out a `<->` edge."""

    problem: Question
    trials: Trials

    def suffice(self, changes: Sequence[Change]) -> bool:
        """Whether the `changes` (latents to measure, edges to remove) identify the query."""
        gone = frozenset(changes)
        if (known := self.trials.implied(gone)) is not None:
            return known
        self.trials.try_earlier_models(gone, partial(self._changed_problem, gone))
        is_solved = self.trials.seems_identified(gone, partial(self._changed_problem, gone))
        if is_solved or (outcome := self._solve_after(gone)).status == IDENTIFIED:
            self.trials.successes.append(gone)
            return True
        self.trials.failures[gone] = outcome
        return False

    def remedy(self, changes: Sequence[Change]) -> Remedy | None:
        """Return the remedy that makes `changes`; None unless the kernel accepts its formula."""
        graph, gone = self.problem.graph, frozenset(changes)
        measured = tuple([name for name in graph.latent if name in gone])
        edges = tuple([edge for edge in graph.bidirected if edge in gone])
        arcs = " and ".join(f"{name_text(a)} <-> {name_text(b)}" for a, b in edges)
        steps = {"measure": listed(measured), "rule out": arcs and f"the confounding {arcs}"}
        steps = {verb: what for verb, what in steps.items() if what}
        sentence = ", and ".join(map(" ".join, steps.items()))
        if (outcome := self._solve_after(gone)).status != IDENTIFIED:
            return None
        return Remedy.of(
            " and ".join(steps),
            f"{sentence[:1].upper()}{sentence[1:]}.",
            outcome,
            measured,
            edges,
        )

    def _solve_after(self, gone: frozenset[Change]) -> Outcome:
        """Return the verdict after the changes in `gone`, with no search for two models."""
        return self.trials.run(gone, partial(self._changed_problem, gone))

    def _changed_problem(self, gone: frozenset[Change]) -> Question:
        """Return the problem with the latents in `gone` measured, and the edges in it removed."""
        graph = self.problem.graph
        measured = tuple([name for name in graph.latent if name in gone])
        roles = {**graph.roles, "latent": [name for name in graph.latent if name not in gone]}
        arcs = [edge for edge in graph.bidirected if edge not in gone]
        tables = self.problem.available and tuple(
            Distribution(table.variables + measured, *table.fields[1:])
            for table in self.problem.available
        )
        changed = Diagram(graph.nodes, graph.directed, arcs, roles, graph.positions)
        return replace(self.problem, graph=changed, available=tables)
