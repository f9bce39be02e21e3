"""What authors leave unsaid about levels, symbols, covariates, error terms and causal order.

Each function yields the premises of one kind that bear on a step.
"""

import re
from collections.abc import Iterator
from itertools import combinations, pairwise, product

from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import variables_in
from causalsym.language.node import postorder
from causalsym.language.statements import Always, Comparison, Equality, Independence
from causalsym.language.terms import FACTUAL, Literal, Symbol, Value, Variable
from causalsym.render.text import level_text, to_text
from causalsym.syntax.derivations.doubts.structural import is_error_term
from causalsym.verification.readings.reading import Step, Tacit

_INDICATORS = ("A", "D", "T", "W", "Z")
"""The usual letters for a treatment or an instrument."""
_BASELINE = re.compile(r"[XV]\d*")
"""The usual names for a covariate that is measured before the treatment."""
MAX_JOINT = 8
"""The most potential outcomes that are taken to be independent of a treatment together."""


def _symbol_pairs(step: Step) -> dict[str, list[Symbol]]:
    """Return x and x' for each variable that has just two free symbols in the step."""
    symbols: dict[str, list[Symbol]] = {}
    roots = (*step.sides, *step.premises.comparisons)
    for symbol in dict.fromkeys(s for root in roots for s in e.free_symbols(root)):
        symbols.setdefault(symbol.variable, []).append(symbol)
    return {name: sorted(x, key=lambda s: s.name) for name, x in symbols.items() if len(x) == 2}


def distinct_symbols(step: Step) -> Iterator[Tacit]:
    """x is not x'. It may also be above it, since Pearl's x and x' are true and false."""
    stated = {(frozenset([x.left, x.right]), x.relation) for x in step.premises.comparisons}
    for sign, (high, low) in product(("!=", ">"), _symbol_pairs(step).values()):
        if stated.isdisjoint((frozenset([high, low]), known) for known in (sign, ">")):
            unless = f"{low.name} is {'equal to' if sign == '!=' else 'not below'} {high.name}"
            line = f"assume: {high.name} {sign} {low.name}"
            yield Tacit(unless, line, False, comparisons=[Comparison(high, sign, low)])


def two_levels(step: Step) -> Iterator[Tacit]:
    """A variable is 0 or 1, or has only the levels that the text names.

    That is expected of a treatment, of the A in `1 - A`, and of the D in `D(1) > D(0)`.
    """
    expected = {*step.written.treatments}
    for root in (*step.sides, *step.premises.assumptions):
        for part in postorder(root):
            match part:
                case e.Add((e.ONE, e.Negate(Symbol(name) | e.Expectation(Variable(name))))):
                    expected.add(name)
                case e.Relation(_, Symbol(name), Symbol(other)) if name == other:
                    worlds = {v.world for v in variables_in(root) if v.name == name}
                    if len(worlds - {FACTUAL}) > 1:
                        expected.add(name)
    paired = _symbol_pairs(step)
    names = {name for v in step.variables for name in (v.name, *v.world.values)}
    for name in sorted(names - step.premises.levels.keys()):
        named = step.types.known_levels(name)
        is_binary = {*named} <= {0, 1}
        if named[1:] if not is_binary else named or name in (*expected, *paired, *_INDICATORS):
            own = [0, 1] if is_binary else named if str in map(type, named) else sorted(named)
            line = f"levels: {name} = {', '.join(map(level_text, own))}"
            is_expected = is_binary and name in expected
            yield Tacit(f"{name} has a further level", line, is_expected, levels={name: (*own,)})


def unaffected_variables(step: Step) -> Iterator[Tacit]:
    """An intervention changes no covariate and no equation; see `doubts.structural`."""
    names = {name for v in step.variables for name in (v.name, *v.world.values)}
    for stated in step.written.tacit:
        if all(names >= {v.name, *v.world.values} for v in variables_in(stated)):
            unless = "an intervention changes a covariate or an equation"
            yield Tacit(unless, f"assume: {to_text(stated)}", True, [stated])


def causal_order(step: Step) -> Iterator[Tacit]:
    """Causes come in the order that a text with no graph implies; see `doubts.causal_order`."""
    if order := step.written.order:
        pairs = list(combinations(order.rank, 2))
        line = "graph: " + "; ".join(f"{a} {edge} {b}" for edge in ("->", "<->") for a, b in pairs)
        unless = "a cause goes against the causal order that the text implies"
        is_total = all(a in order.parents[b] for a, b in pairwise(order.rank))
        # Beside other assumptions, the search for a proof takes longer than that for a model.
        is_plain = all(isinstance(stated, Independence) for stated in step.premises.assumptions)
        graph = Diagram(order.rank, pairs, pairs) if is_total and is_plain else None
        yield Tacit(unless, line, True, order=order, graph=graph)


def centred_errors(step: Step) -> Iterator[Tacit]:
    """The error term of an equation has mean 0, unless the header says what its mean is."""
    stated = step.premises.assumptions
    equations = [x for x in stated if isinstance(x, Always) and len(x.events) > 1]
    parts = (part for x in stated if isinstance(x, Equality) for part in postorder(x))
    known = {part.of.name for part in parts if isinstance(part, e.Expectation)}
    for error in variables_in(*equations):
        is_open = error.name not in (*known, *step.premises.levels) and error.world is FACTUAL
        if is_open and is_error_term(error.name):
            centred = Equality(e.Expectation(error, ()), e.ZERO)
            unless = f"the mean of {to_text(error)} is not 0"
            yield Tacit(unless, f"assume: {to_text(centred)}", False, [centred])


def normalised_weights(step: Step) -> Iterator[Tacit]:
    """Weights w(x), of which the header says nothing but their name, add up to 1."""
    known = {part for stated in step.premises.assumptions for part in postorder(stated)}
    named = {part.name for part in known if isinstance(part, e.Parameter)}
    sums = (part for side in step.sides for part in e.parts_of(side) if isinstance(part, e.Sum))
    for total in sums:
        for weight in e.factors_of(total.body):
            if not isinstance(weight, e.Parameter) or weight.name not in {"w", "ω"} - named:
                continue
            if {*e.free_symbols(weight)} == {*total.bound}:
                named.add(weight.name)
                stated = Equality(e.sum_over(total.bound, weight), e.ONE)
                unless = "the weights do not add up to 1"
                yield Tacit(unless, f"assume: {to_text(stated)}", False, [stated])


def randomised_treatment(step: Step) -> Iterator[Tacit]:
    """A treatment is independent of several things together, and not only of each.

    `Y(d) ⫫ Z` beside `D(z) ⫫ Z` may stand for one independence of all four. With no conditions it
    may also say that Z is randomised, and so independent of a baseline X that the header omits.
    For one outcome alone, authors do tell `Y(a) ⫫ A` from `(Y(0), Y(1)) ⫫ A`.
    """
    stated = step.premises.assumptions
    groups: dict[tuple[Variable, tuple[Variable, ...]], list[tuple[Variable, ...]]] = {}
    for claim in stated:
        if isinstance(claim, Independence) and not (claim.at or claim.cut_in or claim.cut_out):
            for one, others in (claim.left, claim.right), (claim.right, claim.left):
                if len(one) == 1 and one[0].name in step.written.treatments:
                    groups.setdefault((one[0], claim.given), []).append(others)
    known = {v.name for v in variables_in(*stated)}
    known |= {
        name for v in step.variables if v.world.settings for name in (v.name, *v.world.values)
    }
    baseline = [v for v in step.variables if v.name not in known and _BASELINE.fullmatch(v.name)]
    for (treatment, given), sides in groups.items():
        if any(v.world.settings for v in (treatment, *given)):
            continue
        extra = [] if given or step.premises.graph else baseline
        together = {x: None for side in (*sides, extra) for v in side for x in _instances(v, step)}
        is_more = all(len(side) < len(together) for side in sides)
        if is_more and len(together) <= MAX_JOINT and len({v.name for v in together}) > 1:
            joint = Independence((*together,), (treatment,), given)
            unless = f"{treatment.name} depends on {', '.join(map(to_text, together))} together"
            yield Tacit(unless, f"assume: {to_text(joint)}", False, [joint])


def _instances(outcome: Variable, step: Step) -> Iterator[Variable]:
    """Yield `Y(0)` and `Y(1)` for `Y(a)`. The symbols of a reference level are left as they are."""
    fixed = {symbol for own in step.written.references.values() for symbol in own}
    symbols = [symbol for symbol in e.free_symbols(outcome) if symbol not in fixed]
    options: Iterator[list[Value]] = (
        [*map(Literal, step.premises.levels.get(s.variable) or step.types.known_levels(s.variable))]
        or [s]
        for s in symbols
    )
    for values in product(*options):
        yield e.substitute(outcome, dict(zip(symbols, values, strict=True)))
