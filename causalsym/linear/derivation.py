"""Writes a checked linear formula as a derivation for readers: sentences, each with an equation."""

import re
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from causalsym.language.diagram import Diagram, reach
from causalsym.language.expressions import is_leaf
from causalsym.language.node import replace
from causalsym.language.statements import Equality
from causalsym.language.terms import Expr, Symbol
from causalsym.linear.kernel.formulas import Solution, Solver, Step
from causalsym.linear.kernel.treks import Coefficient, Source
from causalsym.render.prose import listed
from causalsym.render.text import name_text


class Passage(NamedTuple):
    """One step of a readable derivation: the rule's name, a sentence and an equation."""

    rule: str
    sentence: str
    """Why the equation holds."""
    equation: Equality


def passages(solution: Solution) -> list[Passage]:
    """Return the derivation: a passage for each coefficient (b1, b2, ...) and for the query."""
    question, steps = solution.question, solution.certificate.steps
    graph = question.model_graph
    taken = {re.sub(r"\d+$", "", name) for name in graph.by_lower_case if name[-1:].isdigit()}
    letter = next(c * n for n in count(1) for c in "bcdgh" if c * n not in taken)
    names = {
        step.coefficient: Symbol(f"{letter.upper()}{place}", f"{letter}{place}")
        for place, step in enumerate(steps, 1)
    }
    solver, found = Solver(names), []
    for step in steps:
        name = names[step.coefficient]
        rule, reason = _reason(step, names)
        sentence = f"Let {name.name} be {describe_coefficient(step.coefficient, graph)}. {reason}"
        found.append(Passage(rule, sentence, Equality(name, solver.solve(step))))
    last: Expr = replace(solution.in_coefficients, names, is_leaf)
    sentence = "In a linear model, effects multiply along a path and add up over paths."
    return [*found, Passage("linearity", sentence, Equality(question.query, last))]


def arrow(cause: str, outcome: str) -> str:
    """Return an edge as text, such as `X -> Y`."""
    return f"{name_text(cause)} -> {name_text(outcome)}"


def describe_coefficient(coefficient: Coefficient, graph: Diagram) -> str:
    """Return a phrase for a coefficient, such as "the total effect of X on Y"."""
    cause, outcome, edges = coefficient.fields
    if len(edges) == 1:
        return f"the coefficient of {arrow(cause, outcome)}"
    effect = f"effect of {name_text(cause)} on {name_text(outcome)}"
    between = reach(graph.children, [cause]) & reach(graph.parents, [outcome])
    if len(edges) == sum(map(between.issuperset, graph.directed)):
        return f"the total {effect}"
    ordered = sorted(edges, key=lambda edge: [graph.rank[name] for name in edge])
    return f"the {effect} along the edges {listed(arrow(*edge) for edge in ordered)}"


def _reason(step: Step, names: Mapping[Coefficient, Symbol]) -> tuple[str, str]:
    """Return the name of the rule that a step uses, and a sentence on why the rule applies."""

    def text(node: Source) -> str:
        if isinstance(node, str):
            return f"the error of {name_text(node)}"
        less = [f"{names[b].name} {name_text(cause)}" for cause, b in node.coefficients.items()]
        return " - ".join([name_text(node.variable), *less])

    rows, target = listed(map(text, step.instruments)), text(step.target)
    given = f", given {listed(map(name_text, step.given))}" if step.given else ""
    if len(step.instruments) == 1:
        role = "it is found by regression" if step.is_regression else f"{rows} is an instrument"
        sentence = f"The graph makes {rows} uncorrelated with {target}{given}, so {role}."
        return "regression" if step.is_regression else "an instrument", sentence
    columns = listed([*[name_text(v) for v in step.columns if v not in step.given], target])
    cut = listed(map(text, (*step.cut.up, *step.cut.down)))
    return "trek separation", (
        f"Every trek from {rows} to {columns} passes through {'one of ' * (step.cut.size > 1)}"
        f"{cut}. So the determinant of their covariances is 0{given}."
    )
