"""The kernel's check of the three rules of do-calculus, with its own test of m-separation."""

from collections.abc import Iterator

from causalsym.errors import ProofError
from causalsym.kernel.shapes import Mismatch, Use, head
from causalsym.language.diagram import Diagram, walk
from causalsym.language.expressions import Term
from causalsym.language.premises import Premises
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr, Variable, values_of


def _split_do_term(side: Expr) -> tuple[dict[str, object], ...]:
    """Split P(y | do(x), w) into outcomes, actions and observations, each a map to values."""
    if not isinstance(side, Term) or side.world is None:
        raise Mismatch("the do-calculus rewrites one term of a single world")
    parts = values_of(head(side)), side.world.values, values_of(side.given)
    if len(set().union(*parts)) != len(side.variables) + len(side.world.values):
        raise Mismatch("a variable appears twice in one term")
    return tuple(dict(part) for part in parts)


def condition(rule: int, left: Expr, right: Expr, graph: Diagram | None) -> Independence:
    """Return the separation that a rule of do-calculus needs to take `left` to `right`.

    Rule 1 drops observations, rule 2 exchanges actions for them, and rule 3 drops actions. Raise
    `Mismatch` if the step is not of that form.
    """
    (outcomes, did, saw), (same, do, see) = _split_do_term(left), _split_do_term(right)
    source, rest = (saw, see) if rule == 1 else (did, do)
    moved = {name: value for name, value in source.items() if name not in rest}
    if rule == 1:
        fits = did == do and saw == see | moved
    elif rule == 2:
        fits = did == do | moved and see == saw | moved
    else:
        fits = did == do | moved and saw == see
    if not (moved and fits and outcomes == same):
        what = "drop observations", "exchange actions for observations", "drop actions"
        raise Mismatch(f"it does more than {what[rule - 1]}")
    kept = [name for name in saw if name not in moved]
    cut_in = list(do)
    if rule == 3:
        if graph is None and kept:
            raise ProofError("rule 3 beside an observation needs a graph")
        causes = walk(kept, graph.parents, stop_at=do) if graph else {}
        cut_in += [name for name in moved if name not in causes]
    y, z, w = (tuple(map(Variable, names)) for names in (outcomes, moved, [*do, *kept]))
    return Independence(y, z, w, tuple(cut_in), tuple(moved) if rule == 2 else ())


def apply(rule: int, left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step by rule 1, 2 or 3: its separation must hold in the graph, or be assumed."""
    needed = condition(rule, left, right, premises.graph)
    # With no arrow cut, an assumption is about probabilities alone, and says nothing of actions.
    assumed = (rule == 1 or needed.cut_in or needed.cut_out) and any(
        isinstance(stated, Independence) and as_sets(stated) == as_sets(needed)
        for stated in premises.assumptions
    )
    if not assumed and not (premises.graph and separated(premises.graph, needed)):
        raise ProofError(f"the separation that rule {rule} needs does not hold")
    return Use(needed)


def as_sets(statement: Independence) -> tuple[object, ...]:
    """Return a key for comparing independences that ignores the order of sides and of names."""
    left, right, *rest = map(frozenset, statement.fields)
    return frozenset([left, right]), *rest


def separated(graph: Diagram, statement: Independence) -> bool:
    """Whether the statement holds by m-separation in the graph, mutilated as the statement says.

    Searches from both sides take turns, so that the shorter one decides.
    """
    left, right, given = ({v.name for v in group} for group in statement.fields[:3])
    cuts = set(statement.cut_in), set(statement.cut_out)
    last = max(map(graph.rank.__getitem__, left | right | given))
    searches = (_reached_by_open_walks(graph, side, given, *cuts, last) for side in (left, right))
    return not any(a in right or b in left for a, b in zip(*searches, strict=False))


def _reached_by_open_walks(
    graph: Diagram, start: set[str], given: set[str], cut_in: set[str], cut_out: set[str], last: int
) -> Iterator[str]:
    """Yield each node that an open walk from `start` reaches, passing a collider only if given.

    A walk that descends past position `last` of the topological order cannot return, so it is cut.
    """
    queue = [(name, False) for name in start]
    seen = set(queue)
    for name, by_arrowhead in queue:
        yield name
        onward = []
        if name not in given and name not in cut_out:
            onward += [(child, True) for child in graph.children[name]]
        if by_arrowhead == (name in given) and name not in cut_in:
            onward += [(spouse, True) for spouse in graph.spouses[name]]
            onward += [(parent, False) for parent in graph.parents[name] if parent not in cut_out]
        for state in onward:
            if state not in seen:
                seen.add(state)
                if not state[1] or (state[0] not in cut_in and graph.rank[state[0]] <= last):
                    queue.append(state)
