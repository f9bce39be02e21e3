"""Deciding whether a bracket after a random variable is a factor or may be an intervention.

The brackets of `Y^2(1)`, `(Y - X)(0)`, `Y(a + δ)` and `Y(1 - g(X))` may all hold the value of a
treatment. `tokens` refuses such text with the help of this module.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from causalsym.syntax.brackets import BUILT_IN, END, HEADS, OPERATORS, TERMS
from causalsym.syntax.glued import split_product
from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, OPENING, Token, clipped, two_readings
from causalsym.syntax.textbook.operators import end_at, new_tokens
from causalsym.syntax.textbook.spelling import spellings

_AVERAGES = ("PROBABILITY", "EXPECTATION", "MOMENT", "EFFECT")
_NEAR = 200


def move_powers_outside(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `e^2(X)` as `[e(X)]^2`, and likewise `E^2[Y]`, `Y^2(1)` and `π^{-1}(X)`."""
    tokens = list(tokens)
    for at in range(len(tokens) - 4, 0, -1):
        if tokens[at].text != "^" or not 0 < (opening := end_at(tokens, at + 1)) < len(tokens):
            continue
        power = "".join(t.spelled for t in tokens[at + 1 : opening] if t.type not in ("{", "}"))
        end = end_at(tokens, opening) if tokens[opening].type in OPENING else 0
        name, bracket = tokens[at - 1], tokens[opening:end]
        before = tokens[at - 2] if at > 1 else END
        is_whole = before.type not in ("_", "ACCENT", *TERMS) and before.text not in HEADS
        if not (end and is_whole and re.fullmatch("-?[2-9]|-1", power)):
            continue
        # F^{-1} is an inverse function, but the π^{-1} of a weight is a reciprocal.
        if power[0] == "-" and not _is_weight(name, names):
            continue
        if _is_function(tokens, at - 1, names) or _is_outcome(name, power, bracket, names):
            base = *new_tokens(name, "["), name, *bracket, *new_tokens(bracket[-1], "]")
            is_factor = before.type in ("WORD", *CLOSING)
            tokens[at - 1 : end] = *new_tokens(name, *"*" * is_factor), *base, *tokens[at:opening]
    return tokens


def expand_binary_rules(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `Y(d(X))` as `[d(X) Y(1) + (1 - d(X)) Y(0)]`, where d is defined as an indicator."""
    tokens = list(tokens)
    for at in range(len(tokens) - 5, -1, -1) if names.definitions else ():
        name, bracket, rule = tokens[at : at + 3]
        if (bracket.type, rule.type) != ("(", "FUNCTION") or bracket.start != name.end:
            continue
        outcome, end = _random_variable(name, names), end_at(tokens, at + 1)
        causes = names.treatments_before(outcome) if outcome else ()
        is_binary = [names.levels.get(cause) for cause in causes] == [(0, 1)]
        is_outcome = outcome == "Y" or outcome in names.habits.as_potential_outcomes
        is_whole = end_at(tokens, at + 3) == end - 1 and name.text == outcome
        if not (is_binary and is_outcome and is_whole and names.definition(rule).is_indicator):
            continue
        call = tokens[at + 2 : end - 1]
        names.expansion.spend(len(call))
        one, zero = (Token("WORD", d, rule.start, rule.end, form="numeral") for d in "10")
        setting = Token("WORD", causes[0], rule.start, rule.end), *new_tokens(rule, "=")
        treated, untreated = (
            [name, bracket, *setting, level, tokens[end - 1]] for level in (one, zero)
        )
        written = [
            *new_tokens(name, "*", "[")[not at or tokens[at - 1].type not in ("WORD", *CLOSING) :],
            *(*call, *new_tokens(rule, "*"), *treated),
            *(*new_tokens(rule, "+", "("), one, *new_tokens(rule, "-"), *call),
            *(*new_tokens(rule, ")", "*"), *untreated, *new_tokens(tokens[end - 1], "]")),
        ]
        tokens[at:end] = map(replace, written)
    return tokens


def _is_function(tokens: Sequence[Token], at: int, names: Names) -> bool:
    """Whether `tokens[at]` is E or a defined function, and no defined name adds a superscript."""
    name = next((spelling.name for spelling in spellings(tokens[at : at + 1], 0)), "")
    if any(other.startswith(f"{name or 'E'}^") for other in names.definitions):
        return False
    is_mean = tokens[at].type == "EXPECTATION" or (name == "E" and not names.has("E"))
    return is_mean or any(found.formals for found in names.definitions.get(name, ()))


def _is_weight(word: Token, names: Names) -> bool:
    """Whether `word` is a lower-case name that is defined as a probability or a mean."""
    defined = names.definitions.get(word.spelled, ())
    return word.text.islower() and any(found.is_average and found.formals for found in defined)


def _is_outcome(name: Token, power: str, bracket: Sequence[Token], names: Names) -> bool:
    """Whether `name^power(...)` is a power of a potential outcome, as `Y^2(1)` may be.

    The bracket must hold plain values of treatments, and the power must not be a declared level.
    """
    outcome = _random_variable(name, names)
    treatments = names.treatments_before(outcome) if outcome else ()
    if not treatments or bracket[0].type != "(" or any(t.type in OPERATORS for t in bracket):
        return False
    levels, first = names.bare_levels(treatments) or [power], bracket[1]
    is_symbol = first.text in [treatment.lower() for treatment in treatments]
    return power not in levels and (first.form == "numeral" or first.text in levels or is_symbol)


def _random_variable(word: Token, names: Names) -> str:
    """Return the random variable that `word` names, or "" for a symbol or any other token."""
    if word.type != "WORD" or word.form == "numeral" or names.is_parameter(word):
        return ""
    name = next(iter(names.matches(word.text) or names.matches(word.text.partition("_")[0])), "")
    is_word = len(word.text) > 2 and names.has(word.text)
    is_named = word.text[:1].isupper() or is_word or (word.text == name and names.has(name))
    return name if is_named else ""


def _causes(outcome: str, names: Names) -> set[str]:
    """Return the treatments and the observed ancestors that may act on `outcome`."""
    return {*names.treatments_before(outcome), *names.observed_ancestors(outcome)}


def _may_have_world(name: str, names: Names) -> bool:
    """Whether the variable may have potential outcomes: it has causes, or none are declared."""
    return bool(_causes(name, names)) or not (names.graph or names.treatments)


@dataclass
class BracketSummary:
    """What a bracket holds, not counting the arguments of the terms inside it."""

    variables: set[str] = field(default_factory=set)
    """The random variables in the bracket."""
    symbols: set[str] = field(default_factory=set)
    """The variables of which the bracket has a symbol, as A for a."""
    mentioned: set[str] = field(default_factory=set)
    """The random variables at any depth, in the arguments of terms too."""
    terms: int = 0
    """The number of probabilities, means, parameters, functions and indicators."""
    is_weight: bool = False
    """Whether there is a probability, a mean or a function in a ratio, as in no treatment's value.
    """
    adds: bool = False
    """Whether there is a + or a - other than a leading sign."""
    operates: bool = False
    """Whether there is any arithmetic operator other than a leading sign."""


def summarize_bracket(bracket: Sequence[Token], names: Names) -> BracketSummary:
    """Summarize `bracket`: the unclassified tokens from an opening bracket to its closing one."""
    held = BracketSummary(mentioned={_random_variable(token, names) for token in bracket} - {""})
    divides, at = any(_divides(bracket, place) for place in range(len(bracket) - 1)), 1
    while at < len(bracket) - 1:
        token, at = bracket[at], at + 1
        stem, after = token.text.partition("_")[0], bracket[at].type
        is_applied = after in (*OPENING, "_") and not names.has(stem)
        kind = HEADS.get(stem) or BUILT_IN.get(stem.lower()) if is_applied else None
        kind = "INDICATOR" if stem == "1" and after in ("[", "{") else kind
        kind = (kind or "") if token.type == "WORD" else token.type
        if kind in (*_AVERAGES, "INDICATOR", "FUNCTION", "NAMED"):
            is_average = kind in ("FUNCTION", "NAMED") and names.definition(token).is_average
            held.is_weight |= kind in _AVERAGES or is_average or (kind == "FUNCTION" and divides)
            held.terms += 1
            at = at if kind == "NAMED" else end_at(bracket, at + (after == "_")) or len(bracket)
        elif names.is_parameter(token):
            held.terms += 1
        elif kind:
            is_sign = kind == "-" and at == 2
            held.adds |= kind in ("+", "-") and not is_sign
            held.operates |= kind in OPERATORS and not is_sign
        elif token.form != "numeral":
            for word in _factors(token, names):
                if name := _random_variable(word, names):
                    held.variables.add(name)
                elif word.text[:1].isalpha():
                    held.symbols.update(names.matches(word.text))
    return held


def _divides(tokens: Sequence[Token], at: int) -> bool:
    """Whether a ratio starts at `at` whose divisor is more than a number."""
    if tokens[at].type == "frac":
        at = end_at(tokens, at + 1)
        return any(t.form != "numeral" for t in tokens[at + 1 : end_at(tokens, at) - 1])
    return tokens[at].type == "SLASH" and tokens[at + 1].form != "numeral"


def _factors(word: Token, names: Names) -> Iterator[Token]:
    """Yield the factors that a word such as `2AY` runs together, without its leading number."""
    text = word.text if names.has(word.text) else word.text.lstrip("0123456789.")
    for part in split_product(names, text, is_applied=False):
        yield Token("WORD", part, word.start, word.end)


def has_treatment_value(outcome: str, held: BracketSummary, names: Names) -> bool:
    """Whether the bracket computes with a symbol for a value of what may act on `outcome`."""
    is_open = not (names.graph or names.treatments)
    values = held.symbols - {outcome} if is_open else held.symbols & _causes(outcome, names)
    return bool(values) and outcome not in held.mentioned


def with_switch_products(tokens: list[Token], names: Names) -> list[Token]:
    """Put a sign of product into `D(Y(1) - Y(0))`, where nothing can set the treatment D."""
    found = []
    for at, token in enumerate(tokens):
        found.append(token)
        opens = at + 1 < len(tokens) and tokens[at + 1].type == "("
        if opens and token.type == "WORD" and names.treatments[:1] == (token.text,):
            held = summarize_bracket(tokens[at + 1 : end_at(tokens, at + 1)], names)
            outcomes = held.mentioned & names.habits.as_potential_outcomes - {token.text}
            if held.adds and outcomes and not _causes(token.text, names):
                found += new_tokens(tokens[at + 1], "*")
    return found


def may_be_rule(outcome: str, held: BracketSummary, names: Names) -> bool:
    """Whether arithmetic after the name `outcome` may be the value that a treatment is given."""
    if has_treatment_value(outcome, held, names):
        return True
    if outcome in held.mentioned or held.is_weight or not _may_have_world(outcome, names):
        return False
    causes = _causes(outcome, names)
    is_binary = [name in causes and names.levels.get(name) == (0, 1) for name in held.variables]
    if held.adds and is_binary == [True]:
        return False  # D - e(X) is no level of a binary D.
    others = held.variables - causes
    if causes and not others:
        return True
    if names.graph:
        # A rule reads anything but what the outcome acts on.
        return not any(outcome in names.observed_ancestors(name) for name in held.mentioned)
    # With no graph, only the text's own potential outcomes tell an outcome from a covariate.
    outcomes = {*names.habits.as_potential_outcomes, "Y"}
    if outcome not in outcomes or others & outcomes:
        return False
    return bool(causes or held.variables or outcome in names.habits.as_potential_outcomes)


def variables_without_world(done: Sequence[Token], names: Names) -> tuple[list[str], bool]:
    """Return the variables in the last factor of `done` that could take an intervention.

    These have no subscript yet. The second result says whether the factor is a single name.
    """
    tokens = [*done[-_NEAR:]]
    while tokens and tokens[-1].type in ("POWER", "BINARY_POWER", "EXPONENT"):
        tokens.pop()
    if tokens and tokens[-1].type == "NAMED":
        name, found = tokens[-1].text, names.definition(tokens[-1])
        is_random = name[0].isupper() and not (found.is_parameter or found.is_average)
        return [found.name] * is_random, False
    start, depth = len(tokens), 0
    while start and (depth or start == len(tokens) or _is_divisor(tokens, start)):
        start -= 1
        depth += (tokens[start].type in CLOSING) - (tokens[start].type in (*OPENING, "_CALL"))
    is_name = start == len(tokens) - 1
    head = tokens[start - 1].type if start and not is_name else ""
    if head == "FUNCTION":
        return [name for token in tokens[start:] if (name := _random_variable(token, names))], False
    if head in (*_AVERAGES, "_") or (tokens and tokens[start].type in ("_CALL", "_<")):
        return [], False
    variables, skipped = list[str](), 0
    for at in range(start, len(tokens)):
        token, after = tokens[at], tokens[at + 1].type if at + 1 < len(tokens) else ""
        if skipped or token.type == "_CALL" or (at and tokens[at - 1].type in _AVERAGES):
            skipped += (token.type in (*OPENING, "_CALL")) - (token.type in CLOSING)
        elif not token.within and after not in ("_CALL", "_", "_<"):
            variables.append(_random_variable(token, names))
    return [name for name in variables if name and _may_have_world(name, names)], is_name


def _is_divisor(tokens: Sequence[Token], at: int) -> bool:
    """Whether `tokens[at]` opens the second pair of braces of a `\\frac`."""
    return (tokens[at - 1].type, tokens[at].type) == ("}", "{")


def refuse_rule(
    name: Token, tokens: Sequence[Token], names: Names, *, touches: bool, in_mean: bool
) -> None:
    """Refuse or doubt `Y(a + δ)` and `Y(1 - g(X))`, whose bracket may be a treatment's value.

    `tokens` is the bracket, and `touches` says that no space parts it from `name`.
    """
    shown = clipped(name.spelled)
    outcome = next(iter(names.matches(name.text)), "")
    if not (tokens and outcome):
        return
    held, other = (
        summarize_bracket(tokens, names),
        "a potential outcome at a plain value, such as Y(x*)",
    )
    if any(token.type == "FUNCTION" for token in tokens):
        other += ", or for a rule that gives 0 or 1,  d(X) Y(1) + (1 - d(X)) Y(0)"
    fault = two_readings(name, f"{shown}(...)", f"{shown} * (...)", other)
    is_complement = [t.text for t in tokens[1:3]] == ["1", "-"] and len(tokens) == 5
    if is_complement and held.variables:
        is_plain = touches and "_" not in name.underscored and not names.habits.has_scripts
        is_arm = _is_shift(outcome, held, names)
        if is_plain and (not in_mean if is_arm else may_be_rule(outcome, held, names)):
            if (is_arm and names.habits.sets_natural_value) or (
                names.graph and not names.is_derivation
            ):
                raise fault
            names.doubt(fault)
    elif touches and (may_be_rule(outcome, held, names) or _is_shift(outcome, held, names)):
        raise fault
    elif name.text[:1].isupper() and has_treatment_value(outcome, held, names):
        if not (held.variables or held.is_weight):
            raise fault
        names.doubt(fault)
    elif outcome in names.habits.as_potential_outcomes and _is_dose(outcome, held, names):
        names.doubt(fault)  # LaTeX prints `Y (A + δ)` as it does `Y(A + δ)`.


def _is_dose(outcome: str, held: BracketSummary, names: Names) -> bool:
    """Whether the bracket computes with a treatment whose levels are not declared."""
    treatments = held.variables & {*names.treatments_before(outcome)}
    is_open = any(name not in names.levels for name in treatments)
    return is_open and may_be_rule(outcome, held, names)


def _is_shift(outcome: str, held: BracketSummary, names: Names) -> bool:
    """Whether the bracket has only treatments of `outcome` and numbers, as in `Y(A + 1)`."""
    causes = {*names.treatments_before(outcome)}
    return bool(held.variables) and held.variables <= causes and not held.terms
