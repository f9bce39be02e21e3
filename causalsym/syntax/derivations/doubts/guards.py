"""Checks on a whole derivation for signs that a name was not read as its author meant it."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from causalsym.errors import LimitError, ProofError
from causalsym.kernel.algebra import rearranges
from causalsym.language.densities import density_powers
from causalsym.language.expressions import (
    ZERO,
    Expectation,
    Indicator,
    Probability,
    Relation,
    free_symbols,
)
from causalsym.language.node import Node, postorder
from causalsym.language.statements import Always, Equality
from causalsym.language.terms import Event, Expr, Literal, Setting, Symbol, Variable
from causalsym.syntax.derivations.header import Header
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.habits import habits_of
from causalsym.syntax.names import Definition, Names, is_greek
from causalsym.syntax.own_values import placeholders_in
from causalsym.syntax.parser import declare_parameters
from causalsym.syntax.regressions import FunctionUse, function_uses_in, is_only_function
from causalsym.syntax.source import ParseFault, two_readings

TRIVIAL = (
    "this assumption is read as 0 = 0, which says nothing; if two of its names differ, list one of "
    "them on a  variables:  line, and otherwise leave it out"
)

_INDEX = r"(?:_\{?i\}?)?"
_OBSERVED = re.compile(
    rf"(?<![A-Za-z\\])([A-Z]){_INDEX}[_^]\{{?(?:\\[a-z]+[ {{])?obs\b\}}*{_INDEX}"
)
_CALLED = re.compile(rf"([A-Z]){_INDEX}\(")
_DENSITY = re.compile(r"(?<![A-Za-z\\])([fp])\s*[_(\[]")
_STARRED = re.compile(r"(?<![\w\\])([a-z]\w*\*)([A-Za-z(\[])?")
_NO_VALUES = {
    re.compile(r"(?<=[)\]\d] )(x)(?= [EP(\d])"): ("* (times)", "x* (a value of X)"),
    re.compile(r"(?<=\bP_)(m)\b"): ("P(... | do(x)) (the manipulated model)", "P(... | do(m))"),
    re.compile(r"(?<=\bP_)([st])\b"): ("P(... | S=1) (a population)", "P(... | do(s))"),
}
"""Letters that are no values in these places, unless the text has them elsewhere too."""
_FONT = re.compile(
    r"(?<!\\in)(?<!\\in )\\(?:math(?:bf|cal|scr)|boldsymbol|bm)\s*\{?\s*(?![EIPV])([A-Za-z])\b"
)
_CAPITAL = re.compile(r"(?<![A-Za-z\\_])(?<!_\{)[A-Z](?![A-Za-z0-9])")


def declare_functions(header: Header, steps: Collection[Passage], faults: Faults) -> None:
    """Declare the f of `Y = f(X) + ε` as an arbitrary function, and record that as doubtful."""
    names, assumed = header.names, [passage for passage, _ in header.assumptions]
    passages = [*assumed, *(passage for _, passage in header.definitions), *steps]
    lines = len(passages) - len(steps)
    found = [
        (passage, at < len(assumed), use)
        for at, passage in enumerate(passages)
        for use in function_uses_in(
            passage.text, names, is_assumed=at < len(assumed), is_defined=at < lines
        )
    ]
    every = [use for _, _, use in found]
    for passage, is_assumed, use in found:
        if use.is_function and not names.is_known(use.head.text):
            with faults.within(passage):
                if is_only_function(use, every):
                    _declare(use, passage, header)
                    faults.notes.append(f"Read as a function, and not a density: {use.shape}")
                    names.doubt(use.fault)
                elif is_assumed:
                    raise use.fault


def _declare(use: FunctionUse, passage: Passage, header: Header) -> None:
    """Add `use` to the header as a parameter, or as a definition if it only names a term."""
    if any(is_greek(name) and not header.names.has(name) for name in use.variables or ()):
        raise use.fault  # It may be a number or a random error.
    try:
        if use.body is None:
            declare_parameters(use.shape, header.names)
            return
        definition = Definition(use.head.text, list(use.formals), is_average=True)
        header.names.define(definition, use.head)
    except ParseFault:
        raise use.fault from None
    header.definitions.append((definition, passage.part(*use.body)))
    header.assumptions = [line for line in header.assumptions if line[0] is not passage]


def refuse_observed_beside_plain(passages: Sequence[Passage], names: Names, faults: Faults) -> None:
    """Refuse `X^{obs}` beside X where it is unclear whether they are one variable or two.

    They are one beside potential outcomes of X. Otherwise `X^{obs}` may be a noisy measurement.
    """
    labelled = {m[1]: (p, m.start()) for p in passages[::-1] for m in _OBSERVED.finditer(p.text)}
    if names.graph is not None or not labelled:
        return
    rest = " ".join(_OBSERVED.sub(" ", passage.text) for passage in passages)
    with_worlds = habits_of(rest).as_potential_outcomes | {
        *_CALLED.findall(rest),
        *names.treatments,
    }
    if names.treatments and with_worlds <= {*names.treatments}:
        # With no other outcome, it is the outcome, unless one formula has it in both ways.
        both = (_OBSERVED.sub(" ", p.text) for p in passages if _OBSERVED.search(p.text))
        plain = {*_CAPITAL.findall(" ".join(both))}
        with_worlds |= {x for x in labelled if x not in plain and not names.spelled_like(f"{x}obs")}
    for x in sorted({*labelled} & {*_CAPITAL.findall(rest)}):
        if any(names.is_known(f"{x}{sign}obs") for sign in ("^", "_", "_i^")):
            continue
        is_own = bool(names.spelled_like(f"{x}obs"))
        if (x in with_worlds and x not in names.listed) if is_own else x not in with_worlds:
            passage, place = labelled[x]
            readings = f"{x} (one variable)", f"variables: {x}, {x}^{{obs}} (two)"
            faults.add(passage, two_readings(place, f"{x}^{{obs}} beside {x}", *readings))


def unused_treatments(
    nodes: Collection[Node], declared: set[str], names: Names
) -> Iterator[ParseFault]:
    """With no graph, yield a fault if no formula mentions any treatment, as after a misspelling.

    `declared` has the variables that the header names.
    """
    if names.graph is not None or not names.treatments:
        return
    parts = [part for node in nodes for part in postorder(node)]
    used = {part.name for part in parts if isinstance(part, Variable)}
    used |= {part.variable for part in parts if isinstance(part, (Setting, Symbol))}
    if used.isdisjoint(names.treatments) and (others := sorted(used - declared)):
        name, line = names.treatments[0], f"variables: {', '.join(others)}"
        advice = f"spell it as the formulas do or, if they are not about it, add a line  {line}"
        yield ParseFault(0, f"no formula mentions the treatment {name}; {advice}")


def events_without_level(lines: Sequence[Expr], names: Names) -> Iterator[tuple[int, ParseFault]]:
    """Yield (index in `lines`, fault) for each `P(D)` that may mean `P(D=1)`.

    That is likely when the chain also has `D=1` or `E[D]`.
    """
    parts = [part for line in lines for part in postorder(line)]
    events = (part for part in parts if isinstance(part, Event))
    fixed = {event.variable.name for event in events if event.value in (Literal(0), Literal(1))}
    fixed |= {part.of.name for part in parts if isinstance(part, Expectation)}
    for at, line in enumerate(lines):
        free = placeholders_in(line)
        for term in postorder(line) if free else ():
            if isinstance(term, Probability) and len(term.events) == 1:
                name, is_free = term.events[0].variable.name, term.events[0].value in free
                if is_free and name in fixed and names.levels.get(name, (0, 1)) == (0, 1):
                    readings = f"P({name}=1)", f"P({names.symbol(name).name}) (every value)"
                    yield at, two_readings(0, f"P({name})", *readings)


def is_hidden_triviality(stated: Node, text: str) -> bool:
    """Whether an assumption's sides cancel, though its `text` spells them differently."""
    claim = stated.claim if isinstance(stated, Always) else stated
    written = "".join(text.split())
    half = len(written) // 2
    if written[:half] == written[half + 1 :]:
        return False
    if isinstance(claim, Indicator):
        return claim.fields[0] is claim.fields[1]
    with suppress(LimitError, ProofError):
        return isinstance(claim, (Equality, Relation)) and rearranges(claim.left, claim.right)
    return False


def refuse_bound_on_density(left: Expr, right: Expr, text: str, names: Names) -> None:
    """Refuse an inequality such as `f(y) <= 1`, which holds of a probability but not a density.

    A small p is taken for a density too, in a text that has an integral.
    """
    letters = {*_DENSITY.findall(text)} - {"p" * (not names.habits.has_integral)}
    if ZERO in (left, right) or all(map(names.is_known, letters)):
        return
    for symbol in (*free_symbols(left), *free_symbols(right)):
        is_free = symbol.variable not in names.levels
        if is_free and density_powers(left, symbol).isdisjoint(density_powers(right, symbol)):
            raise ParseFault(
                0,
                f"this inequality depends on the unit of {symbol.variable} if {min(letters)} is a "
                f"density; for a probability, write P or add a line  "
                f"levels: {symbol.variable} = ...",
            )


def stars_as_products(passages: Sequence[Passage]) -> Iterator[tuple[Passage, ParseFault]]:
    """Yield a fault for the `y*` of `y*P(y)` if it always touches a factor, as "y times" would."""
    found = [(passage, star) for passage in passages for star in _STARRED.finditer(passage.text)]
    apart = {star[1] for _, star in found if not star[2]}
    for passage, star in found:
        if (name := star[1]) not in apart:
            yield passage, two_readings(star.start(), name, f"{name[:-1]} * ...", f"{name} ...")


def letters_as_signs(passages: Sequence[Passage]) -> Iterator[tuple[Passage, ParseFault]]:
    """Yield a fault for an `x` that may mean times, and for the `P_m` of a manipulated model."""
    for pattern, readings in _NO_VALUES.items():
        for passage in passages:
            if found := pattern.search(passage.text):
                rest = " ".join(pattern.sub(" ", other.text) for other in passages)
                if not re.search(rf"(?<![A-Za-z]){found[1]}(?![A-Za-z])", rest):
                    yield passage, two_readings(found.start(), found[1], *readings)
                break


def refuse_two_fonts(passages: Sequence[Passage], faults: Faults) -> None:
    """Refuse a chain that has one letter in two fonts, since fonts are dropped when reading."""
    plain = " ".join(_FONT.sub(" ", passage.text) for passage in passages)
    for passage in passages:
        for found in _FONT.finditer(passage.text):
            if re.search(rf"(?<![A-Za-z\\])(?<![a-z]\{{)(?<!cal ){found[1]}(?![A-Za-z])", plain):
                advice = "spell them alike, or give one of them another letter"
                message = f"{found[1]} in two fonts may be one name or two; {advice}"
                faults.add(passage, ParseFault(found.start(), message))


_ADVICE = {
    re.compile(r"[)}\w] ?[-+] ?[A-Z\\][^|]*(?:⫫|⊥|_\|\|_|\\perp|\\ind)"): (
        "an independence is between variables, and not sums or differences; state the equality of "
        "means that it gives, as in  assume: E[Y_2(0) - Y_1(0) | D=1] = E[Y_2(0) - Y_1(0) | D=0]"
    ),
    re.compile(r"[A-Z]\^\{?\d\}?_\{?i?,?t|[A-Z]_\{?i?,?t[-+\d]*\}?\^\{?\d"): (
        "write a period beside a level as in  Y_t(0),  with a line such as  variables: Y_t, Y_{t-1}"
    ),
}
"""Notations that are not read, each with what to write instead."""


@contextmanager
def with_advice(text: str) -> Iterator[None]:
    """Replace the grammar's complaint about `text`, if it has a notation that is not read."""
    try:
        yield
    except ParseFault as fault:
        for pattern, advice in _ADVICE.items():
            if fault.message.startswith("expected") and pattern.search(text):
                raise ParseFault(fault.place, advice) from None
        raise
