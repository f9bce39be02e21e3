"""Detecting a parameter that its author may mean as a function of its subscript.

A parameter is one number, whatever its script. That suits the coefficient in `β_x x`, but the τ_x
of `E[Y | x] = τ_x` is surely meant to vary with x.
"""

import re
from collections.abc import Iterator, Sequence

from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault, Token, two_readings


def varying_parameters(
    tokens: Sequence[Token], text: str, names: Names, *, is_assumed: bool
) -> Iterator[ParseFault]:
    """Yield a fault for each parameter that may be a function of what its script spells."""
    if not names.definitions and all(token.form != "greek" for token in tokens):
        return
    scripted = {
        at: name for at, token in enumerate(tokens) if (name := _parameter_name(token, names))
    }
    for at, name in scripted.items():
        if {word.lower() for word in _script_words(name)} & _factors_beside(tokens, at):
            names.coefficients.add(name)
    words = {
        part for t in tokens if t.type == "WORD" and t.form != "greek" for part in t.text.split("_")
    }
    for at, name in scripted.items():
        for word in _script_words(name) if name not in names.coefficients else ():
            # A printed assumption has sums that its author did not write.
            is_summed = is_assumed and re.search(rf"(?:sum|∑)_[<{{]?(?:\w+'*, )*{word}\b", text)
            is_value = word.islower() and word in words and not is_summed
            is_arm = is_assumed and word in names.treatments and word not in words
            if is_value or is_arm or _is_condition(word.upper(), text):
                base = re.split("[_^]", name)[0]
                function = f"{base}({word}) with  parameters: {base}({word.upper()})"
                yield two_readings(tokens[at], name, function, f"a name with no {word}")
                break


def _parameter_name(token: Token, names: Names) -> str:
    """Return the name of the parameter that `token` stands for, or "" if it is no parameter."""
    if token.type in ("NAMED", "FUNCTION"):
        definition = names.definition(token)
        # In m_x(X), the script adds nothing to the argument.
        own = {formal.text.lower() for formal in definition.formals}
        is_repeated = own >= {word.lower() for word in _script_words(definition.name)}
        return definition.name if definition.is_parameter and not is_repeated else ""
    return token.text if names.is_parameter(token) else ""


def _script_words(name: str) -> list[str]:
    """Return the words in a name's scripts, and the letters of a two-letter one such as `am`."""
    words = re.findall("[A-Za-z]+", "".join(re.split("[_^]", name, maxsplit=1)[1:]))
    return [*words, *(letter for word in words if len(word) == 2 for letter in word)]


def _factors_beside(tokens: Sequence[Token], at: int) -> set[str]:
    """Return the words that `tokens[at]` multiplies or centres, and their first letters."""
    after = [token for token in tokens[at + 1 : at + 4] if token.type not in ("(", "*")][:1]
    is_index = "_" in [token.type for token in tokens[max(at - 2, 0) : at]]
    before = [] if is_index else [t for t in tokens[max(at - 2, 0) : at] if t.type not in "-*"][-1:]
    words = [token.text.lower() for token in (*before, *after) if token.type == "WORD"]
    return {*words, *(word[:1] for word in words)} if tokens[at].type != "FUNCTION" else set()


def _is_condition(name: str, text: str) -> bool:
    """Whether the variable `name` stands with no value after a conditioning bar in `text`."""
    return bool(
        re.search(rf"(?:\||\\mid)[^][()]{{0,80}}(?<![A-Za-z]){name}(?:_i)?\s*[]),\\]", text)
    )
