"""Densities and integrals, rewritten as the parse trees of probabilities and sums.

`f_{Y|X}(y|x)` is `P(Y=y | X=x)`. `\\int g \\,dx` sums g over x, and `\\int g \\,dF(x | w)` sums
`g P(x | w)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from causalsym.syntax.glued import split_run, split_subscript
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault, Token
from causalsym.syntax.trees import Branch, bare_event, bare_word, first_token

_DENSITIES = ("f", "F")


@dataclass(slots=True, eq=False)
class Integral(Branch):
    """An integral sign, its one child, with all that belongs to it."""

    body: list[Branch]
    """The factors between the sign and the differentials."""
    indices: list[Branch] = field(default_factory=list)
    measures: list[Branch] = field(default_factory=list)
    """The probabilities of differentials such as `dF(x)`."""
    ranges: list[Branch] = field(default_factory=list)
    """The subscripts of its signs."""


def resolve_density_subscript(probability: Branch, names: Names) -> Branch:
    """Rewrite the tree of `f_{Y|X}(y|x)` or `p_X(x)` as that of a probability with no subscript.

    The subscript of `P_x(y)` is an intervention, and stays.
    """
    head, subscript, events, conditions = probability.children
    if subscript is None:
        return probability
    if subscript.data == "labels":
        about, given = (part.children for part in subscript.children)
    else:
        letter = subscript.data == "letter"
        about, given = [bare_event(subscript.children[0])] if letter else subscript.children, []
        about = [part for label in about for part in _split_joined_label(label, names)]
        if head.text not in _DENSITIES and not _names_events(about, events.children, names):
            return probability
    arguments = [*events.children, *(conditions.children if conditions else ())]
    if conditions and not given:
        given = arguments[len(events.children) :]
        return _probability(head, _pair_with_arguments(head, about, events.children, names), given)
    filled = _pair_with_arguments(head, [*about, *given], arguments, names)
    if conditions and len(events.children) != len(about):
        raise ParseFault(head, "the bar stands elsewhere in the subscript than in the brackets")
    return _probability(head, filled[: len(about)], filled[len(about) :])


def _probability(head: Token, events: list[Branch], given: list[Branch]) -> Branch:
    """Return the tree of `P(events | given)`."""
    if not events or any(event.data != "event" for event in events):
        raise ParseFault(head, "a density is written f(y | x), or f_{Y | X}(y | x)")
    conditions = Branch("conditions", given) if given else None
    return Branch("probability", [head, None, Branch("events", events), conditions])


def _split_joined_label(label: Branch, names: Names) -> list[Branch]:
    """Split a subscript such as the `XY` of `f_{XY}` into one tree for each variable."""
    word = bare_word(label)
    return [*map(bare_event, split_run(names, word, in_braces=True))] if word else [label]


def _names_events(labels: Sequence[Branch], events: Sequence[Branch], names: Names) -> bool:
    """Whether the subscript `labels` names the variables, as in `p_X(x)`, and sets nothing."""
    words = [first_token(label) for label in labels]
    if any(label.data != "event" or label.children[1] is not None for label in labels):
        return False
    if not words or words[0].within == "_<":
        return False
    if not all(names.find(word) == (word.text, "") for word in words):
        return False
    written = [first_token(event) for event in events]
    about = [names.matches(word.text) for word in written]
    return any(word.form == "numeral" for word in written) or [words[0].text] in map(list, about)


def _pair_with_arguments(
    head: Token, labels: Sequence[Branch], arguments: Sequence[Branch], names: Names
) -> list[Branch]:
    """Return the subscript's variables as events. Those with no value take `arguments` in turn."""
    unset = [label for label in labels if label.data == "event" and label.children[1] is None]
    if len(unset) != len(arguments):
        counts = f"{len(unset)} variables with no value, and the brackets give {len(arguments)}"
        raise ParseFault(head, f"the subscript of this density names {counts}")
    filled = {}
    for label, argument in zip(unset, arguments, strict=True):
        name, value = first_token(label), bare_word(argument)
        variable = names.variable((split_subscript(names, name) or [name])[0])
        if value is None or not (value.form == "numeral" or variable in names.matches(value.text)):
            expected = f"{names.symbol(variable).name} or a number"
            raise ParseFault(first_token(argument), f"expected a value of {variable}: {expected}")
        filled[label] = Branch("event", [label.children[0], argument.children[0]])
    return [filled.get(label, label) for label in labels]


def group_integrals(parts: Sequence[Branch], names: Names) -> list[Branch]:
    """Return a term's factors, with each stretch from an integral sign to its `dx` as one part.

    Differentials that follow each other make one integral, however many signs stand before them.
    """
    found: list[Branch] = []
    opened: list[int] = []
    parts = [_as_signed_measure(part, names) or part for part in parts]
    for part in parts:
        if _undivided(part).data == "integral_sign":
            opened.append(len(found))
        if part.data != "differential":
            found.append(part)
            continue
        if opened:
            _close(found, opened.pop())
        if not found or not isinstance(integral := _undivided(found[-1]), Integral):
            raise ParseFault(first_token(part), "this differential has no integral sign of its own")
        _add_differential(integral, part.children[1], names)
        if not integral.body and (part is not parts[-1] or not integral.measures):
            raise ParseFault(first_token(part), "write what is integrated before its differential")
    for at in opened:
        sign = _undivided(found[at])
        if sign.children[1] is None or any(part.data == "differential" for part in parts):
            raise ParseFault(first_token(sign), "this integral has no differential, such as dx")
        found[at] = _in_place_of(found[at], Branch("sum", sign.children))
    return found


def _as_signed_measure(part: Branch, names: Names) -> Branch | None:
    """Rewrite `{dF(m | x) - dF(m | w)}` as one differential of a difference; else return None."""
    if part.data != "group" or part.children[0].data != "expression":
        return None
    terms, signs = [], []
    for term in part.children[0].children:
        inner = term.children[0] if term.data == "negation" else term
        if inner.data != "differential" or not isinstance(inner.children[1], Branch):
            return None
        measure = resolve_density_subscript(inner.children[1], names)
        terms.append(measure if inner is term else Branch("negation", [measure]))
        signs.append(inner.children[0])
    return Branch("differential", [signs[0], Branch("expression", terms)])


def _close(found: list[Branch], at: int) -> None:
    """Replace the integral sign `found[at]` and all that follows it by one `Integral`."""
    (sign, subscript), body = _undivided(found[at]).children, found[at + 1 :]
    doubled = len(body) == 1 and isinstance(body[0], Integral)
    integral = cast(Integral, body[0]) if doubled else Integral("integral", [sign], body)
    integral.ranges += [subscript] if subscript else []
    found[at:] = [_in_place_of(found[at], integral)]


def _undivided(part: Branch) -> Branch:
    """Return the divisor itself if `part` is a slash with its divisor, and otherwise `part`."""
    return cast(Branch, part.children[1]) if part.data == "divisor" else part


def _in_place_of(part: Branch, new: Branch) -> Branch:
    """Return `new` as a replacement for `part`, keeping the slash if `part` is a divisor."""
    return Branch("divisor", [part.children[0], new]) if part.data == "divisor" else new


def _add_differential(integral: Integral, of: Branch | Token, names: Names) -> None:
    """Add the index of `dx`, or the indices and the measure of `dF(x)`, to `integral`."""
    if isinstance(of, Token):
        if of.text in ("P", "F") and not names.knows(of.text):
            raise ParseFault(of, f"say what this is the distribution of, as in d{of.text}(x)")
        integral.indices.append(bare_event(of))
        return
    if of.data == "expression":
        # Each further term must be a density of the first one's indices, which the reader checks.
        first = of.children[0]
        measure = first.children[0] if first.data == "negation" else first
    else:
        of = measure = resolve_density_subscript(of, names)
    integral.measures.append(of)
    for event in measure.children[2].children:
        if event.data != "event":
            raise ParseFault(first_token(event), "a differential is written dx, or dF(x)")
        variable, value = event.children
        integral.indices.append(Branch("event", [value or variable, None]))
