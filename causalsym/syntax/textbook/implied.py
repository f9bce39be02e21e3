"""Which variables a text means when there is no graph to ask.

Every word then implies a variable, so a parameter, a function, an index or a product such as `ZY`
would silently become one. The text as a whole is the evidence: a word that stands where only a
variable can stand is one. A word that stands only in doubtful places is refused.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from causalsym.syntax.glued import split_level, split_run, split_subscript
from causalsym.syntax.names import ERRORS, SHORT, Names, has_unit_index
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings
from causalsym.syntax.trees import Branch, bare_word, first_token

_INDICES = ("i", "j", "k", "n")
"""Letters that count units or times far more often than they are values of a treatment."""
_LATIN = re.compile(r"[a-z][0-9]*")
_NUMBERED = re.compile(r"([A-Za-z])(_?)([0-9]+)")
_RUN = re.compile(r"(?:[A-Za-z][0-9]*){2,5}")
_WITH_SUFFIX = re.compile(r"(.+?)\.?([01]+[ij]?|[ij][01t]?|i?obsi?|2)")
_DECLARE = "add a graph: line that has it"

_PLACES = {
    "events": "event",
    "conditions": "event",
    "arguments": "event",
    "side": "event",
    "do": "event",
    "sum": "event",
    "integral_sign": "skip",
    "cut_graph": "skip",
    "typed": "skip",
    "negative": "skip",
    "indicator": "mean",
    "compared": "mean",
    "function": "event",
    "comparison": "skip",
}
"""For a rule of the grammar, the place of the words inside it."""


class Mention(NamedTuple):
    """One occurrence of a word that may spell a variable, and the kind of place where it stands."""

    word: Token
    place: str
    """"factor" (outside E and P), "mean", "event", "setting" (in a subscript) or "value"."""
    world: bool = False
    """Whether the word has a subscript or arguments of its own."""
    called: bool = False
    """Whether arguments in brackets follow the word."""
    alone: bool = False
    """Whether the word is the whole content of a subscript or of a mean."""
    in_word: bool = False
    """Whether this is one of three letters that may as well be a word, such as "pre"."""
    style: str = ""
    """The sign before the word's own script or arguments: "_", "^", "_<", "(" or none."""


class Implied:
    """The variables that several formulas imply together, which are also recorded in `names`.

    `whole` says that the formulas are a whole derivation. One formula alone may lack evidence that
    its neighbours would give, so it is doubted less.
    """

    def __init__(self, trees: Sequence[Branch], names: Names, *, whole: bool) -> None:
        self.names, self.whole = names, whole
        self.mentions = {tree: list(_mentions(tree, names)) for tree in trees}
        every = [mention for found in self.mentions.values() for mention in found]
        random = self._random_greek(every)
        self.lone = {m.word.text for m in every if m.alone} - {
            m.word.text for m in every if not m.alone
        }
        """The words that are only ever all that a mean holds."""
        every = [m for m in every if m.word.form != "greek" or self._variable(m.word) in random]
        self.in_events = self._variables(every, "event") | names.declared
        self.variables = self.in_events | self._variables(every, "mean") | random
        self.variables |= {
            self._variable(m.word)
            for m in every
            if m.place == "factor" and m.word.text[:1].isupper()
            if m.world or m.word.text in names.habits.with_unit_index
        }
        in_formulas = [m for m in every if m.place != "event" or not m.word.within]
        self.only_summed = self.variables - names.declared
        """The variables that appear only as indices of sums and in subscripts."""
        self.only_summed -= self._variables(in_formulas, "event", "mean", "factor")
        self.uncalled = self._variables([m for m in every if not m.called], "event", "mean")
        others = {m.word.text for m in every if m.place != "factor" or not m.called}
        self.distributions = {*"FGHS"} - others - self.in_events
        """The letters that may name a distribution or a survival function, as in `F(y)`."""
        self.levels = {m.word.text for m in every if m.place == "value" and m.word.form == "bare"}
        self.constants: set[str] = set()
        """The letters whose digits may be levels, or may number constants such as `K_0`."""
        self.unclear = self._resolve_numbered(every)
        """The letters whose digits may be levels or may be part of a name."""
        self.header = set(names.declared)
        names.declared |= {name for name in self.variables if SHORT.fullmatch(name)} | random

    def _random_greek(self, mentions: Sequence[Mention]) -> set[str]:
        """Return the Greek letters that the text shows to be variables, and not parameters."""
        return {
            self._variable(word)
            for word, place, _, _, alone, _, _ in mentions
            if word.form == "greek"
            if place == "event"
            or self.names.has(word.text)
            or has_unit_index(word.text)
            or (place == "mean" and alone and word.text.startswith(tuple(ERRORS)))
            or any(
                self._variable(m.word) == self._variable(word)
                for m in mentions
                if m.word.form != "greek"
            )
        }

    def _variable(self, word: Token) -> str:
        return self.names.matches(word.text)[0]

    def _variables(self, mentions: Sequence[Mention], *places: str) -> set[str]:
        """Return the variables that are mentioned in any of these kinds of place."""
        return {self._variable(m.word) for m in mentions if m.place in places}

    def _resolve_numbered(self, mentions: Sequence[Mention]) -> set[str]:
        """Decide for each letter whether `Y_1` is the variable Y1, or Y under treatment 1.

        Letters of the second kind go into `names.outcomes`. The undecided ones are returned.
        """
        names = self.names
        numbered: dict[str, list[tuple[Mention, re.Match[str]]]] = {}
        for mention in mentions:
            found = _NUMBERED.fullmatch(mention.word.underscored)
            if found and mention.word.form == "bare" and mention.place != "value":
                numbered.setdefault(found[1].upper(), []).append((mention, found))
        declared = {found[1] for name in names.declared if (found := _NUMBERED.fullmatch(name))}
        plain = self.variables | self._variables(mentions, "setting")
        levels = names.bare_levels(names.treatments)
        timed = any(map(_NUMBERED.fullmatch, names.treatments))
        has_calls = any(m.called and m.word.text.isupper() for m in mentions)
        styles = {m.style for m in mentions if m.word.text[:1].isupper()}
        # Beside Y(1) or Y^a, the L_0 and L_1 of a text with no plain L are two covariates.
        is_styled_otherwise = "_" not in styles and not styles.isdisjoint("(^")
        unclear = set()
        for letter, uses in numbered.items():
            if letter in declared or not any(found[2] for _, found in uses):
                continue
            digits = {found[3] for _, found in uses}
            is_name = not names.treatments or any(
                not found[2] or m.world or (found[1].islower() and m.place != "mean")
                for m, found in uses
            )
            fits = all(d in (levels or ()) or not d.strip("01") for d in digits)
            if is_name or (letter not in plain and timed and max(map(len, digits)) == 1):
                unclear |= {letter} & plain
            elif letter in plain or fits:
                is_outside = all(m.place == "factor" for m, _ in uses)
                if is_styled_otherwise and letter not in plain and not is_outside:
                    continue
                if has_calls and is_outside and letter not in plain:
                    self.constants.add(letter)
                names.outcomes.add(letter)
                self.variables.add(letter)
            elif levels is None and not is_styled_otherwise:
                unclear.add(letter)
        return unclear

    def check(self, tree: Branch) -> None:
        """Refuse the first word of `tree` that would invent a variable or an intervention."""
        for mention in self.mentions[tree]:
            word = mention.word
            if mention.place == "value" or word.form == "quoted":
                continue
            if word.form == "greek" and mention.place != "setting":
                if (stem := word.text.removesuffix("_i")) != word.text and stem in self.variables:
                    message = f"{word.text} and {stem} may be one variable; spell them alike"
                    raise ParseFault(word, f"{message}, or add a line  variables: {stem}")
                if self.names.is_parameter(word) and word.text in self.lone:
                    lines = (
                        f"variables: {word.text} (random)",
                        f"parameters: {word.text} (a number)",
                    )
                    raise two_readings(word, word.text, *lines)
                continue
            self._check_digits(word)
            self._doubt_lost_script(mention)
            if mention.place == "factor":
                is_side = bare_word(tree.children[0]) is word
                self._check_factor(mention, is_defined=is_side or tree.data == "equality")
            elif mention.place == "setting":
                self._check_setting(mention)
            else:
                self._check_variable(mention)

    def _doubt_lost_script(self, mention: Mention) -> None:
        """Doubt `Y1`, `Y2` and `Yobs` beside Y, which may have lost a script or a square."""
        word, names = mention.word, self.names
        found = word.form == "bare" and _WITH_SUFFIX.fullmatch(word.underscored)
        if not found or self._variable(word) in (*names.listed, *names.treatments):
            return
        stem, digits = found[1], found[2].strip("ijtobs")
        if names.matches(stem)[0] in self.variables and not (digits and mention.world):
            usual = f"{stem}({digits})" if digits else stem
            usual += " with a treatment: line" * bool(digits and not names.treatments)
            usual = f"{stem}^2" if digits == "2" else usual
            line = f"variables: {word.text} (another variable)"
            names.doubt(two_readings(word, word.text, usual, line))

    def _check_digits(self, word: Token) -> None:
        """Refuse a numbered word such as `Y_1` whose digits the text leaves ambiguous."""
        found = _NUMBERED.fullmatch(word.underscored)
        if found and found[1] in self.constants:
            name = word.underscored
            lines = f"parameters: {name} (a number)", f"variables: {found[1]} (a potential outcome)"
            raise two_readings(word, name, *lines)
        if found and found[2] and word.form == "bare" and found[1].upper() in self.unclear:
            letter, digits = found[1], found[3]
            level = f"{letter.upper()}({digits}), with a line such as  treatment: X"
            if self.names.treatments:
                times = f"{letter}_0 and {letter}_1 with no plain {letter}"
                level = f"{letter}({digits}); for two periods, write  {times}"
            if self.names.treatments and letter.islower():
                level = f"{letter.upper()}({digits}), or add a line  variables: {letter}"
            name = f"{letter}{digits} (another variable)"
            fault = two_readings(word, word.underscored, name, level)
            line = f". A line  variables: {letter}_{digits}  also makes it a variable"
            raise ParseFault(word, fault.message + line * self.whole)

    def _check_factor(self, mention: Mention, *, is_defined: bool) -> None:
        """Refuse or doubt a word in arithmetic that is not a value of any variable in the text.

        `is_defined` says that the word is a whole side, or stands in an assumed equation.
        """
        word = mention.word
        if mention.called and word.text in self.distributions:
            lines = f"let: {word.text}(x) = ...", f"variables: {word.text} (a potential outcome)"
            self.names.doubt(two_readings(word, f"{word.text}(...)", *lines))
        if mention.world or self._variable(word) in self.variables:
            return
        if word.text[:1] in self.names.outcomes and _NUMBERED.fullmatch(word.underscored):
            return
        if word.marks and word.text in self.levels:
            return
        # A stray letter is harmless in algebra. In an assumption, or as a whole side, it is a name.
        is_symbol = _LATIN.fullmatch(word.text.replace("_", "")) and not (is_defined and self.whole)
        is_word = word.text.isascii() and word.text.islower() and len(word.text) > 2
        shown = clipped(word.underscored)
        fault = ParseFault(
            word,
            f"{shown} is not a value of any variable here: add a line  let: {shown} = ...,  "
            f"parameters: {shown}  or  variables: {shown}",
        )
        if not (is_symbol or (is_word and not self.whole)):
            raise fault
        if self.whole:
            self.names.doubt(fault)

    def _check_setting(self, mention: Mention) -> None:
        """Refuse a subscript that is likely an index or a label, as in `Y_j` and `Y_{pre}`."""
        word = mention.word
        text, variable = word.text, self._variable(word)
        if word.within == "_" and variable in self.only_summed:
            readings = f"x with no {text} (an index)", f"X_<{text}> (a counterfactual)"
            self.names.doubt(two_readings(word, f"x_{text} in a sum over {text}", *readings))
        if word.within == "_<" or variable in self.variables or self._is_level(text):
            return
        doubts = (
            text in _INDICES,
            mention.in_word,
            not _LATIN.fullmatch(text.lower().replace("_", "")),
            text == "c" and word.within == "^",
            text in self.levels,
            mention.alone and bool(self.names.treatments),
        )
        if any(doubts):
            shown, name = clipped(text), clipped(variable)
            advice = "use the treatment's own letter" if self.names.treatments else _DECLARE
            label = "old" if mention.in_word else shown
            advice += f"; a name such as Y_{{{label}}} needs a line  variables: Y_{{{label}}}"
            raise ParseFault(
                word,
                f"{shown} here would set a variable {name} that appears nowhere else: "
                f"write  {name}={shown}  if that is meant, or {advice}",
            )

    def _is_level(self, text: str) -> bool:
        return any(text in self.names.levels.get(name, ()) for name in self.names.treatments)

    def _check_variable(self, mention: Mention) -> None:
        """Refuse a word in an event or a mean that may be a function, a parameter or a product."""
        word = mention.word
        text, variable = word.text, self._variable(word)
        if variable in self.header:
            return
        is_letter = bool(SHORT.fullmatch(text)) and not (text.isascii() and text[0].isupper())
        is_function = is_letter or text in ("do", "set", "see")
        if is_function and mention.called and variable not in self.uncalled:
            advice = f"add a line  let: {text}(X) = ..., or give a potential outcome a capital"
            raise ParseFault(word, f"{clipped(text)}(...) looks like a function; {advice}")
        only_in_means, is_greek = variable not in self.in_events, is_letter and not text.isascii()
        if only_in_means and word.form == "whole" and " " in text.strip() and not mention.alone:
            self.names.doubt(
                two_readings(word, clipped(text), "a condition after |", "a variables: line")
            )
        if only_in_means and is_greek and (text.islower() or not mention.alone):
            if text == "Δ":
                lines = "let: ΔY = Y_1 - Y_0  or  let: ΔY(d) = Y_1(d) - Y_0(d)"
                advice = f"for a change, add a line such as  {lines}; for a number,  parameters: Δ"
                raise ParseFault(word, f"Δ may be a parameter or an operator; {advice}")
            lines = f"parameters: {text},  variables: {text}  or a let: line"
            raise ParseFault(word, f"{text} may be a parameter or an operator; add  {lines}")
        stem = text.partition("_")[0]
        if word.form == "bare" and _RUN.fullmatch(stem):
            letters = [found[0] for found in SHORT.finditer(stem)]
            known = all(self.names.matches(letter)[0] in self.variables for letter in letters)
            in_capitals = not re.search("[a-z]{2}", stem) and not stem[1:].islower()
            if (known and (in_capitals or len(letters) == 2)) or (only_in_means and in_capitals):
                apart = (" " if mention.place == "mean" else ", ").join(letters)
                raise two_readings(word, stem, apart, f'"{stem}" (one variable)')


def _mentions(root: Branch, names: Names) -> Iterator[Mention]:
    """Yield each word of the tree that may spell a variable, in the order written."""
    definitions = root.children[-1] if root.data != "comparison" else None
    defined = {first_token(part).text for part in definitions.children} if definitions else set()
    waiting: list[tuple[Branch | Token | None, str, bool]] = [(root, "factor", False)]
    while waiting:
        tree, place, alone = waiting.pop()
        if isinstance(tree, Branch) and (tree.data, place) != ("events", "mean"):
            place = _PLACES.get(tree.data, place)
        if not isinstance(tree, Branch) or place == "skip":
            continue
        parts = tree.children
        places = [place] * len(parts)
        if tree.data in ("variable", "letter"):
            word, *scripts = parts
            if word.text in defined and scripts and scripts[1]:
                places = ["event"] * len(parts)
            else:
                yield from _mentions_in_word(word, place, scripts, alone, names)
                places = ["setting"] * len(parts)
        elif tree.data in ("path", "differential"):
            yield from (
                Mention(p, "event") for p in parts[tree.data != "path" :] if type(p) is Token
            )
        elif tree.data == "event" and place == "mean":
            places = ["skip" if _is_value(parts[0]) else "event", "value"]
        elif tree.data == "compared":
            places = ["value" if _is_value(part) and len(parts) > 2 else "mean" for part in parts]
            places[1] = "mean" if len(first_token(parts[1]).text) > 1 else places[1]
        elif tree.data == "event" and parts[1] is not None:
            name, value = (first_token(part).underscored for part in parts)
            places = [
                "event",
                "setting" if value.startswith(f"{name}_") and place == "setting" else "value",
            ]
        elif tree.data in ("probability", "effect"):
            places = ["setting"] * len(parts)
        elif tree.data == "expectation":
            places = ["skip", "skip", "mean", "event"]
        elif tree.data == "moment":
            places = ["mean"] * len(parts)
        elif tree.data in ("named_number", "named_variable"):
            places = ["skip", "event", "factor" if tree.data == "named_number" else "event"]
        only = tree.data in ("variable", "expectation", "moment", "probability") or (
            alone
            and (tree.data == "event" or (tree.data in ("call", "settings") and not parts[1:]))
        )
        waiting += [(part, at, only) for part, at in zip(parts[::-1], places[::-1], strict=True)]


def _is_value(tree: Branch | Token) -> bool:
    """Whether a side of a relation is one word in lower case: a symbol or a level."""
    word = bare_word(tree) if isinstance(tree, Branch) else None
    return word is not None and word.form != "greek" and not word.text[:1].isupper()


def _mentions_in_word(
    word: Token, place: str, scripts: list[Branch | None], alone: bool, names: Names
) -> Iterator[Mention]:
    """Yield the mentions in one word, which may run several together, as `Y_x` and `xz` do."""
    if place == "setting" and (level := split_level(names, word)):
        word, alone = level[1], False
    if names.find(word) is None:
        return
    world, called = any(scripts), bool(scripts and scripts[1])
    style = "(" * called
    if scripts and scripts[0] and scripts[0].children:
        style = first_token(scripts[0]).within
    if (
        not (scripts and scripts[0])
        and place != "value"
        and (parts := split_subscript(names, word))
    ):
        yield from _mentions_in_word(parts[1], "setting", [], True, names)
        word, world, style = parts[0], True, "_"
    if place in ("setting", "event"):
        *run, word = split_run(names, word, in_braces=word.within in ("_", "^"))
        yield from (Mention(letter, place, in_word=len(run) > 1) for letter in run)
        alone = alone and not run
    is_nested = world or (word.text[:1].isupper() and bool(_NUMBERED.fullmatch(word.underscored)))
    if is_nested and (place == "setting" or (place == "value" and world)):
        place = "event"
    yield Mention(word, place, world, called, alone, style=style)
