"""The premises that hold within one stratum of the baseline covariates.

They no longer name the covariates, so a search under them takes the same time however many there
are. Nothing here is trusted: the kernel replays the final proof under the question's own premises.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations

from causalsym.graphs.projection import project
from causalsym.graphs.walks import components
from causalsym.language import expressions as e
from causalsym.language import node
from causalsym.language.diagram import Diagram, reach
from causalsym.language.node import postorder
from causalsym.language.premises import Distribution, Question
from causalsym.language.statements import Assumption, Independence
from causalsym.language.terms import FACTUAL, Event, Expr, Setting, Symbol, Variable
from causalsym.rewriting.conditioning import with_conditions
from causalsym.rewriting.response_types import names_in


def baseline_covariates(question: Question, query: Expr) -> list[str]:
    """Return the observed variables by which to stratify `query`, whose effects are defined.

    With a graph they are the causes of its variables that nothing set can affect. If assumptions
    condition on some, they are those that all such assumptions allow.
    """
    graph, nodes = question.graph, list(postorder(query))
    if not graph.hidden.isdisjoint(x.name for x in nodes if isinstance(x, Variable)):
        return []
    stated = [x for root in question.assumptions for x in postorder(root)]
    moved = {x.variable for x in nodes if isinstance(x, Setting)}
    moved |= {x.name for x in nodes if isinstance(x, Variable) and x.world is not FACTUAL}
    moved |= {x.value.name for x in nodes if type(x) is Setting and type(x.value) is Variable}
    # A covariate must also stay if it lends its value to another variable, as in Y_<X=l>.
    lent = [(x.variable, x.value) for x in nodes if isinstance(x, Setting)]
    lent += [(x.variable.name, x.value) for x in nodes if isinstance(x, Event)]
    moved |= {x.variable for name, x in lent if isinstance(x, Symbol) and x.variable != name}
    free = graph.visible.difference(moved, question.exempt, question.markers)
    if question.available:
        free &= {name for table in question.available for name in table.variables}
    if question.has_graph:
        free -= reach(graph.children, moved)
    else:
        free -= {x.variable for x in stated if isinstance(x, Setting)}
        free -= {x.name for x in stated if isinstance(x, Variable) and x.world is not FACTUAL}
    conditions = {x.name for s in stated if isinstance(s, Independence) for x in s.given}
    conditions |= {x.variable.name for s in stated if isinstance(s, e.Term) for x in s.given}
    if assumed := free & conditions:
        named = map(_names_in, question.assumptions)
        return graph.ordered(assumed.intersection(*[own for own in named if own & assumed]))
    asked = [x.name for x in nodes if isinstance(x, Variable)]
    return graph.ordered(free & reach(graph.parents, asked)) if question.has_graph else []


def in_one_stratum(question: Question, covariates: Collection[str]) -> Question:
    """Return `question` with the premises that hold given `covariates`, and its query unchanged."""
    gone = frozenset(covariates)
    tables = question.available and tuple(_tables_given(question.available, gone))
    absent = gone | question.graph.hidden
    assumptions = [_assumption_given(stated, gone) for stated in question.assumptions]
    return replace(
        question,
        graph=_graph_given(question.graph, gone),
        levels={name: own for name, own in question.levels.items() if name not in absent},
        monotone=tuple(filter(absent.isdisjoint, question.monotone)),
        assumptions=tuple([s for s in assumptions if s and absent.isdisjoint(_names_in(s))]),
        available=tables,
    )


def _graph_given(graph: Diagram, gone: frozenset[str]) -> Diagram:
    """Return the graph without the nodes `gone`, and with the confounding that they open."""
    graph = project(graph, graph.observed)
    arcs = [pair for pair in graph.bidirected if gone.isdisjoint(pair)]
    for district in components(graph.ordered(gone), filter(gone.issuperset, graph.bidirected)):
        causes = {v for name in district for v in graph.spouses[name] + graph.parents[name]}
        arcs += combinations(graph.ordered(causes - gone), 2)
    kept = [name for name in graph.nodes if name not in gone]
    return Diagram(kept, filter(gone.isdisjoint, graph.directed), arcs)


def _tables_given(tables: tuple[Distribution, ...], gone: frozenset[str]) -> Iterator[Distribution]:
    """Yield each table that records all of `gone`, without them."""
    for table in tables:
        if gone < table.measured and not table.is_restricted:
            kept = tuple([name for name in table.variables if name not in gone])
            yield Distribution(kept, table.do, table.given)


def _assumption_given(stated: Assumption, gone: frozenset[str]) -> Assumption | None:
    """Return `stated` without its conditions on `gone`; None unless it holds given all of them."""
    if isinstance(stated, Independence):
        sides = stated.left, stated.right, stated.given
        left, right, given = (tuple([v for v in own if v.name not in gone]) for own in sides)
        if not (left and right and gone <= {v.name for own in sides for v in own}):
            return None
        stated = Independence(left, right, given, *stated.fields[3:])
    terms = [x for x in postorder(stated) if isinstance(x, e.Term)]
    for term in terms:
        if not gone <= {x.variable.name for x in term.given if isinstance(x.value, Symbol)}:
            return None
    return node.replace(stated, {term: without_covariates(term, gone) for term in terms})


def _names_in(stated: Assumption) -> set[str]:
    """Return the variables that `stated` names, sets or has a symbol for."""
    return names_in(stated) | {x.variable for x in postorder(stated) if isinstance(x, Symbol)}


def without_covariates(term: e.Term, covariates: Collection[str]) -> e.Term:
    """Return `term` without its conditions on `covariates`."""
    return with_conditions(
        term, tuple([x for x in term.given if x.variable.name not in covariates])
    )
