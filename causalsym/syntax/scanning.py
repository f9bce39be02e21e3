"""The scanner: the first stage of the parser, from characters to tokens.

Each sign may be spelled in ASCII, Unicode or LaTeX. Layout, such as spacing and bracket sizes, is
dropped. The stars and primes after a word are called its marks.
"""

import json
import re
from dataclasses import replace
from itertools import groupby
from unicodedata import decomposition, normalize

from causalsym.errors import LimitError
from causalsym.language.expressions import calls
from causalsym.syntax.source import CLOSING, OPENING, Knows, ParseFault, Token
from causalsym.syntax.tex import DISPLAYS, ROW_END, WRAPPERS, greek, wrapped_name
from causalsym.syntax.textbook.decoration import without_decoration

MAX_CHARACTERS = 20_000_000
MAX_NESTING = 5_000


_WELL_KNOWN = "cor corr sd sup inf argmax argmin log ln logit expit exp sqrt abs sign lim odds"
FUNCTIONS = re.compile("|".join(f for f in _WELL_KNOWN.split() if f not in calls()), re.IGNORECASE)
"""The functions that people write and the notation lacks."""
NO_FUNCTIONS = (
    f"of functions there are only Var, Cov, {', '.join(calls())}, |...| and whole powers; an "
    "arbitrary one is declared by a line such as  parameters: g(X)"
)
EVERY_LEVEL = (
    "a sum or an integral runs over every level, and an event is an equality or an inequality; "
    "leave some levels out with a factor 1[x > 0]"
)

RELATIONS = {
    "!=": r"!= ≠ \ne \neq",
    "<": r"< \lt",
    ">": r"> \gt",
    "<=": r"<= ≤ ⩽ ≦ \le \leq \leqslant \leqq",
    ">=": r">= ≥ ⩾ ≧ \ge \geq \geqslant \geqq",
}
_SIGNS = {spelling: sign for sign, all_ in RELATIONS.items() for spelling in all_.split()}

SPELLINGS = {
    "(": "(",
    ")": ")",
    "[": r"[ \lbrack",
    "]": r"] \rbrack",
    "RELATION": " ".join(RELATIONS.values()),
    "{": r"{ \{ \lbrace",
    "}": r"} \} \rbrace",
    "_<": "_< _⟨",
    ">": "> ⟩",
    "_": "_ ^",
    ",": r", ∧ \land \wedge \cap",
    "OR": r"∨ ∪ \lor \vee \cup",
    ";": ";",
    ":": ":",
    "=": "= ==",
    ":=": r":= ≔ \coloneqq",
    "|": r"| ∣ \| \mid \vert \lvert \rvert \given",
    "+": "+",
    "-": "- − –",
    "*": r"* · ⋅ × \cdot \times",
    "SLASH": r"/ ÷ \div",
    "->": r"-> → \to \rightarrow \longrightarrow",
    "⇒": r"⇒ ⟹ => \implies \Rightarrow \Longrightarrow",
    "in": r"∈ \in",
    "notin": r"∉ \notin \not\in",
    "⫫": r"⫫ ⊥ ⟂ ∐ _||_ \perp \bot \Perp \indep \independent \ci \upmodels \amalg \coprod",
    "PRODUCT": r"∏ \prod",
    "SUM": r"∑ \sum",
    "INTEGRAL": r"∫ \int \iint \iiint \idotsint",
    "frac": r"\frac \dfrac \tfrac",
    "do": r"\hat \widehat",
    "ACCENT": r"\tilde \widetilde",
    "BAR": r"\overline \bar \underline \underbar",
    "INDICATOR": "𝟙",
    "PROBABILITY": r"ℙ \Pr \P",
    "EXPECTATION": r"𝔼 \E",
    "empty": r"∅ \emptyset \varnothing",
    "substack": r"\substack",
}
"""For each terminal of the grammar, the ways to type it."""
_TYPES = {spelling: kind for kind, all_ in SPELLINGS.items() for spelling in all_.split()}
_LAYOUT = re.compile(
    r"left|right|middle|[bB]igg?[lrm]?|q?quad|(?:no)?limits|(?:display|text|script)style|rm|it|bf"
    r"|nonumber|notag|allowbreak|math(?:rel|bin|op)|(?:thin|en)space|protect|xspace|qedhere"
)
_LETTER = r"(?:(?![𝟙𝔼ℙ])[^\W_]|[\u0300-\u036f\u0900-\u0dff\u0e00-\u0eff])"
_MARK = r"[*'′″’∗]|\\(?:ast|star|prime)(?![A-Za-z])"
_MARKS = re.compile(rf"(?:[*'′″’∗]|\^(?:{_MARK})|\^\{{(?:{_MARK}|\s)+\}})+")
_EACH_MARK = re.compile(_MARK)
_PRIMES = {"'": "'", "′": "'", "’": "'", "″": "''", r"\prime": "'"}
_NEXT = re.compile(
    rf"(?:[\s&$~\u200b\ufeff]|\\[,;:!\s()[\]]|{ROW_END}|\\(?:left|right)\."
    rf"|\\(?:begin|end)\{{(?:{DISPLAYS})\*?\}}|\\(?:label|hspace)\*?\{{[^{{}}]*\}}"
    r"|\\tag\*?\{[^{}=<>+|(\[]*\}"
    r"|(?<=\()(?:\.\.\.|\\ldots)(?=\)))*+(?:"
    r"(?P<numeral>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?+"
    rf"(?!{_LETTER}|[_.]+\w))"
    r"|(?P<indexed>[A-Za-z]_\{(?:[0-9]+|\{[0-9]+\})\})"
    rf"|(?P<bare>{_LETTER}++(?:(?:[_.]|\\_)++{_LETTER}++)*+)"
    r'|(?P<quoted>"(?:[^"\\]|\\.)*+"|“[^”]*”)'
    r"|(?P<other>_\|\|_|_[<⟨]|[-=]>|[!:=<]=|\\not\\in\b|\\[A-Za-z]+|\\.|.)|$)",
    re.DOTALL,
)
_RUN = re.compile(r'[\w.]{1,200}+(?<=[_.])(?![<{|"\\])|[_.][\w.]{1,200}+(?<![_.])')
_SENTENCE_END = re.compile(r"[.,](?:[\s$]|\\[])]|\\end\{[\w*]+\})*+$")
_RANGE = re.compile(r"(?:\\in|∈)\s*(?:\\mathcal\s*(?:\{(\w)\}|(\w))|(?<!n)(\w)\b)")
_WHOLE_LINE = re.compile(
    r"\s*(?:\\limits\s*)?_\s*\{\s*(?:-\s*(?:\\infty|∞)\s*\}\s*\^\s*(?:\{\+?(?:\\infty|∞)\}|\\infty|∞)"
    r"|\\mathbb\s*(?:\{R\}|R)\s*\})"
)
"""The limits of an integral over all numbers."""
_ITALIC = re.compile("[ℎ\U0001d434-\U0001d467]")
"""The letters that a word processor or a PDF gives for maths."""
_ARGUMENT = re.compile(r"\*?\s*\{|\s*(\w)")
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|->|_<|[][(){}>]')


def sign_of(relation: Token | str) -> str:
    """Return the ASCII spelling of a relation: a key of `RELATIONS`, or else "="."""
    return _SIGNS.get(relation if isinstance(relation, str) else relation.text, "=")


def stray_arrow(token: Token) -> ParseFault:
    """Return the fault for an implication arrow that stands where none is allowed."""
    advice = "start a row with it, or move what comes before it to an assume: line"
    return ParseFault(token, f"{token.text} may follow a step or a hypothesis; {advice}")


def scan(text: str, knows: Knows) -> list[Token]:
    """Split `text` into tokens. A variable name that `knows` accepts is never split."""
    _check_limits(text)
    text = without_decoration(text)
    tokens: list[Token] = []
    braces: list[int] = []
    brackets: list[str] = []
    place = 0
    while (found := _NEXT.match(text, place)) and (form := found.lastgroup):
        start, place = found.span(form)
        token = Token("WORD", found[form], start, place, form=form)
        if form == "other":
            token.type = _TYPES.get(token.text, "")
        if text[start] in "_." or (form != "other" and text[place : place + 1] in ("_", ".")):
            # A name may start or end in _ or a dot, if the graph says so.
            run = _RUN.match(text, start)
            follows = tokens and tokens[-1].end == start and tokens[-1].type in ("WORD", "SUM")
            if run and not follows and knows(run[0]):
                token = Token("WORD", run[0], start, run.end())
        if token.type in ("", ",") and _SENTENCE_END.match(text, start):
            break
        if token.type == "in" and (whole := _RANGE.match(text, start)):
            is_index = bool(braces) and tokens[braces[-1] - 1].type in ("_", "substack")
            is_index |= brackets[-1:] == ["{"] and [t.type for t in tokens[-2:-1]] == [":"]
            if (
                not (is_index or brackets[-1:] == ["_<"])
                or tokens[-1].text[:1].lower() != whole[whole.lastindex or 0].lower()
            ):
                raise ParseFault(token, EVERY_LEVEL)
            place = whole.end()
            continue
        if token.text == ">" and token.type == ">" and brackets[-1:] != ["_<"]:
            token.type, token.text = "RELATION", ">=" if text.startswith("=", place) else ">"
            token.end = start + len(token.text)
        elif token.type == ":=" and brackets:  # do(X := 1)
            token.type = "="
        elif token.type in OPENING:
            brackets.append(token.type)
        elif token.type in CLOSING:
            del brackets[-1:]
        if token.type == "INTEGRAL" and (limits := _WHOLE_LINE.match(text, place)):
            token.end = limits.end()
        if not token.type:
            if _LAYOUT.fullmatch(token.text, 1):
                continue
            token = _read_command(text, token, knows)
        elif token.form == "indexed":
            letter, digits = token.text[0], token.text[2:].strip("{}")
            if knows(letter) and knows(digits) and not knows(letter + digits):
                token = Token("WORD", letter, start, start + 1)
            else:
                token.lowered = "{{" not in token.text
                token.text, token.form = letter + digits, "bare"
        elif token.form == "quoted":
            token.text = _unquote(token)
        elif token.form == "bare":
            token.text = token.text.replace("\\_", "_")
            if (
                tokens
                and tokens[-1].type in ("SUM", "EXPECTATION")
                and _starts_with_subscript(token.text)
            ):
                tokens.append(Token("_", "_", start, start, form="other"))
                token.text = normalize("NFKC", token.text[0])
                token.end = start + 1
            elif not token.text.isascii() and not knows(token.text):
                *scripted, token = _expand_unicode_scripts(token)
                tokens += scripted
                token.text = _ITALIC.sub(lambda letter: normalize("NFKC", letter[0]), token.text)
        if token.type == "{":
            braces.append(len(tokens))
        elif token.type == "}" and braces:
            _move_marks_to_base(text, tokens, braces.pop(), token)
        if (
            token.type == "}"
            and _is_braced_word(tokens)
            and (_MARKS.match(text, token.end) or _braces_only_set_font(text, tokens))
        ):
            token = replace(tokens.pop(), end=token.end)
            tokens.pop()
        marks = token.type == "WORD" and _MARKS.match(text, token.end)
        if marks and (token.form != "numeral" or knows(token.text)):
            token.marks, token.end = _plain_marks(marks[0]), marks.end()
        place = token.end
        if token.type == "⫫" and tokens and tokens[-1].type == "⫫":
            continue
        tokens.append(token)
    if "~" in text:
        _refuse_negation(text, tokens)
    return tokens


def _starts_with_subscript(text: str) -> bool:
    """Whether `text` starts with exactly one Unicode subscript, as what follows ∑ in `∑ₓ` does."""
    return [decomposition(c).startswith("<sub>") for c in text[:2].ljust(2)] == [True, False]


def _expand_unicode_scripts(word: Token) -> list[Token]:
    """Spell out Unicode scripts: `Y₁` becomes the word `Y_1`, and `Y¹` the tokens of `Y^1`."""
    kinds = groupby(word.text, lambda letter: decomposition(letter).partition(" ")[0])
    runs = [(kind, "".join(letters)) for kind, letters in kinds]
    plain = [normalize("NFKC", run) if kind in ("<sub>", "<super>") else run for kind, run in runs]
    if len(runs[0][1]) > 1 or any(kind not in ("<sub>", "<super>") for kind, _ in runs[1:]):
        return [word]
    lowered = [text for text, (kind, _) in zip(plain[1:], runs[1:], strict=True) if kind == "<sub>"]
    found = [replace(word, text="_".join([runs[0][1], *lowered]))]
    for text, (kind, _) in zip(plain[1:], runs[1:], strict=True):
        if kind == "<super>":
            form = "numeral" if text.isdigit() else "bare"
            found += replace(word, type="_", text="^"), replace(word, text=text, form=form)
    return found


def _plain_marks(written: str) -> str:
    """Return stars and primes, in any spelling, as the ASCII characters `*` and `'`."""
    return "".join([_PRIMES.get(mark, "*") for mark in _EACH_MARK.findall(written)])


def _move_marks_to_base(text: str, tokens: list[Token], opening: int, closing: Token) -> None:
    """Move the star of `y_{x}^{*}` onto the y, which is where LaTeX prints it."""
    marks = _MARKS.match(text, closing.end)
    if marks and marks[0][0] != "*" and opening >= 2:
        word, sign = tokens[opening - 2 : opening]
        if word.type == "WORD" and sign.text == "_":
            word.marks += _plain_marks(marks[0])
            closing.end = marks.end()


def _refuse_negation(text: str, tokens: list[Token]) -> None:
    """Refuse `~y` and `Y~=1`: a tilde is a space in LaTeX, but many write it for "not"."""
    for left, sign, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if right.type == "WORD" and sign.type in (*OPENING, ",", "|", "="):
            before, after = (
                text.find("~", left.end, sign.start),
                text.find("~", sign.end, right.start),
            )
            if before < 0 <= after or (sign.type == "=" and after < 0 <= before):
                advice = "name the other value, as in x* or X=0, or for a space leave it out"
                raise ParseFault(max(before, after), f'~ does not mean "not": {advice}')


def _is_braced_word(tokens: list[Token]) -> bool:
    """Whether the tokens end in `{x` outside a subscript. Editors write x* as `{x}^{*}`."""
    types = ["", *[token.type for token in tokens[-3:]]][-3:]
    return types[1:] == ["{", "WORD"] and types[0] not in ("_", "do") and not tokens[-1].marks


def _braces_only_set_font(text: str, tokens: list[Token]) -> bool:
    """Whether the brace before the last word only limits a font, as in `{\\rm ITT}`."""
    before = tokens[-3].type if len(tokens) > 2 else ""
    is_argument = before in ("frac", "}", "BAR", "ACCENT", "EXPECTATION", "PROBABILITY")
    return not is_argument and text.startswith(("{\\rm ", "{\\it "), tokens[-2].start)


def _check_limits(text: str) -> None:
    """Raise if `text` is too long, or if its brackets nest too deep."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    if len(text) > MAX_NESTING:
        depth = 0
        for bracket in _BRACKET.finditer(text):
            depth += (bracket[0] in OPENING) - (bracket[0] in CLOSING)
            if depth > MAX_NESTING:
                message = f"brackets nest more than {MAX_NESTING:,} deep, which is the limit"
                raise ParseFault(bracket.start(), message, LimitError)


def _unquote(token: Token) -> str:
    """Return the text of a quoted token without its quotation marks and escapes."""
    if token.text[0] == "“":
        return token.text[1:-1]
    # Escapes are JSON's; a backslash that starts none stands for itself.
    escaped = re.sub(r'(\\["\\]|\\u[0-9a-fA-F]{4})|\\', lambda m: m[1] or r"\\", token.text)
    return str(json.loads(escaped, strict=False))


def _read_command(text: str, token: Token, knows: Knows) -> Token:
    """Return the token for a LaTeX command that spells a word, as `\\alpha` and `\\text{age}` do.

    Any other unknown command or character raises a fault.
    """
    command = token.text[1:]
    if WRAPPERS.fullmatch(command) and (argument := _ARGUMENT.match(text, token.end)):
        if argument[1]:
            word = Token("WORD", argument[1], token.start, argument.end(), form="whole")
        else:
            word = wrapped_name(text, token.start, argument.end() - 1)
        if word.text == "1" and command in ("mathbf", "mathbb", "mathbbm", "mathds"):
            word.type = "INDICATOR"
        elif (command, word.text) == ("mathbb", "V") and not knows("V"):
            word.text = "Var"
        elif command == "textsc" and re.fullmatch("[a-z]", word.text):
            word.text = word.text.upper()  # It prints as a capital.
        return word
    if letter := greek(command):
        letter = command if knows(command) and not knows(letter) else letter
        return Token("WORD", letter, token.start, token.end, form="whole")
    if command in ("dagger", "ddagger"):
        return Token("WORD", command, token.start, token.end, form="whole")
    if command in calls():
        return Token("OPERATION", command, token.start, token.end, form="whole")
    if command in ("begin", "end"):
        raise ParseFault(token, "this environment is not part of the notation")
    if command in ("iff", "therefore") or re.match("L.*rightarrow$", command):
        raise stray_arrow(token)
    if command in ("approx", "simeq", "approxeq"):
        raise ParseFault(token, "approximate steps are not checked: write = and the exact value")
    if command:
        advice = r"; if it is a macro, put its \newcommand in the derivation"
        advice = f"; {NO_FUNCTIONS}" if FUNCTIONS.fullmatch(command) else advice
        raise ParseFault(
            token, f"the LaTeX command {token.text} is not part of the notation{advice}"
        )
    hints = {
        '"': "this quotation mark is never closed",
        "'": "a prime must touch its symbol, and queries quote with double quotes only",
    }
    shown = token.text if token.text.isprintable() else f"U+{ord(token.text):04X}"
    raise ParseFault(token, hints.get(token.text, f"the character {shown} has no meaning here"))
