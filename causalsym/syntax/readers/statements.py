"""From parse trees to independence statements, assumptions, side conditions and distributions."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import pairwise

from causalsym.language import expressions as e
from causalsym.language.expressions import free_symbols
from causalsym.language.node import Recursion, postorder
from causalsym.language.premises import Distribution
from causalsym.language.statements import Always, Assumption, Comparison, Equality, Independence
from causalsym.language.terms import (
    Event,
    Expr,
    Literal,
    Setting,
    Symbol,
    Value,
    Variable,
    world_of,
)
from causalsym.syntax.glued import split_run
from causalsym.syntax.names import Names, segmentations
from causalsym.syntax.own_values import as_assumption, placeholders_in, put
from causalsym.syntax.readers.arithmetic import Reader
from causalsym.syntax.scanning import sign_of
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.densities import resolve_density_subscript
from causalsym.syntax.trees import Branch, as_value, bare_word, first_token

_MACRON = "\u0304"
_BARS = {_MACRON: "in", "\u0305": "in", "\u0331": "out", "\u0332": "out"}
_CUTS = {
    **dict.fromkeys(("in", r"\overline", r"\bar"), "in"),
    **dict.fromkeys(("out", r"\underline", r"\underbar"), "out"),
}
_LETTER = re.compile(r".[\u0300-\u036f]*", re.DOTALL)

_Cut = tuple[str, frozenset[str]]
"""A variable, and whether arrows are cut "in" to it, "out" of it, or both."""


def read_independence(
    reader: Reader, tree: Branch, graph: Branch | None, *, assumed: bool = False
) -> Recursion[Independence]:
    """Read an independence, with the arrows that the tree `graph` says are cut.

    It covers every value of each variable, except that an `assumed` one may have a condition at one
    value, like the `D=d` of `Y(d) ⫫ M | D=d`.
    """
    groups: list[list[tuple[Event, Token | None]]] = []
    for side in tree.children:
        groups.append([])
        for item in side.children if side else ():
            event = yield reader.event(item)
            word, name = first_token(item), event.variable.name
            given_as_value = len(groups) == 3 and word.text == name.lower() != name
            groups[-1].append((event, word if given_as_value or item.children[1] else None))
    variables = [event.variable for group in groups for event, _ in group]
    tied = {s for variable in variables for s in free_symbols(variable)} if assumed else set()
    fixed = reader.names.numbered
    at: list[Event] = []
    for group in groups:
        for event, valued in group:
            # A condition such as z* or z_0 may be meant at that value only.
            is_special = event.value in fixed or (
                reader.names.is_derivation
                and event.value is not reader.names.symbol(event.variable.name)
            )
            symbol = reader.names.symbol(event.variable.name)
            is_symbol = valued and valued.spelled == symbol.name != symbol.variable
            if valued and is_symbol and symbol in tied and type(event.value) is Literal:
                condition = f"{symbol.variable}={event.value.level} (a condition)"
                raise two_readings(
                    valued, f"{symbol.name} = ...", condition, "the level in each subscript"
                )
            is_one_value = is_special and assumed and not graph and group is groups[2]
            if valued and (is_one_value or event.value in tied or type(event.value) is Literal):
                if not assumed or graph or group is not groups[2]:
                    raise ParseFault(
                        valued, "an independence is about every value, so name the variable alone"
                    )
                at.append(event)
    sides = [tuple([event.variable for event, _ in group if event not in at]) for group in groups]
    if not sides[0] or not sides[1]:
        raise ParseFault(0, "an independence needs a variable on each side")
    cuts = _cuts(reader, graph) if graph else []
    cut_in, cut_out = [
        tuple(dict.fromkeys([name for name, kinds in cuts if kind in kinds]))
        for kind in ("in", "out")
    ]
    found = Independence(sides[0], sides[1], sides[2], cut_in, cut_out, tuple(at))
    return e.substitute(found, fixed)


def _cuts(reader: Reader, graph: Branch) -> list[_Cut]:
    """Read a mutilated graph such as `G_<out(X), in(Z)>` as the list of its cuts."""
    names = reader.names
    name, *written = graph.children
    stem, _, rest = name.text.partition("_")
    if stem != "G" or name.marks:
        raise ParseFault(name, "expected the graph, as in G_<out(X), in(Z)>")
    cuts = _cuts_from_bars(names, Token("WORD", rest, name.start + 2, name.end)) if rest else []
    for cut in written:
        head, *words = cut.children
        if not words:
            cuts += _cuts_from_bars(names, head)
        elif head.text not in _CUTS:
            raise ParseFault(head, "expected in(...) or out(...)")
        for word in words:
            parts = split_run(names, word, in_braces=head.type == "BAR")
            if parts[1:] and not reader.text[head.end : word.start].strip():
                whole, first = f"{head.text}{{{word.text}}}", f"{head.text}{{{parts[0].text}}}"
                raise two_readings(head, f"{head.text} {word.text}", whole, first)
            cuts += [(names.variable(part), frozenset([_CUTS[head.text]])) for part in parts]
    return cuts


def _cuts_from_bars(names: Names, word: Token) -> list[_Cut]:
    """Return the cuts in a run of barred letters such as X̲Z̄.

    A bar on any letter marks the whole name that the letter is part of.
    """
    letters = _LETTER.findall(unicodedata.normalize("NFD", word.text))

    def piece(start: int, end: int) -> _Cut | None:
        # A macron may also be part of the name itself.
        for bars in (_BARS, _BARS.keys() - {_MACRON}):
            marked = {frozenset(_BARS[c] for c in x if c in bars) for x in letters[start:end]}
            kinds = marked - {frozenset()}
            plain = "".join(c for letter in letters[start:end] for c in letter if c not in bars)
            if len(kinds) == 1 and (names.graph or _is_one_name(plain, letters[end : end + 1])):
                marks = word.marks if end == len(letters) else ""
                found = names.find(Token("WORD", plain, word.start, word.end, marks))
                if found and not found[1]:
                    return found[0], kinds.pop()
        return None

    ways = segmentations(len(letters), piece)
    if len(ways) > 1:
        spelled = [
            ", ".join(f"{k}({v})" for v, kinds in way for k in sorted(kinds)) for way in ways
        ]
        raise two_readings(word, word.text, *spelled)
    if not ways:
        plain = "".join(c for letter in letters for c in letter if c not in _BARS)
        if plain != "".join(letters) and not names.knows(plain):
            raise ParseFault(
                word, f"{clipped(word.text)} does not spell variables of the graph, each with a bar"
            )
        raise ParseFault(word, f"say which arrows to cut: in({plain}) or out({plain})")
    return ways[0]


def _is_one_name(text: str, following: list[str]) -> bool:
    """Whether `text` is one letter with all its digits, which is a name when there is no graph."""
    return (len(text) == 1 or text[1:].isdigit()) and not "".join(following)[:1].isdigit()


def as_side_condition(reader: Reader, tree: Branch) -> Branch | None:
    """Return a comparison tree for a relation of symbols, such as `x != x*`; otherwise None."""
    if tree.data != "equality" or len(tree.children) != 4 or tree.children[-1]:
        return None
    sign, sides = tree.children[1].children[0], [*map(as_value, tree.children[::2])]
    for side in sides:
        word = side and first_token(side)
        if not (side and word) or reader.is_counterfactual(side) or reader.names.is_parameter(word):
            return None
        is_capital = side.data == "variable" and word.form != "quoted" and reader.is_capital(word)
        is_variable = side is sides[0] or reader.names.has(word.text)
        if is_capital and is_variable and word.text != word.text.lower():
            return None
    return (
        Branch("comparison", [sides[0], sign, sides[1]])
        if sign_of(sign) in ("!=", "<", ">")
        else None
    )


def read_comparison(reader: Reader, tree: Branch) -> list[Comparison]:
    """Read a side condition on symbols. `a < b` is stored as `b > a`.

    The list is empty if the header has made both symbols levels, of which the condition is true.
    """
    first, relation, second = tree.children
    (left, right), sign = reader.pair(first, second), sign_of(relation)
    written = Comparison(right, ">", left) if sign == "<" else Comparison(left, sign, right)
    found = e.substitute(written, reader.names.numbered)
    if found is written or free_symbols(found):
        return [found]
    levels = [*map(Literal, reader.names.levels[next(iter(free_symbols(written))).variable])]
    is_above = found.right in levels[: levels.index(found.left)] if found.left in levels else False
    if not (is_above or (sign == "!=" and found.left is not found.right)):
        raise ParseFault(relation, "this contradicts the levels: line")
    return []


def read_relations(reader: Reader, tree: Branch) -> Recursion[list[Assumption | Comparison]]:
    """Return one assumption for each sign in a chain of equalities and inequalities."""
    text = "" if reader.is_independence else reader.text
    *parts, _ = tree.children
    found: list[Assumption | Comparison] = []
    for (left, right), relation in zip(pairwise(parts[::2]), parts[1::2], strict=True):
        sign = relation.children[0]
        claim = yield from reader.relation(left, sign, right)
        claim = put(claim, reader.names.numbered) if reader.names.numbered else claim
        reader.refuse_random_parameter(claim, sign)
        match claim:
            case e.Add((e.ONE, e.Negate(e.Indicator() as same))):
                claim = e.Relation("=", same, e.ZERO)
            case e.Indicator(a, b) if not placeholders_in(claim):
                claim = e.Relation("=", e.as_number(a), e.as_number(b))
            case _ if not isinstance(claim, (e.Relation, e.Indicator)):
                claim = e.Relation("=", claim, e.ONE)
        _refuse_transpose(claim, sign)
        stated = as_assumption(claim, reader.names, text, is_by_strata=reader.is_independence)
        is_idle = not any(
            isinstance(n, (Event, Variable, e.Parameter, e.Effect)) for n in postorder(stated)
        )
        if is_idle and isinstance(stated, Always):
            advice = "a side condition on symbols is one of  x != x*,  x > x*  and  x < x*"
            raise ParseFault(sign, f"{advice}; for a variable or a parameter, write its own name")
        if _is_in_symbols_alone(stated):
            advice = "name the variables, as in  Y = β X + U"
            raise ParseFault(sign, f"this equation is about every value of its symbols; {advice}")
        found.append(_as_independence(stated, reader.names) or stated)
    return found


def _refuse_transpose(claim: Expr, at: Token) -> None:
    """Refuse the `x'` of `E[Y | x] = x' β`, which is likely a transpose and not another value."""
    effects = [node for node in postorder(claim) if isinstance(node, e.Effect)]
    places = [*e.terms_in(claim), *effects, *(value.of for value in placeholders_in(claim))]
    used = {symbol for place in places for symbol in e.free_symbols(place)}
    for symbol in e.free_symbols(claim) if places else ():
        if symbol.name.endswith("'") and "'" not in symbol.variable and symbol not in used:
            plain = symbol.name.rstrip("'")
            readings = f"{plain} (no vectors are read)", f"{plain}* (every value)"
            raise two_readings(at, symbol.name, *readings)


def _as_independence(stated: Assumption, names: Names) -> Independence | None:
    """Return the independence that an equality of probabilities states, or None.

    For a binary A, `P(A=1 | Y(0), Y(1), X) = P(A=1 | X)` states `A ⫫ Y(0), Y(1) | X`.
    """
    match stated:
        case Equality(e.Probability((event,), one), e.Probability((same,), other)) if event is same:
            fewer, more = sorted([one, other], key=len)
        case _:
            return None
    dropped = [x.variable for x in more if x not in fewer]
    levels = [*map(Literal, names.levels.get(event.variable.name, ()))]
    every = [x.value for x in more] + [event.value] * (
        len(levels) != 2 or event.value not in levels
    )
    held = {symbol for x in (event, *more) for symbol in free_symbols(x.variable)}
    is_general = len({v for v in every if isinstance(v, Symbol)} - held) == len(every)
    if not (is_general and {*fewer} < {*more} and any(v.world.settings for v in dropped)):
        return None
    return Independence((event.variable,), tuple(dropped), tuple([x.variable for x in fewer]))


def _is_in_symbols_alone(stated: Assumption) -> bool:
    """Whether an equation ties free symbols together, as `y = β x + u` does.

    No model meets such an equation for every value, so its letters were meant as variables.
    """
    claim = stated.claim if isinstance(stated, Always) else None
    is_equation = isinstance(stated, Equality) or getattr(claim, "sign", "") == "="
    if is_equation and isinstance(stated, Always) and stated.events:
        # Nor does any meet `y = β X + U`, in which y stands for every value.
        held = [node for node in postorder(stated) if isinstance(node, (Event, Setting))]
        used = {symbol.variable for node in held for symbol in free_symbols(node)}
        return any(symbol.variable not in used for symbol in free_symbols(stated))
    placed = (isinstance(node, (Event, Setting, e.Effect)) for node in postorder(stated))
    return is_equation and len(free_symbols(stated)) > 1 and not any(placed)


def read_distribution(reader: Reader, tree: Branch, missing: Mapping[str, str]) -> Distribution:
    """Read a table such as `P(X*, Y | do(Z), S=1)`. A star marks a variable in `missing`.

    With no graph, the names are columns of data and stay as typed.
    """
    if tree.data != "probability":
        raise ParseFault(0, "a distribution is written P(X, Y), or P(Y | do(X), W)")
    _, subscript, events, conditions = resolve_density_subscript(tree, reader.names).children
    do = reader.items(subscript) if subscript else []
    given = []
    for condition in conditions.children if conditions else ():
        if condition.data == "do":
            do += condition.children[0].children
        else:
            given.append(condition)
    seen: set[str] = set()
    frozen: dict[str, Value] = {}
    gaps: list[tuple[str, str]] = []

    def variables(items: Iterable[Branch]) -> tuple[str, ...]:
        found = []
        for item in items:
            about, value = item.children if item.data == "event" else (item, None)
            if (word := bare_word(about)) is None:
                raise ParseFault(first_token(item), "a distribution lists plain variables")
            name, marks = reader.names.require(word) if reader.names.graph else (word.spelled, "")
            if marks == "*" and name in missing:
                gaps.append((name, missing[name]))
            elif marks == "*":
                raise ParseFault(
                    word, f"a star marks gaps, so missing must name {name}'s indicator"
                )
            elif marks:
                reader.names.variable(word)
            if value is not None:
                frozen[name] = reader.value(value, name)
                if isinstance(frozen[name], Symbol):
                    raise ParseFault(word, f"a distribution has {name} at a known level, or at all")
            if name in seen:
                raise ParseFault(word, f"this distribution names {name} twice")
            seen.add(name)
            found.append(name)
        return tuple(found)

    shown, held, known = variables(events.children), variables(do), variables(given)
    shown += tuple(dict.fromkeys(indicator for _, indicator in gaps if indicator not in seen))
    return Distribution(shown, held, known, world_of(frozen), tuple(gaps))
