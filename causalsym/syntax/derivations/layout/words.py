"""Telling words from mathematics, in a title, in prose and in a reason.

Words may mention names and numbers, as "Theorem 2" and "conditioning on X" do. A relation, a term
or an operator with an operand is mathematics, and must not be passed over with them: it is set
aside for the report, or refused.
"""

import re

from causalsym.language.effects import KINDS
from causalsym.syntax.derivations.layout.pieces import OPERATORS, pieces
from causalsym.syntax.derivations.reasons import RULE_NAME
from causalsym.syntax.scanning import FUNCTIONS, SPELLINGS
from causalsym.syntax.source import Knows, ParseFault, blanked
from causalsym.syntax.tex import WRAPPERS, greek

AMONG_WORDS = (
    "this mathematics stands among words, and may be part of a step: make it a step or an assume: "
    "line, put it between dollar signs, or start a comment with # or %"
)

_KNOWN = ("SUM", "INTEGRAL", "PRODUCT", "frac", "|", "*", "SLASH", "RELATION", "⫫")
_COMMANDS = "|".join(
    [sign[1:] for kind in _KNOWN for sign in SPELLINGS[kind].split() if sign[1:].isalpha()]
)
_OTHER_COMMANDS = (
    "approx|propto|equiv|triangleq|coloneqq|sim|simeq|pm|mp|over|sqrt|log|ln|exp|max|min|.?binom"
    "|choose|oplus|ominus|otimes|odot|bmod|[lr][vV]ert|lfloor|lceil|partial|nabla"
    "|(?:not)?in|ll|gg|doteq|cong|(?:less|gtr)sim|su[bp]set(?:eq)?"
)
_OF_FORMULAS = re.compile(
    rf"{_COMMANDS}|{_OTHER_COMMANDS}|{WRAPPERS.pattern}|{FUNCTIONS.pattern}|left|right|[bB]igg?[lrm]?"
    "|ast|star|circ|infty|ell|(?:wide)?(?:hat|tilde)|bar|overline|dot|vec|sin|cos|tanh?"
)
"""Commands that are no words of prose."""
REFERENCES = re.compile(
    r"\\(?:[a-z]*ref|[Cc]ite[a-z]*|url|label|begin|end|documentclass|usepackage|includegraphics"
    r"|[hv]space)\*?(?:\[[^][\n]*+\])*+\{[^{}\s+=(]*(?:, ?[\w:.-]+)*\}|https?://[^\s{}]+"
    r"|(?i:rules) ?[123](?: ?[+/&] ?[123])+|\*\*|\bw/o?\b"
)
_SUBSCRIPT = re.compile(r"_(<)[\w*', ]*(>)")
_ARROW = re.compile(r"<->|->|<-(?![0-9])|[→←↔]|\\(?:to|gets|(?:long)?(?:left|right)+arrow)\b")
_TYPESETTING = re.compile(
    rf"\\(?:{WRAPPERS.pattern}|left|right|[bB]igg?[lrm]?|q?quad)(?![A-Za-z])|\\[,;:! ()\\]"
    r"|(?<!\\)[{}$~]"
)
_CERTAIN = re.compile(
    rf"[=<>≤≥⩽⩾≠≈≡≔≜∈∉∝±∑∫∏√|∣⫫⊥⟂∐−×⋅÷]|\\(?:{_COMMANDS}|{_OTHER_COMMANDS})(?![A-Za-z])"
    r"|(?<![^\W\d])(?:sum|Σ)_|[])] *\^ *[0-9]"
)
_INDICATOR = re.compile(r"\\math(?:bb|bbm|bf|ds)\s*\{?\s*1")
_APPLIED = re.compile(
    rf"(?<![^\W\d])(?:(?P<head>[PEIpf1ℙ𝔼𝟙]|[Pp]r|Prob|{'|'.join(KINDS)}|AT[ET]|[Vv]ar|[Cc]ov)"
    r"(?:_ *\w+)? *|[^\W\d_][0-9]*)(?P<bracket>[(\[]|\\\{)"
    r"|(?<=[^\W\d])(?:[PE]|AT[ET]|TE|N[DI]E)[(\[]"
)
_POTENTIAL_OUTCOME = re.compile(r"[A-DJ-OR-Z]\(\w[*']*(?:, ?\w[*']*)*\)")
_OPERATOR = re.compile(r"[-+*/·–∗]|\\(?:ast|star)(?![A-Za-z])")
_BEFORE_WORDS = re.compile(
    r"(?:(?P<dash>(?<![\w-])[-–](?!-))|\+|(?<![^\W\d])(?<![*'^])[*/·∗]|\\ast\b|\b(?:plus|minus)\b"
    r"|^\W*+(?:times|(?:divided|multiplied) by)\b)[\s(\[]*+"
    r"(?=(?:a )?[^\W\d_]{2}|(?<=[a-z] )[0-9])"
)
"""An operator with words after it, which may name a term, as in "+ bias"."""
_GROUNDS = re.compile(rf"(?i:{RULE_NAME.pattern}|positivity|overlap)|[A-Z][a-z]+\.? *\(?[0-9]")
_NAMES_A_TERM = re.compile(r"(?i)\b(?:bias|terms?|errors?|correction|remainder|residual|factor)\b")
_GOES_ON = re.compile(
    r"(?i)o[fn]|in(?:to)?|to|for|over|out|and|or|by|with|from|given|using|via|see|at|as|if|since"
    r"|all|any|each|every|(?:rule|theorem|lemma|assumption|condition|step|equation|eqn?|axiom)s?"
)
"""A word that calls for a name or a number after it."""
_SPACE = r"(?:[\s~$&]|\\[,;:! ]|\\(?:q?quad|left|right|[bB]igg?[lr]?)(?![A-Za-z]))"
_LABEL = r"\(?[A-Z]?[0-9]+(?:\.[0-9]+)*+[a-z]?\)?(?:\([a-z]+\))?"
_COMPLETE = re.compile(
    rf"(?<![\w\\])(?P<word>[^\W\d_]{{2,}}+)(?P<label>\.?[ ~]*+{_LABEL}(?: ?[-–,&]+ ?{_LABEL})*+)?+"
    rf"(?P<end>(?:[])}}]|\s+\}}(?={_SPACE}*+[0-9(]))*+)(?:{_SPACE}|[])}}])*+"
)
"""A word with any number that it has, as in "rule 2", and the brackets that end after it."""
_FACTOR = re.compile(
    rf"\^|(?!\(A\.?[0-9]+\))(?:[(\[{{]|{_SPACE})*+(?:\.?[0-9]|[^\W\d_](?![^\W\d_])"
    r"|\\(?!text|mbox|emph|forall|because|checkmark)[A-Za-z]+)"
)
_OPERAND = re.compile(
    r"[\s(\[]*(?:(?P<word>[^\W\d_]{2,}\w*)|(?P<letter>[^\W\d_])|[0-9]|\.[0-9]|\\)?"
)
_STRAY = re.compile(
    r"^\s*+[-+](?!-)|(?:[])]|[0-9] |[:&])\s*+(?:[0-9.]*+(?<=[0-9])|[^\W\d_][*']*+)$"
)
INLINE = re.compile(r"(?<!\\)\$([^$]+)(?:\$|$)|\\\((.+?)(?:\\\)|$)")
_LEADS = re.compile(
    r"(?i)(?<![\w\\])(?:for(?: all| each| every| any)?|since|because|as|if|when(?:ever)?|with"
    r"|given|assuming|provided|that|of|on|at|let|suppose|(?P<weak>by|using|from|and))\b[ }]*"
    r"|(?<=\w):\s+(?=\()|\\forall\b\s*"
)
"""What leads into a clause. After a weak one, it must be a whole relation."""
_LOOSE = r"[-+−*/=<>≤≥×·]|\\(?:times|cdot|[lg]eq?|[lg]t)(?![A-Za-z])"
_OPEN_ENDED = re.compile(rf"^\s*(?:{_LOOSE})|(?<![\w^{{])(?:{_LOOSE})\s*$")
_OPERATES = re.compile(
    r"(?i)(?:\\[a-z]+|\W)*(?:and )?"
    r"(?:plus|minus|less|times|equals|over|(?:divided|multiplied) by)\W*"
)
_WORD = re.compile(r"(\\?)((?<![\w.])[^\W\d_]{2,}+(?![\w(\[]))")


def mathematics_in_sentences(
    text: str, knows: Knows, advice: str, *, in_reason: bool = False
) -> list[tuple[int, int]]:
    """Return the spans of the mathematics that is plainly part of a sentence.

    Such mathematics stands between dollar signs, or after a word such as "for" or "since". Any
    other may be more of a formula, and is refused with the message `advice`; so is what starts or
    ends with an operator, or follows "plus".
    """
    if mathematics_in(text, knows, in_reason=in_reason) is None:
        return []
    inline = [found.span(found.lastindex or 0) for found in INLINE.finditer(text)]
    spans = [span for span in inline if mathematics_in(text[slice(*span)], knows) is not None]
    rest = blanked(text, spans)
    if (place := mathematics_in(rest, knows, in_reason=in_reason)) is not None:
        leads = list(_LEADS.finditer(rest, 0, place + 1))
        start = leads[-1].end() if leads else 0
        signs = [
            p.kind
            for p in pieces(rest[start:])
            if not p.depth and (p.is_step or p.text in OPERATORS)
        ]
        is_clause = leads and not has_words(
            rest[start:place].rpartition("\\")[0] or rest[start:place], knows
        )
        is_relation = signs.count("equals") == 1 or (
            not signs and any(p.kind == "equals" for p in pieces(rest[start:]))
        )
        if not (is_clause and (is_relation or not (signs or leads[-1]["weak"]))):
            raise ParseFault(place, advice)
        spans = [span for span in spans if span[0] < start] + [(start, len(text.rstrip(" .,;:")))]
    words = blanked(text, spans)
    for start, end in spans:
        is_more = _OPEN_ENDED.search(text[start:end]) or _OPERATES.fullmatch(words[:start])
        if is_more or not has_words(_TYPESETTING.sub(" ", words), knows):
            raise ParseFault(start, advice)
    return spans


def mathematics_in(text: str, knows: Knows, *, in_reason: bool = False) -> int | None:
    """Return the position of the first mathematics in `text`, or None if it has only words.

    In prose an arrow counts, since it may be an edge that the graph lacks. In a reason an arrow
    only describes a path, but a stray sign or factor counts, since it may belong to the formula.
    """
    text = blanked(text, [found.span() for found in REFERENCES.finditer(text)])
    edges = [found.span() for found in _ARROW.finditer(text)]
    angles = [found.span(side) for found in _SUBSCRIPT.finditer(text) for side in (1, 2)]
    layout = [found.span() for found in _TYPESETTING.finditer(text)]
    indicator = _INDICATOR.search(text)
    factor = _factor_after_words(text, knows) if in_reason else None
    if factor is not None and edges and not has_words(text[factor : edges[0][0]], knows):
        factor = None  # It starts a path.
    text = blanked(text, [*edges, *angles, *layout])
    stray = _STRAY.search(text.rstrip())
    places = [
        indicator.start() if indicator else None,
        factor,
        _term_in_words(text) if in_reason else None,
        edges[0][0] if edges and not in_reason else None,
        stray.end() - 1 if stray and in_reason and not edges else None,
        next((found.start() for found in _CERTAIN.finditer(text)), None),
        next((found.start() for found in _APPLIED.finditer(text) if _is_term(found, knows)), None),
        next(
            (
                found.start()
                for found in _OPERATOR.finditer(text)
                if _is_arithmetic_sign(found, knows)
            ),
            None,
        ),
    ]
    return min((place for place in places if place is not None), default=None)


def starts_with_term(line: str) -> bool:
    """Whether a line of words may add to the formula above it, as "+ bias" does."""
    line = _TYPESETTING.sub(" ", line.replace("**", "")).lstrip()
    return _term_in_words(line) == 0


def _term_in_words(text: str) -> int | None:
    """Return the position of an operator that adds words as a term, as in "+ bias", or None.

    "Consistency + positivity" only lists reasons, and does not count.
    """
    for sign in _BEFORE_WORDS.finditer(text):
        words = text[sign.end() : sign.end() + 200].split()
        start = " ".join(words[:4])
        is_phrase = _GROUNDS.search(start) or (sign["dash"] and len(words) > 2)
        if not is_phrase or _NAMES_A_TERM.search(start):
            return sign.start()
    return None


def _factor_after_words(text: str, knows: Knows) -> int | None:
    """Return the position of a factor after a complete reason, as in "by rule 2 (2)", or None."""
    for found in _COMPLETE.finditer(text):
        is_complete = found["label"] or (found["end"] and not _GOES_ON.fullmatch(found["word"]))
        word = _WORD.match(text, found.end())
        if (
            is_complete
            and word
            and knows(word[0])
            and not has_words(text[word.end() :][:200], knows)
        ):
            return found.end()
        if is_complete and (factor := _FACTOR.match(text, found.end())):
            rest = _TYPESETTING.sub(" ", text[factor.end() : factor.end() + 200])
            starts_phrase = factor[0][-1].isalpha() and "\\" not in factor[0]
            if not (starts_phrase and has_words(rest, knows)):
                return found.end()
    return None


def _is_term(applied: re.Match[str], knows: Knows) -> bool:
    """Whether a name before a bracket is as in P(y), and not as in "Appendix E (continued)"."""
    text = applied.string
    if _POTENTIAL_OUTCOME.match(text, applied.start()):
        return False
    if applied["head"] == "1":
        return applied[0] in ("1[", r"1\{") and not text[applied.start() - 1 :][:1].isdigit()
    is_apart = text[applied.start("bracket") - 1] == " " and applied["bracket"]
    return not is_apart or _is_operand(text, applied.end(), knows)


def _is_arithmetic_sign(sign: re.Match[str], knows: Knows) -> bool:
    """Whether a sign is arithmetic, and not a hyphen, a dash, a bullet or the star of x*."""
    text, (start, end) = sign.string, sign.span()
    before, after = text[start - 1 : start], text[end : end + 1]
    if sign[0] in "-–" and ((before.isalnum() and after.isalnum()) or "-" in (before, after)):
        return False
    if not text[end : end + 200].strip():
        # What it applies to would be in the next row.
        return sign[0] in "+·/" or (before.isspace() and sign[0] != "–")
    return _is_operand(text, end, knows, in_prose=sign[0] != "+")


def _is_operand(text: str, start: int, knows: Knows, *, in_prose: bool = False) -> bool:
    """Whether a number, a variable or a command starts at `text[start]`.

    With `in_prose`, a lone letter before a word is taken to start a phrase, and does not count.
    """
    found = _OPERAND.match(text, start)
    assert found is not None
    if in_prose and found["letter"] and re.match(r" +[^\W\d_]{2}", text[found.end() :][:20]):
        return False
    if found["word"]:
        return knows(found["word"]) or "_" in found["word"]
    return bool(found[0].strip().lstrip("(["))


def has_words(text: str, knows: Knows) -> bool:
    """Whether `text` has a word or a command of prose, and not only names, numbers and signs."""
    return any(
        not (
            knows(word)
            or word == "where"
            or (slash and (greek(word) or _OF_FORMULAS.fullmatch(word)))
        )
        for slash, word in _WORD.findall(text)
    )
