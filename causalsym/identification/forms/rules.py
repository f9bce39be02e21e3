"""Writing a treatment rule's effect as an outcome given covariates, times their distribution.

A treatment rule sets A from covariates V, whose distribution gives the *weights* of the sum over V.
Solved whole, `P(v, y | do(a))` may give V other weights for each value of A. The graph makes those
equal, but a sample does not, and the weights would then not add up to 1.
"""

from causalsym.identification.context import Context
from causalsym.identification.simplify.ratios import flat_factors
from causalsym.language import expressions as e
from causalsym.language.diagram import reach
from causalsym.language.node import postorder, replace
from causalsym.language.proofs import Grain
from causalsym.language.terms import FACTUAL, Event, Expr, Setting, Symbol, Variable
from causalsym.rewriting.builder import Rewrite, start


def separate_weights(context: Context, query: Expr, formula: Expr) -> Rewrite | None:
    """Rewrite `query` so that each variable that it sums over or copies has a factor of its own.

    Return None if no term needs that. `formula` is the estimand found without this step. A plain
    sum is left whole if the weights in `formula` do not depend on the treatment, as that is
    shorter.
    """
    if isinstance(query, e.Term) and query.world:
        return None
    parts = list(e.parts_of(query))
    summed = {symbol for part in parts if isinstance(part, e.Sum) for symbol in part.bound}
    # A term that is conditioned on summed variables may divide by the weights, which then cancel.
    strata = {x.value for term in e.terms_in(query) for x in term.given} & summed
    if not (
        any(isinstance(part, e.Ratio) for part in e.parts_of(formula if strata else query))
        or _weights_depend_on_treatment(context, formula, summed)
    ):
        summed = set()
    splits = {}
    for term in parts:
        if isinstance(term, e.Term):
            found = _condition_on_copied(context, term, ()) or _condition_on_summed(
                context, term, summed
            )
            splits.update({term: found} if found else {})
    products = [
        _flatten_product(start(part).within(*splits.values()))
        for part in parts
        if isinstance(part, e.Product) and not splits.keys().isdisjoint(part.factors)
    ]
    return start(query).within(*splits.values(), *products) if splits else None


def _weights_depend_on_treatment(context: Context, formula: Expr, summed: set[Symbol]) -> bool:
    """Whether `formula` conditions a summed variable on a treatment that cannot affect it."""
    names = {symbol.variable for symbol in summed}
    pairs = {
        (condition.variable.name, event.variable.name)
        for term in (e.terms_in(formula) if summed else ())
        for event in getattr(term, "events", ())
        if event.variable.name in names
        for condition in term.given
        if condition.variable.name in context.naming.treatments
    }
    later = {name: reach(context.graph.children, [name]) for name in {a for a, _ in pairs}}
    return any(name not in later[treatment] for treatment, name in pairs)


def _condition_on_summed(context: Context, term: e.Term, summed: set[Symbol]) -> Rewrite | None:
    """Rewrite `P(v, y | do(a))` as `P(y | do(a), v) P(v | do(a))`, for the v in `summed`.

    The causally last event stays the outcome y. Return None if there is no such v.
    """
    if not summed or not isinstance(term, e.Probability) or term.world is FACTUAL:
        return None
    treatments = [name for variable in term.variables for name in variable.world.values]
    later, rank = reach(context.graph.children, treatments), context.graph.rank
    events = sorted(term.events, key=lambda x: (x.variable.name in later, rank[x.variable.name]))
    early = [x for x in events if x.variable.name != events[-1].variable.name]
    if not (weighed := tuple([event for event in early if event.value in summed])):
        return None
    names = {event.variable.name for event in weighed}
    if all(names <= reach(context.graph.children, [name]) for name in dict.fromkeys(treatments)):
        return None  # These are mediators, whose weights do depend on every treatment.
    rest = tuple([event for event in term.events if event not in weighed])
    weights = [e.Probability((x,), term.given + weighed[:at]) for at, x in enumerate(weighed)]
    outcome = e.Probability(rest, term.given + weighed)
    return start(term).by("chain rule", e.Product((outcome, *reversed(weights))))


def _condition_on_copied(
    context: Context, term: e.Term, used: tuple[Symbol, ...]
) -> Rewrite | None:
    """Rewrite `E[Y_<A=V_<>>]` as `sum_<v> E[Y_<A=v> | v] P(v)`, for each V that a setting copies.

    The new symbols avoid those in `used`. Return None if there is no copy to condition on.
    """
    copies = [] if term.world else [n for n in postorder(term) if _is_copy(n)]
    if not copies:
        return None
    source = copies[0].fields[1]
    if source in term.variables or any(x in copies for g in term.given for x in postorder(g)):
        return None
    symbol = context.naming.new(source.name, used)
    event = Event(source, symbol)
    refined = type(term)(term.fields[0], (*term.given, event))
    plain = replace(
        refined, {x: Setting(x.fields[0], symbol) for x in copies if source in x.fields}
    )
    inner = start(refined).by("consistency", plain)
    if further := _condition_on_copied(context, plain, (*used, symbol)):
        inner = inner.then(further)
    expanded = e.Sum((symbol,), e.Product((refined, e.Probability((event,), term.given))))
    return start(term).by("total probability", expanded).within(inner)


def _is_copy(node: object) -> bool:
    """Whether `node` sets a variable to the factual value of a different one, as in A=V_<>."""
    match node:
        case Setting(name, Variable(source, world)):
            return source != name and world is FACTUAL
    return False


def _flatten_product(rewrite: Rewrite) -> Rewrite:
    return rewrite.by("algebra", e.product(flat_factors([rewrite.end])), Grain.TRAILING)
