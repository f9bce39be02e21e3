"""The symbol table of the parser: which variable, parameter or definition a word spells.

`Names` is shared by all the formulas of one text. It also counts doubtful readings. A reading is
doubtful when the author may have meant something else: a step can be proved under it, but if a step
is refuted the text is read again strictly, and refused.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from typing import TypeVar

from causalsym.errors import suggestion
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, walk
from causalsym.language.terms import Expr, Level, Symbol, Value
from causalsym.syntax.habits import Habits, habits_of
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings

T = TypeVar("T")

MAX_EXPANSION = 50_000
_TOO_LONG = (
    "histories, products, powers and definitions expand past the limit of {} words and signs"
)

SHORT = re.compile(r"([^\W\d_])(?:_?([0-9]+))?")
"""A letter, perhaps with an index: x, Z1, w_2."""
_VARIABLE_I = re.compile(
    r"(?<![\w\\])(?:I(?!\w|\}?\s*(?:[(\[{]|\\(?:\{|left|[bB]ig)))|(?<=do\()i\b|i(?=\s*=\s*i\b))"
)
"""What shows that I is a variable. `I(A=a)` is an indicator."""
_LETTER = re.compile(r"(?<![A-Za-z\\])(?![EPI]\}?\s*[(\[{\\_])[A-Z][0-9]*(?![A-Za-z])")
_UNAPPLIED = re.compile(
    r"(?<![A-Za-z\\])[A-Z](?![a-z]|\}?\s*(?:\\left|\\[bB]igg?l?)?\\?[(\[{]"
    r"[^()\[\]=]{0,40}?(?:[A-Z](?![\w{}]*+\s*=)|[a-z]\}?_i\b"
    r"|\\(?:var)?(?:epsilon|eta|nu|xi|hat|tilde|textsc)))"
)
_V_OF_A_LETTER = re.compile(r"V\(([a-z])\)")
_MEAN = re.compile(r"(?<![A-Za-z])[E𝔼](?![A-Za-z])")
GLUED_INDEX = re.compile(r"(?<![\w\\])([A-DF-HJ-OQ-Z])([0-9]?i|i[0-9])(?!\w)")
"""A capital with the unit's index, and perhaps a level, on the line: `Di`, `Y1i`."""
_SEPARATORS = re.compile(r"[\s_.,^{}]")
LONGEST_RUN = 200
_MARKS_IN_NAMES = 3
_habits_of_formula = lru_cache(maxsize=1)(habits_of)


ERRORS = "εϵηνξυζ"
"""The Greek letters that stand for random errors at least as often as for numbers."""
_INDEXED = re.compile(
    r".+?_\{?(?:[0-9]*[jgt]?,?i(?!tt|s\b),?[0-9cgjkst,]*|\w?[(\[]i[)\]])\}?(?:\^.*)?"
    r"|.+\^\{?\(?i\)?\}?"
)
"""The unit's index, alone or with that of a time or a group, as in `β_it` and `α_{g(i)}`."""


def is_greek(text: str) -> bool:
    """Whether `text` starts with a single lower-case Greek letter, with or without an accent."""
    return bool(re.match(r"[α-ωϵϑϕ][\u0300-\u036f]*+(?![^\W_])", text))


def has_unit_index(text: str) -> bool:
    """Whether a name carries the index of a unit, as `β_i` and `α_{g(i)}` do."""
    return bool(_INDEXED.fullmatch(text))


def is_implicit_parameter(text: str) -> bool:
    """Whether the name `text` is read as a parameter without being declared.

    Greek letters are, except those that usually stand for errors and those with a unit's index.
    """
    return is_greek(text) and text[0] not in ERRORS and not has_unit_index(text)


@dataclass(eq=False)
class Definition:
    """What a `let:` or a `parameters:` line says of one name."""

    name: str
    """The name. It ends in `_` if its subscript is its first argument, as in `μ_z(X)`."""
    formals: list[Token] = field(default_factory=list)
    """The formal arguments, each of which spells a variable."""
    labels: tuple[str, ...] = ()
    """The Greek arguments that only tell functions apart, as the α of `e(X, α)` does."""
    meaning: Callable[[], tuple[list[Symbol], Expr]] | None = None
    """A function that returns the symbols of the formals and the body. None for a parameter."""
    given: list[Token] | None = None
    """For a named distribution such as `P^*(.) = P(. | S=1)`, the conditions that it adds."""
    unlisted: Sequence[Symbol] = ()
    """The symbols in the body that are not arguments, as is the x of `e = P(A=1 | x)`."""
    is_parameter: bool = False
    is_average: bool = False
    """Whether the body starts with a probability or a mean."""
    is_constant: bool = False
    """Whether the body is an unconditional probability or mean, the same in every unit."""
    is_random: bool = False
    """Whether the body starts with a random variable, so that the name may have a unit's index."""
    is_indicator: bool = False
    """Whether the body is one indicator, so that its value is 0 or 1."""

    @property
    def has_bar(self) -> bool:
        """Whether a bar separates the arguments, as in `g(a | X)`. The last label says where."""
        return any(label.startswith("|") for label in self.labels)

    @property
    def key(self) -> str:
        """The name with its number of arguments and its labels, which identifies the definition."""
        return f"{self.name}({len(self.formals)}, {', '.join(self.labels)})"

    @property
    def shape(self) -> str:
        """The name with its arguments as messages show it, such as `g(a | X)`."""
        parts = [*(word.spelled for word in self.formals), *self.labels]
        if self.has_bar:
            parts.insert(int(parts.pop()[1:]), "|")
        inside = ", ".join(parts).replace(", |,", " |")
        return self.name + ("(.)" if self.given is not None else f"({inside})" * bool(inside))


@dataclass
class Names:
    """The variables, levels and definitions that a text may mention, and what it has shown so far.

    With no graph, every word implies a variable.
    """

    graph: Diagram | None
    treatments: tuple[str, ...] = ()
    """The variables that bare levels such as the 1 of `Y(1)` set. By default, the exposures."""
    mediators: tuple[str, ...] = ()
    """The last few `treatments`, which are set only by levels that the others leave over."""
    passed_over: dict[tuple[str, str], str] = field(default_factory=dict)
    """Maps (outcome, treatment that a bare level may set) to the later one that it may set too."""
    sets_first: bool = False
    """Whether a bare level that may set either of two treatments is read as setting the first."""
    written_orders: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """Maps two treatments to the outcomes whose subscripts name them in that order."""
    assigned_orders: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """Maps two treatments to the outcomes whose bare levels were given to them in that order."""
    levels: Mapping[str, tuple[Level, ...]] = field(default_factory=dict)
    constants: Mapping[str, int] = field(default_factory=dict)
    """The whole numbers of `let:` lines."""
    declared: set[str] = field(default_factory=set)
    """With no graph, the variables that the header names."""
    listed: dict[str, str] = field(default_factory=dict)
    """Maps each variable of a `variables:` line to its spelling on that line."""
    glued: set[str] = field(default_factory=set)
    """The words such as `Yi` whose i the text shows to be the unit's index."""
    in_lower_case: set[str] = field(default_factory=set)
    """The listed variables that are never written as a capital, like the u of `Y = β X + u`."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    """Maps the t of `Y(t)` under `treatment: Z` to the marks of the symbol of Z that it means."""
    outcomes: set[str] = field(default_factory=set)
    """With no graph, the letters whose digits are levels: Y, if `Y_1` means `Y(1)`."""
    expansion: Budget = field(default_factory=lambda: Budget(MAX_EXPANSION, _TOO_LONG))
    """The budget for writing out histories and products, shared by all texts with these names."""
    definitions: dict[str, list[Definition]] = field(default_factory=dict)
    """The definitions by name. One name may have several, with different arguments."""
    numbers: dict[str, Token] = field(default_factory=dict)
    """The Greek letters read as parameters though no line declares them, with their first use."""
    coefficients: set[str] = field(default_factory=set)
    """The parameters that multiply or centre what their script spells: `β_x X`, `X - μ_X`."""
    sums_written: int = 0
    """How often a mean or an event has been spelled out as a sum."""
    letters: set[str] = field(default_factory=set)
    """The capitals that stand alone somewhere in the text, and so may be factors of `ZY`."""
    unapplied: set[str] = field(default_factory=set)
    """The capitals that stand somewhere without a random variable for an argument."""
    doubts: int = 0
    """The number of doubtful readings so far. A proof may rest on them, but no refutation."""
    is_strict: bool = False
    """Whether a doubtful reading is refused."""
    has_means: bool = False
    """Whether the text takes a mean anywhere."""
    is_old_level: Callable[[str, str], bool | None] = lambda variable, word: False
    """Tests whether the A of `T=A` is a level despite a variable A; None means only likely."""
    weighted: dict[tuple[Expr, Expr], Expr] = field(default_factory=dict)
    """Maps (a mean given a comparison, the probability of that comparison) to their product."""
    habits: Habits = field(default_factory=Habits)
    is_derivation: bool = False
    """Whether the text is a derivation, in which a doubtful reading cannot go unnoticed."""
    numbered: dict[Symbol, Value] = field(default_factory=dict)
    """Maps each symbol that stands for a level, as `x_1` and Pearl's x' may, to that level."""
    shifted: dict[Symbol, tuple[Symbol, int, str]] = field(default_factory=dict)
    """Maps the symbol for a shifted value such as `t-1` to its base, offset and text."""
    _ancestors: dict[str, list[str]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.graph is not None and not self.treatments:
            # dagitty marks in alphabetical order, so a cause may be marked after its effect.
            marked = self.graph.roles["exposure"]
            causal = tuple(self.graph.ordered(marked))
            pairs = combinations(marked, 2) if marked != causal else ()
            is_reversed = any(b in self.observed_ancestors(a) for a, b in pairs)
            self.treatments = causal if is_reversed else marked

    def survey(self, texts: Sequence[str], small: Collection[str] = ()) -> None:
        """Record how all the texts use their capitals and means, before any of them is parsed.

        `small` has the words of the `variables:` lines.
        """
        for text in texts:
            if self.graph is None and _VARIABLE_I.search(text):
                self.declared.add("I")
            self.letters.update(_LETTER.findall(text))
            # The u of V(u) is a random variable too, where a variables: line lists it.
            text = _V_OF_A_LETTER.sub(lambda v: v[0].upper() if v[1] in small else v[0], text)
            self.unapplied.update(_UNAPPLIED.findall(text))
            self.has_means |= bool(_MEAN.search(text))
        glued = {found[0] for text in texts for found in GLUED_INDEX.finditer(text)}
        if len(glued) > 1 or any(word[0] in self.letters for word in glued):
            self.glued |= glued
            self.letters.update(word[0] for word in glued)

    def spelled_like(self, text: str) -> Sequence[str]:
        """Return the variables whose names differ from `text` only in case and separators.

        With no graph, the candidates are the variables of the `variables:` lines.
        """
        if self.graph is None:
            own = (name for name in self.listed if not SHORT.fullmatch(name))
            return [
                name
                for name in own
                if _without_case_or_separators(name) == _without_case_or_separators(text)
            ]
        return self._by_letters.get(_without_case_or_separators(text), ())

    @cached_property
    def _by_letters(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.graph.nodes if self.graph else ():
            found.setdefault(_without_case_or_separators(name), []).append(name)
        return found

    def has(self, text: str) -> bool:
        """Whether `text` spells a variable of the graph or, with no graph, of the header."""
        return self.knows(text) or not self.declared.isdisjoint(self.matches(text))

    def doubt(self, fault: ParseFault) -> None:
        """Count a doubtful reading, or raise `fault` if the text is being read strictly."""
        self.doubts += 1
        if self.is_strict:
            raise fault

    def habits_around(self, formula: str) -> Habits:
        """Return the habits of the whole derivation or, outside one, those of `formula` alone."""
        return self.habits if self.is_derivation else _habits_of_formula(formula)

    def is_known(self, text: str) -> bool:
        """Whether a word is a variable of the graph or a name of the header, and so not prose."""
        return self.knows(text) or text in self.definitions or text in self.constants

    def is_parameter(self, word: Token) -> bool:
        """Whether `word` is a Greek letter that names no variable."""
        return word.form == "greek" and not self.has(word.text)

    def define(self, definition: Definition, at: Token) -> None:
        """Add a definition. Raise a fault at `at` if its name is taken or varies between units."""
        others = self.definitions.setdefault(definition.name, [])
        if any(other.key == definition.key for other in others):
            raise ParseFault(at, f"{definition.shape} is defined twice")
        is_bare = not definition.formals or definition.name[0].isupper()
        if is_bare and definition.given is None and self.has(definition.name):
            raise ParseFault(at, f"{definition.name} spells a variable, so it cannot name a number")
        if definition.is_parameter and has_unit_index(definition.name):
            raise self.varying_parameter(at, definition.name, definition)
        root = definition.name.removesuffix("^2")
        others.append(definition)
        if all(self.definitions.get(name) for name in (root, f"{root}^2")):
            advice = f"to tie them, delete the second and write  assume: {root}^2 = ..."
            raise ParseFault(at, f"{root} and {root}^2 would be two unrelated names; {advice}")

    def varying_parameter(self, at: Token, name: str, declared: Definition) -> ParseFault:
        """Return the fault for a parameter that is written with the unit's index."""
        advice = "put it in the graph" if self.graph else f"list it on a line  variables: {name}"
        if declared.formals:
            advice = "write it as a potential outcome, such as Y(a)"
        message = f"{name} differs between units, so it is a random variable and no parameter"
        return ParseFault(at, f"{message}; {advice}, or leave out the i")

    def definition(self, word: Token) -> Definition:
        """Return the definition of a NAMED or FUNCTION token made by `textbook.named`."""
        options = self.definitions[word.text.rpartition("(")[0]]
        return next(option for option in options if option.key == word.text)

    def is_treatment(self, text: str) -> bool:
        """Whether `text` spells a treatment, in upper or lower case."""
        return any(name in self.treatments for name in self.matches(text))

    def observed_ancestors(self, name: str) -> list[str]:
        """Return a variable's observed proper ancestors in topological order, if any."""
        if self.graph is not None and name in self.graph.rank and name not in self._ancestors:
            found = walk([name], self.graph.parents).keys() - {name} - self.graph.hidden
            self._ancestors[name] = self.graph.ordered(found)
        return self._ancestors.get(name, [])

    def treatments_before(self, outcome: str) -> Sequence[str]:
        """Return the variables that a bare level of `outcome`, such as the 1 of `Y(1)`, may set."""
        if outcome in self.treatments:
            earlier = self.treatments[: self.treatments.index(outcome)]
            causes = self.observed_ancestors(outcome)
            return [name for name in self.treatments if name in earlier or name in causes]
        if self.treatments:
            return self.treatments
        causes = self.observed_ancestors(outcome)
        return causes if len(causes) == 1 else ()

    def bare_levels(self, treatments: Sequence[str]) -> list[str] | None:
        """Return the levels that a lone bare level may be if it sets one of `treatments`.

        Mediators do not count. None means any level, as some treatment has none declared.
        """
        causes = [name for name in treatments if name not in self.mediators]
        if any(name not in self.levels for name in causes):
            return None
        return [str(level) for name in causes for level in self.levels[name]]

    def knows(self, text: str) -> bool:
        """Whether `text` spells a variable of the graph. Always false with no graph."""
        return self.graph is not None and bool(self.matches(text))

    def matches(self, text: str) -> Sequence[str]:
        """Return the variables that `text` may spell: an exact name, or else those typed alike.

        With no graph, the result is the one variable that the word implies.
        """
        if self.graph is None:
            short = None if text[:1] in ERRORS else SHORT.fullmatch(text)
            return [short[1].upper() + (short[2] or "") if short else text.lower()]
        if text in self.graph.rank:
            return [text]
        if found := self.graph.in_any_case(text):
            return found
        others: list[str] = []
        if not text.isascii():
            others += unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)
            # NFKC would make the square in Y² the name Y2.
            if not any("<super>" in unicodedata.decomposition(c) for c in text):
                others.append(unicodedata.normalize("NFKC", text))
        if (short := SHORT.fullmatch(text)) and short[2]:
            others += [short[1] + short[2], f"{short[1]}_{short[2]}"]
        for other in others:
            if found := self.graph.in_any_case(other):
                return [other] if other in found else found
        return []

    def symbol(self, name: str, marks: str = "") -> Symbol:
        """Return the symbol for a value of the variable `name`, such as `x` or `x*`."""
        plain = self.graph.symbol(name) if self.graph else Symbol(name, name.lower())
        return Symbol(name, plain.name + marks) if marks else plain

    def find(self, word: Token) -> tuple[str, str] | None:
        """Return the variable that `word` spells and the marks left over, or else None."""
        if not word.text:
            return None
        if (
            self.graph is None
            and word.form in ("bare", "numeral")
            and word.text.startswith(tuple(".0123456789"))
        ):
            return None
        found = self.matches(word.text)
        if word.marks[:1] in ("*", "'") and word.form == "bare" and self.graph is not None:
            for count in range(min(len(word.marks), _MARKS_IN_NAMES), 0, -1):
                text, marks = word.text + word.marks[:count], word.marks[count:]
                if longer := self.matches(text):
                    is_starred = word.text in self.habits.starred and count == 1
                    if found and text not in longer and not is_starred:
                        marked = f'"{word.text}"{word.marks}'
                        raise two_readings(word, word.spelled, marked, f'"{longer[0]}"{marks}')
                    return _unique_name(word, longer), marks
        return (_unique_name(word, found), word.marks) if found else None

    def require(self, word: Token) -> tuple[str, str]:
        """Return the variable that `word` spells and the marks left over, or raise a fault."""
        found = self.find(word)
        if found is None:
            raise self.unknown(word)
        return found

    def variable(self, word: Token) -> str:
        """Return the variable that `word` names. A marked value such as `x*` raises a fault."""
        name, marks = self.require(word)
        if marks:
            raise ParseFault(word, f"{word.spelled} is a value; the variable itself is {name}")
        return name

    def unknown(self, word: Token) -> ParseFault:
        """Return the fault for a word that spells no variable, with the likeliest remedy."""
        text = clipped(word.underscored)
        short = SHORT.fullmatch(text)
        if not text:
            return ParseFault(
                word, 'these quotes are empty; put a name in them, as in "carry matches"'
            )
        if word.form == "numeral":
            return ParseFault(word, f"say which variable has the value {text}, as in X={text}")
        if self.graph is None:
            return ParseFault(word, f"{text} is not a name; write a product with a space")
        hint = suggestion(text, self.graph.nodes)
        if short and short[2] and self.knows(short[1]):
            letter, level = short.groups()
            hint = f"; for a counterfactual, write {letter}({level}) or {letter}_<X={level}>"
            if letter.islower():
                hint = f"; a value is written {letter}, {letter}* or {letter.upper()}={level}"
        elif (runs := self.segment(word.text)) and len(set(runs[0])) == len(runs[0]):
            hint = f"; for several, write  {' '.join(runs[0])}  or  {', '.join(runs[0])}"
        elif not hint:
            hint = f"; a derivation names a number by  let: {text} = ...  or  parameters: {text}"
        return ParseFault(word, f"the graph has no variable {text}{hint}")

    def segment(self, text: str) -> list[list[str]]:
        """Return up to two ways to read `text` as names with nothing between them."""
        if not text:
            return []
        if self.graph is not None:
            return segmentations(
                len(text), lambda a, b: text[a:b] if self.knows(text[a:b]) else None
            )
        # With nothing to check against, only up to three different letters are taken apart.
        parts = [found[0] for found in SHORT.finditer(text)]
        whole = "".join(parts) == text and len(set(parts)) == len(parts) <= 3
        return [parts] if parts and whole else []


def _without_case_or_separators(text: str) -> str:
    return _SEPARATORS.sub("", text).lower()


def _unique_name(word: Token, names: Sequence[str]) -> str:
    """Return the only name in `names`, or refuse `word` as ambiguous."""
    if len(names) > 1:
        raise two_readings(word, word.spelled, names[0], names[1])
    return names[0]


def segmentations(length: int, piece: Callable[[int, int], T | None]) -> list[list[T]]:
    """Return up to two ways to cut `length` letters into consecutive pieces.

    `piece(start, end)` gives the piece for a stretch of letters, or None if they make none.
    """
    if length > LONGEST_RUN:
        return []
    ways: list[list[list[T]]] = [[[]]]
    for end in range(1, length + 1):
        ways.append([])
        for start in range(end):
            if ways[start] and len(ways[end]) < 2 and (found := piece(start, end)) is not None:
                ways[end] += [[*way, found] for way in ways[start]]
    return ways[length][:2]
