"""The question again, in a graph whose baseline covariates may be related in any way.

People draw such covariates with no edges among them, and do not mean them independent. A formula
from partial tables that holds in the wider graph holds in theirs too, and is safer on real data.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.kernel.replay import Theorem, replay
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import terms_in
from causalsym.language.premises import Question
from causalsym.rewriting.naming import Naming

MAX_COVARIATES = 8
"""With more, the search in the wider graph would be slow, and is not made."""


def with_related_covariates(question: Question, theorem: Theorem) -> Question | None:
    """Return `question` with `<->` edges among the covariates of a formula that have no parents.

    Return None if `theorem`, the formula's proof, holds in that graph already.
    """
    graph, query = question.graph, expand(question.query, question.graph)
    named = {
        v.name for side in (query, theorem.proof.end) for t in terms_in(side) for v in t.variables
    }
    named -= {*Naming(graph, query).treatments, *question.markers}
    roots = [
        v for v in graph.ordered(named - graph.hidden) if graph.children[v] and not graph.parents[v]
    ]
    if not 2 <= len(roots) <= MAX_COVARIATES:
        return None
    edges = [*graph.bidirected, *combinations(roots, 2)]
    wider = Diagram(graph.nodes, graph.directed, edges, graph.roles)
    with suppress(ProofError, LimitError, QueryError):
        replay(theorem.proof, replace(theorem.premises, graph=wider))
        return None
    return replace(question, graph=wider)
