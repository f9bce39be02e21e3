"""Placeholders for random variables, and their replacement by symbols once a text is read.

An `Own` stands for a unit's own value of a variable. A mean binds the placeholders inside it. Those
that are left stand for every value, as the X of `E[Y | X]` does, or make the text a claim about
every unit, as in `Y(1) >= Y(0)`. A variable's plain symbol is its name in lower case with no marks:
x for X.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

from causalsym.language import expressions as e
from causalsym.language.node import Node, replace
from causalsym.language.statements import Always, Comparison, Equality
from causalsym.language.terms import FACTUAL, Event, Expr, Symbol, Value, Variable
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault, two_readings
from causalsym.syntax.trees import Branch, tokens_in


class Own(Symbol, operands=()):
    """A placeholder for the value that the variable `of` has in one unit, used while reading."""

    variable: str
    name: str
    of: Variable


def own(variable: Variable) -> Own:
    """Return the placeholder for a unit's own value of `variable`."""
    return Own(variable.name, variable.name, variable)


def placeholders_in(*nodes: Node) -> list[Own]:
    """Return the free placeholders of the nodes, each once, in order of appearance."""
    found = (symbol for node in nodes for symbol in e.free_symbols(node) if type(symbol) is Own)
    return list(dict.fromkeys(found))


def put(body: Expr, values: Mapping[Symbol, Value]) -> Expr:
    """Substitute `values` in `body`, also inside the subscripts of its random variables."""
    settings = {old: new.of if isinstance(new, Own) else new for old, new in values.items()}
    moved: dict[Symbol, Value] = {
        old: own(replace(old.of, settings)) for old in placeholders_in(body)
    }
    changes = {old: new for old, new in (moved | dict(values)).items() if old is not new}
    return e.substitute(body, changes) if changes else body


def unaveraged_in(sides: Iterable[Expr]) -> list[Own]:
    """Return the random variables that stand outside every probability and mean."""
    parts = (part for side in sides for part in e.parts_of(side))
    return placeholders_in(*(part for part in parts if isinstance(part, (Own, e.Indicator))))


def _symbols_in_use(sides: Sequence[Expr], stated: Iterable[Node]) -> set[Symbol]:
    """Return the symbols of the sides and of the side conditions, which a new one must avoid."""
    return {*_all_symbols(*sides, *(node for node in stated if isinstance(node, Comparison)))}


def _merge_same_spelling(sides: Sequence[Expr], names: Names) -> list[Expr]:
    """Replace each random variable by its symbol where the two have the same spelling.

    In `E[wage | do(dose)] = 2 dose`, each `dose` is the symbol.
    """
    places = [
        *(t for side in sides for t in e.terms_in(side)),
        *(v.of for v in placeholders_in(*sides)),
    ]
    written = {symbol for place in places for symbol in e.free_symbols(place)}
    plain = {v: names.symbol(v.variable) for v in placeholders_in(*sides) if v.of.world is FACTUAL}
    same: dict[Symbol, Value] = {
        v: s for v, s in plain.items() if s in written and s.name == s.variable
    }
    return [e.substitute(side, same) for side in sides]


def with_set_capitals(sides: Sequence[Expr], trees: Sequence[Branch], names: Names) -> list[Expr]:
    """Replace each X by x where the sides have `do(X)` and never write x itself.

    In `P(Y | do(X)) = sum_Z P(Z | X) ...` the two capitals are one value. `trees` has the sides as
    they were parsed.
    """
    if not (names.habits.has_do and (every := placeholders_in(*sides))):
        return list(sides)
    words = [*tokens_in(trees)]
    if any(word.type in ("NAMED", "FUNCTION") for word in words):
        return list(sides)  # A definition may bring an x of its own.
    texts = [word.text for word in words if word.type == "WORD"]
    written = {part for text in texts for part in (text, text.replace("_", ""), *text)}
    unwritten = {s for s in _all_symbols(*sides) if s.name not in written}
    plain = {v: names.symbol(v.variable) for v in every if v.of.world is FACTUAL}
    same: dict[Symbol, Value] = {v: s for v, s in plain.items() if s in unwritten}
    return [e.substitute(side, same) for side in sides]


def _compared_with_symbol(sides: Sequence[Expr], names: Names) -> set[Own]:
    """Return the random variables that are compared with their plain symbol, as in `1[X = x]`."""
    found, written = set[Own](), _symbols_in_use(sides, ())
    for part in (part for side in sides for part in e.parts_of(side)):
        if isinstance(part, (e.Indicator, e.Relation)):
            bare = (x for x in e.parts_of(part) if isinstance(x, (Symbol, e.Indicator)))
            compared = {symbol for x in bare for symbol in e.free_symbols(x)} & written
            found.update(_beside_symbol(compared, names))
    return found


def _beside_symbol(symbols: Collection[Symbol], names: Names) -> list[Own]:
    """Return each random variable X among `symbols` whose plain symbol x is among them too."""
    plain = {v: names.symbol(v.variable) for v in symbols if isinstance(v, Own)}
    return [v for v, s in plain.items() if s.name != s.variable and s in symbols]


def _all_symbols(*nodes: Node) -> dict[Symbol, None]:
    """Return the free symbols, including those in the subscripts of random variables."""
    nodes += tuple([value.of for value in placeholders_in(*nodes)])
    return {symbol: None for node in nodes for symbol in e.free_symbols(node)}


def ambiguous_variables(
    sides: Sequence[Expr], names: Names, texts: Sequence[str], *, is_query: bool = False
) -> list[tuple[int, ParseFault]]:
    """Return (index of a side, fault) for each X that may or may not mean X=x.

    That is so wherever a side has both X and x, unless it compares them, and where one variable is
    a condition in two worlds. The A of `E[Y(a) | A]` is plainly any value, except in a query or
    beside `_<`, where a bare A is short for A=a. `texts` has the sides as written.
    """
    if not placeholders_in(*sides):
        return []
    clear = _compared_with_symbol(sides, names)
    if not (is_query or any("_<" in text for text in texts)):
        terms = (term for side in sides for term in e.terms_in(side))
        clear.update(v for term in terms for v in _beside_symbol(_all_symbols(term), names))
    faults = []
    for value in (value for value in _needing_new_symbol(sides, names) if value not in clear):
        name, small = value.variable, names.symbol(value.variable).name
        readings = f"{name}={small} (the same value)", f"{name}={small}' (any other)"
        at = next(at for at, side in enumerate(sides) if value in placeholders_in(side))
        faults.append((at, two_readings(0, f"{name} beside {small}", *readings)))
    for value, other in _in_two_worlds(sides):
        name, small = value.variable, names.symbol(value.variable).name
        readings = f"={small} after both (one value)", f"={small} and ={small}' (any two)"
        at = next(at for at, side in enumerate(sides) if {value, other} & {*placeholders_in(side)})
        faults.append((at, two_readings(0, f"{name} as a condition in two worlds", *readings)))
    return faults


def _used_as_random(sides: Sequence[Expr]) -> list[Own]:
    """Return the random variables that are more than column labels, as in `P(Y | do(X), W)`.

    Such variables stand outside every term, or are conditions of a mean or of the probability of a
    fixed event.
    """
    found = unaveraged_in(sides)
    for term in (term for side in sides for term in e.terms_in(side)):
        if not (isinstance(term, e.Probability) and placeholders_in(*term.events)):
            found += placeholders_in(*(event.value for event in term.given))
    return list(dict.fromkeys(found))


def _in_two_worlds(sides: Sequence[Expr]) -> list[tuple[Own, Own]]:
    """Return the pairs of one variable in two worlds that never share a term.

    An example is the M(1) and the M(0) of `E[Y | M(1)] - E[Y | M(0)]`.
    """
    together = [{*placeholders_in(term)} for side in sides for term in e.terms_in(side)]
    return [
        (one, other)
        for one, other in combinations(_used_as_random(sides), 2)
        if one.variable == other.variable and not any({one, other} <= met for met in together)
    ]


def _needing_new_symbol(sides: Sequence[Expr], names: Names) -> list[Own]:
    """Return the random variables whose plain symbol is already used for another value.

    `P(Y | do(X)) = P(y | x)` has none: it only changes its shorthand from side to side.
    """
    found = [value for side in sides for value in _beside_symbol(_all_symbols(side), names)]
    random = _used_as_random(sides)
    found += [value for value in _beside_symbol(_all_symbols(*sides), names) if value in random]
    return list(dict.fromkeys(found))


def for_every_value(sides: Sequence[Expr], names: Names, stated: Iterable[Node] = ()) -> list[Expr]:
    """Replace each random variable by its plain symbol, or by a new one if that is taken.

    So the two variables of `P(Y(1), Y(0))` get two symbols, and so do the X and the x of
    `E[Y | X] / E[Y | x]`. New symbols avoid those of the side conditions in `stated`.
    """
    if not (every := placeholders_in(*sides)):
        return list(sides)
    written, mixed = _symbols_in_use(sides, stated), _needing_new_symbol(sides, names)
    together = [placeholders_in(term) for side in sides for term in e.terms_in(side)]
    together += map(list, _in_two_worlds(sides))
    chosen: dict[Symbol, Symbol] = {}
    for value in every:
        plain = names.symbol(value.variable)
        met = (other for group in together if value in group for other in group)
        clashing = {chosen[other] for other in met if other in chosen}
        # Where a variable and its symbol are spelled alike, the text means the symbol.
        is_free = not (plain in clashing or value in mixed) or plain.name == plain.variable
        chosen[value] = plain if is_free else e.fresh(plain, clashing, written, [plain])
    return [e.substitute(side, chosen) for side in sides]


def as_query(expression: Expr, names: Names, text: str) -> Expr:
    """Return `expression` with a symbol for each placeholder. An ambiguous X is refused."""
    for _, fault in ambiguous_variables([expression], names, [text], is_query=True):
        raise fault
    return for_every_value([expression], names)[0]


def for_every_unit(
    sides: Sequence[Expr], names: Names, stated: Iterable[Node] = ()
) -> tuple[list[Expr], tuple[Event, ...]]:
    """Replace each random variable by a new symbol, for a claim about every unit.

    Return the new sides, and the events that give the variables those symbols as values.
    """
    sides = _merge_same_spelling(sides, names)
    written = _symbols_in_use(sides, stated)
    chosen: dict[Symbol, Symbol] = {}
    for value in (every := placeholders_in(*sides)):
        chosen[value] = e.fresh(names.symbol(value.variable), written, chosen.values())
    events = tuple([Event(value.of, chosen[value]) for value in every])
    return [e.substitute(side, chosen) for side in sides], events


def as_assumption(
    claim: Expr, names: Names, text: str, *, is_by_strata: bool = False
) -> Always | Equality:
    """Turn a relation or an indicator into an assumption about every unit or every value.

    `Y = b X + U` is about every unit, but `E[Y | X] = b X` is about every value x. So is a claim
    that `is_by_strata`, whose variables stand only in conditions, as X does in the score 1[X > 0].
    """
    [claim] = _merge_same_spelling([claim], names)
    in_terms = placeholders_in(*e.terms_in(claim))
    if any(
        v.of.world is not FACTUAL or not (is_by_strata or v in in_terms)
        for v in unaveraged_in([claim])
    ):
        [claim], events = for_every_unit([claim], names)
        return Always(claim, events)
    is_parted = isinstance(claim, e.Relation) and not _compared_with_symbol([claim], names)
    sides = claim.operands if is_parted else [claim]
    for _, fault in ambiguous_variables(sides, names, [text]):
        raise fault
    sides = for_every_value(sides, names)
    claim = claim.with_operands(sides) if is_parted else sides[0]
    is_equality = isinstance(claim, e.Relation) and claim.sign == "="
    return Equality(*claim.operands) if is_equality else Always(claim)
