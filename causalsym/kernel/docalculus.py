"""The kernel's check of the three rules of do-calculus, with its own test of m-separation."""

from collections.abc import Iterator

from causalsym.errors import ProofError
from causalsym.kernel.shapes import Mismatch, Use, head, sort_settings
from causalsym.language.diagram import Diagram, walk
from causalsym.language.expressions import Term
from causalsym.language.one_world import DoTerm, only, without
from causalsym.language.premises import Premises
from causalsym.language.statements import Independence, Together
from causalsym.language.terms import Expr, Variable, values_of


def _split_do_term(side: Expr) -> DoTerm:
    """Split P(y | do(x), w) into outcomes, observations and actions, each a map to values."""
    if isinstance(side, Term) and side.world is None:
        side = sort_settings(side)  # One world may be written in two orders.
    if not isinstance(side, Term) or side.world is None:
        raise Mismatch("the do-calculus rewrites one term of a single world")
    term = DoTerm(values_of(head(side)), values_of(side.given), side.world.constants)
    if len({*term.head, *term.given, *term.do}) != len(side.variables) + len(term.do):
        raise Mismatch("a variable appears twice in one term")
    return term


def condition(rule: int, left: Expr, right: Expr, graph: Diagram | None) -> Independence:
    """Return the separation that a rule of do-calculus needs to take `left` to `right`.

    Rule 1 drops observations, rule 2 exchanges actions for them, and rule 3 drops actions. Raise
    `Mismatch` if the step is not of that form.
    """
    return _condition(rule, _split_do_term(left), _split_do_term(right), graph)


def _condition(rule: int, left: DoTerm, right: DoTerm, graph: Diagram | None) -> Independence:
    (outcomes, saw, did, _), (same, see, do, _) = left, right
    moved = without(saw, see) if rule == 1 else without(did, do)
    if rule == 1:
        fits = did == do and saw == {**see, **moved}
    elif rule == 2:
        fits = did == {**do, **moved} and see == {**saw, **moved}
    else:
        fits = did == {**do, **moved} and saw == see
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
    named = graph.factual.__getitem__ if graph else Variable
    y, z, w = (tuple(map(named, names)) for names in (outcomes, moved, [*do, *kept]))
    return Independence(y, z, w, tuple(cut_in), tuple(moved) if rule == 2 else ())


def apply(rule: int, left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step by rule 1, 2 or 3: its separation must hold in the graph, or be assumed."""
    return Use(_separation(rule, _split_do_term(left), _split_do_term(right), premises))


def drop_and_exchange(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check a step that drops some actions by rule 3, and then exchanges others by rule 2.

    The term between the two has a value wherever `right` has. It is never built, since it would
    repeat each observation in a world of its own.
    """
    first, last = _split_do_term(left), _split_do_term(right)
    middle = first._replace(do=only(first.do, {*last.do, *last.given}))
    needed = _separation(3, first, middle, premises), _separation(2, middle, last, premises)
    return Use(Together(needed))


def _separation(rule: int, left: DoTerm, right: DoTerm, premises: Premises) -> Independence:
    """Return the separation that a rule needs. Raise unless the premises give it."""
    needed = _condition(rule, left, right, premises.graph)
    # With no arrow cut, an assumption is about probabilities alone, and says nothing of actions.
    assumed = (rule == 1 or needed.cut_in or needed.cut_out) and any(
        isinstance(stated, Independence) and as_sets(stated) == as_sets(needed)
        for stated in premises.assumptions
    )
    if not assumed and not (premises.graph and separated(premises.graph, needed)):
        raise ProofError(f"the separation that rule {rule} needs does not hold")
    return needed


def as_sets(statement: Independence) -> tuple[object, ...]:
    """Return a key for an independence that ignores the order of sides, names and settings."""
    left, right, *rest = map(frozenset, sort_settings(statement).fields)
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
    parents, children, spouses, rank = graph.parents, graph.children, graph.spouses, graph.rank
    queue = [(name, False) for name in start]
    by_tails, by_arrowheads = start | cut_out, set(cut_in)
    for name, by_arrowhead in queue:
        yield name
        onward = () if name in given or name in cut_out else children[name]
        if by_arrowhead == (name in given) and name not in cut_in:
            onward += spouses[name]
            for parent in parents[name]:
                if parent not in by_tails:
                    by_tails.add(parent)
                    queue.append((parent, False))
        for other in onward:
            if other not in by_arrowheads and rank[other] <= last:
                by_arrowheads.add(other)
                queue.append((other, True))
