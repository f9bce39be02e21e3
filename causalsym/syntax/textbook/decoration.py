"""Removing the LaTeX that decorates a formula: colours, boxes, strokes and labelled braces.

The command, its colour and its label are blanked, and the mathematics inside is kept. A label that
is mathematics too is handed to the caller, or refused.
"""

import re
from typing import NamedTuple

from causalsym.syntax.source import ParseFault, blanked, two_readings
from causalsym.syntax.tex import QUOTED, WRAPPERS, brace_pairs

_COLOURED = ("color", "textcolor", "colorbox")
_LABELLED = {"underbrace": "_", "overbrace": "^", "underbracket": "_", "overbracket": "^"}
_PLAIN = ("boxed", "fbox", "mathclap", "mathllap", "mathrlap", "smash", "lefteqn", "ensuremath")
_STROKES = "[bx]?cancel|cancelto"
STRUCK = re.compile(rf"\\(?:{_STROKES})(?![A-Za-z])")
_COMMANDS = rf"\\({'|'.join((*_COLOURED, *_LABELLED, *_PLAIN, _STROKES))})(?![A-Za-z])"
_ANY = re.compile(_COMMANDS)
_COMMAND = re.compile(rf"{_COMMANDS}(?:\s*\[[\w. ]*\])*|{QUOTED}|\\.", re.DOTALL)
_ARGUMENT = re.compile(r"\s*\{")
_COLOUR = re.compile(r"\s*\{[\w#!.-]+(?:, ?[\w.]+)*\}")
_LABEL = re.compile(r"\s*([_^])\s*(?:\\(?:text|math|mbox)[a-z]*\s*(?=\{))?(?:(\{)|\\[A-Za-z]+|\w)")
_TAKES_BRACES = re.compile(rf"(?:[_^]|\\(?:.?frac|(?:over|under)line|bar|{WRAPPERS.pattern}))$")
_FRACTION = re.compile(r"\\.?frac\s*(?=\{)")
_SIGN_OR_BRACKET = re.compile(r"_<|->|[a-z]{2}-[a-z]{2}|[-+−([{)\]}>]")
_SPACE = r"(?:[\s&$~]|\\[,;:! ]|\\\\|\\(?:q?quad|left|right|[bB]igg?[lr]?|nonumber)(?![A-Za-z]))*"
_TERM_STARTS = re.compile(
    rf"(?:^|[-+=(\[,|:]|\{{|\\(?:mid|begin\{{[\w*]+\}}))(?<![-−]){_SPACE}$", re.MULTILINE
)
_TERM_ENDS = re.compile(
    rf"{_SPACE}(?:$|[-+−=)\]}}.,;|]|by\b|\\(?:[]}})]|mid|end|tag|label|text\s*\{{[^{{}}]* ))",
    re.MULTILINE,
)
_SIGN_ALONE = re.compile(r"\s*(?:[=<>≤≥⫫⊥]+|\\(?:[lg]eq?|in|perp)(?:\\!|\\perp|\s)*)\s*")
_NEARBY = 80
"""Characters searched for what stands just before a decoration."""


_MATHEMATICS = re.compile(
    r"[=<>≤≥≠≈≡≔⫫⊥]|\\(?:[lgn]eq?|[lg]t|[lg]eq(?:q|slant)|approx|equiv|perp|to|sum|.?frac)(?![A-Za-z])"
    r"|^[\s$-]*[0-9][0-9./\s$]*$|(?<![A-Za-z])(?:[PE]|Pr)\}?(?:\\left)?[(\[]"
)


class Label(NamedTuple):
    """The spans of a formula and of its label, which is at a brace or in a `\\cancelto`."""

    formula: tuple[int, int]
    words: tuple[int, int]


def holds_mathematics(label: str) -> bool:
    """Whether the text of a label has a relation, a sum, a fraction or a term, or is a number."""
    return bool(_MATHEMATICS.search(label))


def without_decoration(text: str, labels: list[Label] | None = None) -> str:
    """Return `text` with the decorating commands blanked, so that positions do not move.

    For the steps of a derivation, the caller passes a list that collects the `labels`. With no
    list, a `\\cancel` or a label with mathematics is refused.
    """
    if not _ANY.search(text):
        return text
    in_steps, seen = labels is not None, [] if labels is None else labels
    closing = brace_pairs(text)
    divisors = {closing.get(found.end(), -1) for found in _FRACTION.finditer(text)}
    spans: list[tuple[int, int]] = []
    groups: list[tuple[int, int]] = []
    for found in _COMMAND.finditer(text):
        command, (start, end) = found[1], found.span()
        if not command:
            continue
        if "cancel" in command and not in_steps:
            raise ParseFault(start, f"\\{command} belongs in a step of a derivation; leave it out")
        words = None
        if command == "cancelto" and (value := _ARGUMENT.match(text, end)):
            end = closing.get(value.end() - 1, end - 1) + 1
            words = value.end(), end - 1
        if command in _COLOURED:
            if not (colour := _COLOUR.match(text, end)):
                raise ParseFault(start, f"\\{command} needs a colour, as in \\{command}{{red}}")
            end = colour.end()
        spans.append((start, end))
        if (argument := _ARGUMENT.match(text, end)) and argument.end() - 1 in closing:
            groups.append((argument.end() - 1, closing[argument.end() - 1]))
            after = groups[-1][1] + 1
            if "cancel" in command and _SIGN_ALONE.fullmatch(text, argument.end(), after - 1):
                raise ParseFault(
                    start,
                    "a struck sign is no step; write = to get a model in which the sides differ",
                )
            label = _LABEL.match(text, after)
            if label and label[1] == _LABELLED.get(command):
                spans.append((after, closing.get(label.start(2), label.end() - 1) + 1))
                words = (label.end(), spans[-1][1] - 1) if label[2] else (label.end(1), label.end())
            elif label and command in _LABELLED:
                raise two_readings(
                    after, label[0].strip(), "(...)^2", f"a label after {_LABELLED[command]}"
                )
            seen += [Label((argument.end(), after - 1), words)] if words else []
        elif command != "color":
            raise ParseFault(start, f"\\{command} needs its formula in braces that match")
        if command == "color" and (opening := _scope_of_colour(text, start, divisors)) in closing:
            groups.append((opening, closing[opening]))
    for _, words in () if in_steps else seen:
        if holds_mathematics(text[slice(*words)]):
            advice = "only a step of a derivation has such labels checked; leave it out"
            raise ParseFault(words[0], f"this label is mathematics, and {advice}")
    labelless = blanked(text, spans)
    plain = blanked(labelless, [(at, at + 1) for group in groups for at in group])
    for opening, end in groups:
        if labelless[opening] == "{":
            _refuse_unseen_brackets(plain, opening, end, closing)
    return plain


def _scope_of_colour(text: str, command: int, divisors: set[int]) -> int:
    """Return the position of the brace in `{\\color{red} ...}`, if it only limits the colour.

    The result is -1 if there is no such brace, or if another command takes it as an argument.
    """
    first = max(command - _NEARBY, 0)
    before = text[first:command].rstrip()
    outside = before[:-1].rstrip()
    needed = _TAKES_BRACES.search(outside) or first + len(outside) - 1 in divisors
    return first + len(before) - 1 if before.endswith("{") and not needed else -1


def _refuse_unseen_brackets(plain: str, opening: int, end: int, closing: dict[int, int]) -> None:
    """Refuse `-\\underbrace{A - B}`: it prints as -A - B, and may be meant as -(A - B)."""
    first = max(opening - _NEARBY, 0)
    if _TERM_STARTS.search(plain, first, opening) and _TERM_ENDS.match(plain, end):
        return
    depth, place = 0, opening + 1
    while found := _SIGN_OR_BRACKET.search(plain, place, end):
        place = closing.get(found.start(), found.end() - 1) + 1
        if found.start() not in closing:
            depth += (found[0] in ("(", "[", "{", "_<")) - (found[0] in ")]}>")
        if found[0] in "+-−" and not depth:
            what = "a decorated sum of terms beside a factor or a minus sign"
            raise two_readings(opening, what, "C (A + B)", "C A + B")
