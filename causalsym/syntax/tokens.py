"""Giving each token its terminal in the grammar, which depends on where the token stands.

`P`, `E`, `sum` and the effects are keywords only in arithmetic, and `do` only among conditions, so
a graph may have variables of those names. This stage also decides whether `^` is a power or an
intervention, and whether a bracket after a name holds arguments or is a factor. A head is a keyword
that takes brackets, such as P, E or Var.
"""

import re
from dataclasses import replace
from functools import cached_property

from causalsym.errors import suggestion
from causalsym.language.effects import KINDS
from causalsym.syntax.brackets import (
    BUILT_IN,
    END,
    GLUED,
    HEADS,
    OPERATORS,
    SUMS,
    TERMS,
    Contents,
    without_grouping,
)
from causalsym.syntax.cursor import Cursor, Frame
from causalsym.syntax.glued import split_product, split_subscript, split_values
from causalsym.syntax.lookalikes import refuse_lookalikes, refuse_world_of_factor
from causalsym.syntax.names import Names, is_greek
from causalsym.syntax.scanning import EVERY_LEVEL, FUNCTIONS, NO_FUNCTIONS
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.arguments import (
    refuse_rule,
)
from causalsym.syntax.textbook.operators import end_at

_MEASURES = ("F", "P", "Pr")
"""What may follow the d of an integral, as in `dF(x)`."""
MAX_POWER = 20
_NEAR = 40
_HEADS_OF_BRACKETS = frozenset([*TERMS, "SUM", "FUNCTION"])
_COMPARING = frozenset([*OPERATORS, "RELATION"])
_BEFORE_EVENT, _AFTER_EVENT = (",", "|", *OPENING), (",", "|", *CLOSING)
_MULTIPLE = re.compile(r"([0-9]+(?:\.[0-9]+)?)([a-z])")
_INDEXED = tuple([word + "_" for word in (*SUMS, *HEADS)])
"""The keywords with a subscript, in which the marks of `sum_z'` belong to the index."""


def classify(
    tokens: list[Token], text: str, names: Names, *, arithmetic: bool, units: bool, stated: bool
) -> list[Token]:
    """Return the tokens with the terminals that grammar/query.lark expects.

    `arithmetic` says that the text is an expression, and not an independence. Random variables may
    stand outside E and P if `units` is set (the value in one unit) or `stated` is (a claim about
    every unit).
    """
    classifier = _Classifier(without_grouping(tokens), text, names, arithmetic, units)
    classifier.stated = stated
    return classifier.run()


class _Classifier(Cursor):
    """One left-to-right pass that gives each token its terminal."""

    def __init__(
        self, tokens: list[Token], text: str, names: Names, arithmetic: bool, units: bool
    ) -> None:
        super().__init__(tokens, text, names)
        self.knows = names.knows
        self.units = units
        self.stated = False
        self.frames = [Frame("arithmetic" if arithmetic else "events")]
        self.in_integral = self.is_defining = False

    def run(self) -> list[Token]:
        """Classify every token, and return the classified list."""
        while (token := self.waiting.pop()) is not END:
            if self.frames[-1].owner or self.frames[-1].opener == "COMPARED":
                self._mark_comparison(token)
            frame, self.current = self.frames[-1], token
            has_index = token.text.startswith(_INDEXED)
            is_letter = bool(self.done) and self.done[-1].type == "_"
            token.within = self.done[-1].text if is_letter else frame.within
            if token.form == "bare" and frame.mode != "events" and not is_letter:
                self._split_multiple(token)
            if token.type == "WORD" and token.form != "quoted" and (has_index or not token.marks):
                self._classify_word(token, frame)
            following = self.waiting[-1]
            if token.text == "^" and token.type == "_":
                self._classify_superscript(token, frame)
            refuse_lookalikes(self, token, following, frame)
            after_name = token.type == "WORD" and self.head == ""
            if token.type == "INDICATOR":
                self._lift_indicator_subscript()
            self.after_sum = is_letter and self.head == "SUM"
            if token.type in OPENING:
                self._push_frame(token, frame)
            elif token.type in CLOSING and len(self.frames) > 1:
                closed = self.frames.pop()
                after_name, self.after_sum = closed.of_name, closed.head == "SUM"
                self.head = "" if self.after_sum else closed.head
            elif token.type in _HEADS_OF_BRACKETS:
                self.head = token.type
            elif token.type == "INTEGRAL" and self.waiting[-1].type in ("_", "_<"):
                self.head = "SUM"
            elif token.type == "WORD" and self.head == "SUM" and self.done[-1].type == "_":
                self._end_sum(token)
            elif token.type in ("|", ":="):
                frame.mode = "events"
            elif token.type in (";", ",", "where") and len(self.frames) == 1 and self.defined:
                self.is_defining |= token.type == "where"
                if self.is_defining and self.waiting[-1].text in self.defined:
                    frame.mode = "arithmetic"
            elif token.type == "_":
                after_name = self.after_name
            self.in_integral |= token.type == "INTEGRAL"
            self.after_name = after_name
            self.done.append(token)
        return self.done

    def _mark_comparison(self, token: Token) -> None:
        """Insert the markers COMPARED and _END around an event that has arithmetic in it."""
        frame = self.frames[-1]
        if frame.opener == "COMPARED" and token.type in _AFTER_EVENT:
            self.frames.pop()
            self.done.append(Token("_END", "", token.start, token.start))
        elif (
            frame.owner
            and frame.mode == "events"
            and self.done[-1].type in _BEFORE_EVENT
            and self._is_comparison(token, frame)
        ):
            self.frames.append(Frame("mean", "COMPARED"))
            self.done.append(Token("COMPARED", "", token.start, token.start))

    def _is_comparison(self, token: Token, frame: Frame) -> bool:
        """Whether the event that starts with `token` is more than a variable and its value."""
        depth, before, place, signs = 0, ",", len(self.waiting), 0
        while token is not END and (depth or token.type not in _AFTER_EVENT):
            after = self.waiting[place := place - 1]
            if not depth:
                is_level = token.type == "-" and before == "=" and after.form == "numeral"
                signs += token.type == "="
                if (
                    signs > 1
                    or (token.type in _COMPARING and not is_level)
                    or (token.type in ("(", "[") and before in (",", "="))
                    or (token.type == before == "WORD" and frame.owner == "INDICATOR")
                    or (after.type in OPENING and self._starts_term(token, after, before))
                ):
                    return True
            depth += (token.type in OPENING) - (token.type in CLOSING)
            before, token = token.type, after
        return False

    def _starts_term(self, word: Token, bracket: Token, before: str) -> bool:
        """Whether `word` and the `bracket` after it open a term such as `P(` or `Var(`."""
        if word.type != "WORD" or word.form == "quoted" or before == "_" or bracket.type == "_<":
            return False
        is_head = word.text in HEADS or word.text.lower() in BUILT_IN or word.text == "1"
        return is_head and (bracket.type != "(" or not self.names.has(word.text))

    def _lift_indicator_subscript(self) -> None:
        """Rewrite the waiting tokens of `1_{A=a}` or `I_{\\{A=a\\}}` as those of `1{A=a}`."""
        if [token.type for token in self.waiting[:-3:-1]] == ["_", "{"]:
            self.waiting.pop()
            if self.waiting[-2].type in ("{", "(", "["):
                depth = 0
                for place in range(len(self.waiting) - 1, 1, -1):
                    kind = self.waiting[place].type
                    if not (depth := depth + (kind in OPENING) - (kind in CLOSING)):
                        del self.waiting[place], self.waiting[-1]
                        break

    def _classify_word(self, token: Token, frame: Frame) -> None:
        """Change the type of a word that is a keyword in this place. Refuse unknown functions."""
        if frame.mode == "mean" or (frame.mode == "arithmetic" and self.stated):
            self._split_product(token)
        text, following = token.text, self.waiting[-1]
        before = self.done[-1].type if self.done else ""
        outermost = len(self.frames) == 1
        applied = following.type in ("(", "[", "{", "WORD") and not self.names.has(text)
        if applied and FUNCTIONS.fullmatch(text) and text not in self.defined and before != "=":
            raise ParseFault(token, NO_FUNCTIONS)
        if text in ("PCov", "PVar") and applied and text not in self.defined:
            advice = "evaluate the answer's .estimand; Cov(Y, Z | X) is the conditional covariance"
            raise ParseFault(
                token, f"{text} is only printed, in the formula of a linear model: {advice}"
            )
        if outermost and text == "where" and following.text in self.defined:
            token.type = "where"
        elif frame.mode == "events":
            if self._is_do(text) and following.type == "(" and before in ("|", ","):
                token.type = "do"
            elif outermost and text == "in" and before in ("WORD", *CLOSING):
                token.type = "in"
        elif before == "_":
            return
        elif applied and text.lower() in BUILT_IN and text not in self.defined:
            if following.type == "WORD":
                raise ParseFault(token, f"{text} needs brackets, as in Var(Y) or max(a, b)")
            token.type, token.text = BUILT_IN[text.lower()], text.lower()
        elif frame.mode != "mean" or not self.knows(text) or self._bracket_shows_keyword(following):
            self._classify_keyword(token, following)

    def _bracket_shows_keyword(self, bracket: Token) -> bool:
        """Whether `bracket` shows that the word before it is a keyword, despite a variable E or P.

        A square bracket does, and so does any bracket that holds a conditioning bar.
        """
        return bracket.type == "[" or (bracket.type in OPENING and self.inside(bracket).bar)

    def _split_multiple(self, token: Token) -> None:
        """Split `2a` into a number, left in `token`, and the symbol a, which is read next."""
        found = _MULTIPLE.fullmatch(token.text)
        is_value = found and (self.names.graph is None or self.knows(found[2]))
        if found and is_value and not self.knows(token.text):
            self._cut(token, found.end(1))
            token.form = "numeral"

    def _split_product(self, token: Token) -> None:
        """Split a product such as `ZY`: `token` keeps the first factor, and the rest is queued."""
        is_word = token.form == "bare" and not (token.text in HEADS or token.text in self.defined)
        if is_word and not (self.done and self.done[-1].type == "_"):
            is_applied = self.waiting[-1].type in ("(", "[", "{")
            first, *rest = split_product(self.names, token.text, is_applied=is_applied)
            if self.frames[-1].mode == "arithmetic" and not self.in_integral:
                first, *rest = [first, *rest] if rest else split_values(self.names, token.text)
            if rest:
                self._cut(token, len(first))
                for word in (token, self.waiting[-1]):
                    word.form = (
                        "greek" if is_greek(word.text) and not self.knows(word.text) else "bare"
                    )
                token.form = "numeral" if first[0].isdigit() else token.form

    def _is_do(self, text: str) -> bool:
        return text == "do" or (text.lower() == "do" and not self.knows(text))

    def _classify_keyword(self, token: Token, following: Token) -> None:
        """Mark `token` as a head, a sum or a differential, splitting `sum_z` and `dx`."""
        text = token.text
        applied = following.type in ("(", "[", "{")
        subscripted = following.type in ("_", "_<")
        stem, underscore, _ = text.partition("_")
        if text in self.defined and following.type == "(":
            return
        in_integral = self.in_integral and self.frames[-1].mode != "events"
        after_d = bool(self.done) and self.done[-1].type == "D"
        heads = {**HEADS, **dict.fromkeys(_MEASURES, "PROBABILITY")} if after_d else HEADS
        if text == "f" and self.knows(text) and (self.units or self.inside(following).arithmetic):
            return
        in_world = following.type == "_<" and self.frames[-1].mode == "mean"
        is_variable = text == "I" or in_world or (self.units and self.knows(text))
        if text in heads and (applied or (subscripted and not is_variable)):
            token.type = heads[text]
        elif text in ("I", "1") and following.text == "_" and not self.names.has(text):
            token.type = "INDICATOR" if self.inside(self.waiting[-2]).relates else token.type
        elif text in SUMS and subscripted:
            token.type = "SUM"
        elif text == "1" and following.start == token.end and self._is_indicator(following):
            token.type = "INDICATOR"
        elif text == "d" and in_integral and self._is_differential(token, following):
            token.type = "D"
        elif token.form != "bare" or self.knows(text):
            return
        elif underscore and (stem in SUMS or (stem in heads and applied)):
            self._cut(token, len(stem) + 1)
            self.waiting.append(Token("_", "_", token.end - 1, token.end))
            token.type, token.text = heads.get(stem, "SUM"), stem
        elif in_integral and text[0] == "d" and len(text) > 1 and not after_d:
            self._cut(token, 1)
            token.type = "D"
        elif applied and (glued := GLUED.fullmatch(text)):
            self._cut(token, glued.end(1))
            token.form = "bare" if token.text.isalpha() else "numeral"
        elif following.type == "(" and self.frames[-1].mode == "arithmetic" and not self.units:
            self._refuse_function(token, following)

    def _is_indicator(self, bracket: Token) -> bool:
        """Whether the bracket after a `1` makes an indicator, as in `1[...]` and `1(A=a)`."""
        return bracket.type == "[" or self.inside(bracket).equals

    def _is_differential(self, d: Token, following: Token) -> bool:
        """Whether `d` starts a differential, and is not a value of a variable D.

        It does if it is upright, touches the next word, or stands before a distribution F.
        """
        if following.type not in ("WORD", "PROBABILITY"):
            return False
        measure = following.text.partition("_")[0] == "F" and not self.knows(following.text)
        return d.form != "bare" or measure or following.start == d.end

    def _classify_superscript(self, sign: Token, frame: Frame) -> None:
        """Turn the `^` of `Y^2` into a power, and leave that of the potential outcome `Y^1`.

        A number that may be either an exponent or a treatment's level is refused.
        """
        if self.after_sum or (self.done and self.done[-1].type in ("SUM", "INTEGRAL")):
            raise ParseFault(sign, f"{EVERY_LEVEL}, and it takes no limits")
        ahead = [*self.waiting[:-5:-1], END, END]
        is_braced = ahead[0].type == "{"
        negative = is_braced and ahead[1].type == "-"
        number = ahead[is_braced + negative]
        if self._binary_power(sign, frame):
            return
        if number.form != "numeral" or (is_braced and ahead[2 + negative].type != "}"):
            return
        last, text = self.done[-1] if self.done else END, "-" * negative + clipped(number.text)
        is_word = self.after_name and last.type == "WORD" and not last.within
        is_named = self.after_name and last.form not in ("numeral", "greek")
        may_be_world = is_named or (self.after_name and not is_word)
        if may_be_world and not negative and not number.text.strip("01"):
            return
        if is_word and is_named and self._may_be_level(last, text, frame):
            name = clipped(last.underscored)
            has_bracket = ahead[1 + 2 * is_braced].type == "("
            power = f"{name}(...)^{text}" if has_bracket else f"({name})^{text}"
            raise two_readings(sign, f"{name}^{text}", f"{name}({text})", power)
        if frame.mode == "events" or self.head:
            raise ParseFault(sign, "a power belongs in arithmetic, as in E[(Y - 1)^2] or P(y)^2")
        if text in ("0", "1"):
            advice = r"give the whole name a line, as in  let: \mu^1 = ...  or  parameters: \mu^1"
            raise ParseFault(sign, f"only a variable takes the level {text} above it; {advice}")
        if not (
            number.text.isdigit() and len(number.text) < 9 and 0 < int(number.text) <= MAX_POWER
        ):
            raise ParseFault(
                number, f"a power is a whole number, from 2 to the limit of {MAX_POWER}"
            )
        del self.waiting[-(1 + 2 * is_braced + negative) :]
        sign.type, sign.text = "POWER", text

    def _binary_power(self, sign: Token, frame: Frame) -> bool:
        """Read `^a` or `^{1-a}` after a bracket as a power, and return whether there was one."""
        last, ahead = self.done[-1] if self.done else END, [*self.waiting[:-6:-1], *[END] * 5]
        is_number = last.type == "NAMED" or (last.type in CLOSING and not self.after_name)
        if not is_number or self.head or frame.mode == "events":
            return False
        shape = "".join(
            ["a" if t.type == "WORD" and t.form == "bare" else t.text for t in ahead[:5]]
        )
        length = next((len(s) for s in ("a", "{a}", "{1-a}") if shape.startswith(s)), 0)
        if not length:
            return False
        word = ahead[max(length - 2, 0)]
        del self.waiting[-length:]
        self.waiting.append(replace(word, type="EXPONENT"))
        sign.type, sign.text = "BINARY_POWER", "1-" * (length == 5)
        return True

    def _may_be_level(self, name: Token, level: str, frame: Frame) -> bool:
        """Whether the superscript `level` on the variable `name` could be a treatment's level."""
        if split_subscript(self.names, name) or not (found := self.names.find(name)):
            return False
        if frame.mode == "events":
            return True
        if found[1] or (name.text.islower() and name.text != found[0]):
            return False
        levels = self.names.bare_levels(self.names.treatments_before(found[0]))
        return levels is None or level in levels

    def _refuse_function(self, name: Token, bracket: Token) -> None:
        """Refuse an unknown word that is applied like a function, and suggest a keyword."""
        if bracket.start == name.end and len(name.text) > 1 and "_" not in name.underscored:
            hint = suggestion(name.text, ["P", *KINDS])
            raise ParseFault(name, f"{clipped(name.text)} is not P, E or a named effect{hint}")

    def _cut(self, token: Token, length: int) -> None:
        """Split a word: `token` keeps `length` characters, and the rest is read next."""
        rest, start = token.text[length:], token.start + length
        form = "numeral" if rest.isascii() and rest.isdigit() else token.form
        self.waiting.append(replace(token, text=rest, start=start, form=form, lowered=False))
        token.text, token.marks, token.end = token.text[:length], "", token.start + length

    def _end_sum(self, index: Token) -> None:
        r"""End a sum's subscript. In `\sum_zP(z)` the index is z alone."""
        self.head = ""
        if GLUED.fullmatch(index.text) and self.waiting[-1].type in ("(", "["):
            self._cut(index, 1)

    def _push_frame(self, token: Token, frame: Frame) -> None:
        """Start the frame for the opening bracket `token`, and mark one that holds arguments."""
        before = self.done[-1] if self.done else END
        if token.type == "_<" or before.type == "_":
            within = "_<" if token.type == "_<" else before.text
            self.frames.append(Frame("events", token.type, self.after_name, within, self.head))
            self.head = ""
        elif self.head and frame.mode != "events":
            modes = {"EXPECTATION": "mean", "MOMENT": "mean", "OPERATION": frame.mode}
            owner = "" if self.head in ("EFFECT", "FUNCTION", "SUM") else self.head
            token.type = "_CALL" if self.head == "FUNCTION" else token.type
            self.frames.append(Frame(modes.get(self.head, "events"), owner=owner))
            self.frames[-1].of_effect = self.head == "EFFECT"
            self.head = ""
        elif before.type == "do":
            self.frames.append(Frame("events", owner="do"))
        elif self.after_name and self._holds_arguments(before, token, frame):
            token.type = "_CALL"
            self.frames.append(Frame("events", of_name=True, within="("))
        else:
            is_seen = token.type != "{" or token.text == r"\{"
            if is_seen and frame.mode != "events" and not self.after_name:
                refuse_world_of_factor(self, token)
            self.frames.append(Frame(frame.mode, within="(" * bool(frame.within)))

    def _holds_arguments(self, name: Token, bracket: Token, frame: Frame) -> bool:
        """Whether the bracket after `name` holds its arguments, as in `Y (1)`, and is no factor.

        A bracket is a factor if it holds arithmetic, however it is spaced. One that may be either
        is refused.
        """
        if frame.mode == "events" or (name.text in self.defined and bracket.type == "("):
            return bracket.type == "("
        if name.type == ")" and frame.mode != "mean":
            return False
        if name.form == "numeral" and not name.within and not self.knows(name.text):
            return False
        inside = self.inside(bracket)
        if name.form == "greek":
            return bracket.type == "(" and not inside.arithmetic
        if bracket.type == "(" and not inside.arithmetic and self._holds_descendant(name, inside):
            return False
        is_random = frame.mode == "mean" or (self.units and self.is_variable(name))
        shown = clipped(name.spelled) if name.type == "WORD" and not name.within else "Y"
        product = f"{shown} * (...)"
        is_factor = inside.arithmetic or (inside.term and not is_random)
        if not is_factor:
            scripted = name.type != "WORD" or name.within or split_subscript(self.names, name)
            is_stated = self.stated and self.is_variable(name)
            if bracket.type == "(" and (is_random or scripted or self.units or is_stated):
                return True
            if is_random or self.is_variable(name):
                what = f"{shown} before this bracket"
                raise two_readings(name, what, product, f"{shown}(...) inside E or P")
        touches = self.touches(name, bracket)
        is_name = name.type == "WORD" and not name.within and bracket.text != "{"
        if is_factor and is_name and (is_random or (self.stated and self.is_variable(name))):
            is_close = touches and bracket.type != "["
            refuse_rule(
                name, self.bracket_tokens(), self.names, touches=is_close, in_mean=is_random
            )
        if is_random and name.type == "WORD" and not name.within:
            may_call = bracket.type == "(" or (inside.term and self._has_treatment(name))
            if self._may_be_setting(name, inside, touches and may_call):
                other = "a potential outcome at a plain value, such as Y(x*)"
                raise two_readings(name, f"{shown}(...)", product, other)
        elif not is_factor or (touches and not is_random and self._may_be_function(name)):
            refusal = (
                f"{shown}(...) is not P, E or a named effect: add a line  let: {shown}(X) = ...  "
                f"or  parameters: {shown}(X)"
            )
            raise ParseFault(name, f"{refusal}; for a product, write  {product}")
        return False

    def _holds_descendant(self, name: Token, inside: Contents) -> bool:
        """Whether the bracket starts with a variable that `name` acts on, as in `A (Y^1)^2`.

        Such a bracket is a factor. If neither variable is known to act on the other, a doubt is
        recorded after a space, before a power, or when `name` has no potential outcome elsewhere.
        """
        names, first, second = self.names, self.waiting[-1], self.waiting[-2]
        if name.type != "WORD" or name.within or first.type != "WORD" or inside.equals:
            return False
        outer, inner = (names.matches(t.underscored.partition("_")[0])[:1] for t in (name, first))
        if not (outer and inner and first.text[:1].isupper() and name.text[:1].isupper()):
            return False
        if outer[0] in (*inner, *names.observed_ancestors(inner[0])) and names.is_derivation:
            return True
        has_world = second.type in ("_", "(") or "_" in first.underscored
        if (has_world or inner[0] in names.treatments) and outer[0] in names.treatments_before(
            inner[0]
        ):
            return True
        is_cause = inner[0] in (*names.treatments, *names.observed_ancestors(outer[0]))
        ahead = self.waiting[:-_NEAR:-1]
        end = end_at([self.current, *ahead], 0)
        is_apart = name.end < self.current.start and self.text[name.end].isspace()
        is_apart |= names.is_derivation and name.text[:1] not in names.habits.as_potential_outcomes
        if not is_cause and (is_apart or (end and [t.text for t in ahead[end - 1 : end]] == ["^"])):
            shown = clipped(name.spelled)
            readings = f"{shown} * (...)", f"{shown}_<...> (a potential outcome)"
            names.doubt(two_readings(name, f"{shown} (...)", *readings))
        return False

    def _has_treatment(self, name: Token) -> bool:
        """Whether some treatment may be set in a potential outcome of the variable `name`."""
        return any(map(self.names.treatments_before, self.names.matches(name.text)))

    def _may_be_setting(self, name: Token, inside: Contents, touches: bool) -> bool:
        """Whether the arithmetic in a bracket may be a treatment's level, as in `Y(1 - T)`."""
        if inside.term:
            return touches and not inside.operates
        names, outcome = self.names, self.names.matches(name.text)[:1]
        if inside.variables and inside.variables == {*outcome}:  # A(1 - A)
            return False
        if not (inside.variables and outcome and (names.graph or names.treatments)):
            return touches or not inside.variables
        causes = [*names.treatments_before(outcome[0]), *names.observed_ancestors(outcome[0])]
        return touches and inside.variables.issubset(causes)

    def _may_be_function(self, word: Token) -> bool:
        """Whether, with no graph, `word` only ever stands before a bracket, as a function does."""
        has_levels = self.names.treatments and re.fullmatch("[A-Z]_[01]+", word.underscored)
        is_outcome = has_levels and word.text[:1] in self.names.letters
        return (
            self.names.graph is None
            and not is_outcome
            and word.text.lower() not in self._unapplied_words
        )

    @cached_property
    def _unapplied_words(self) -> set[str]:
        """The words, in lower case, that stand somewhere with no round bracket after them."""
        pairs = zip(self.tokens, [*self.tokens[1:], END], strict=True)
        return {word.text.lower() for word, after in pairs if after.type not in ("(", "_CALL")}
