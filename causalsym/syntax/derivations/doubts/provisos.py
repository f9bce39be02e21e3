"""Finding provisos: words that restrict a step, such as "for the treated" or "if Y is binary"."""

import re
from collections.abc import Iterator

from causalsym.language.premises import Premises
from causalsym.language.statements import Independence
from causalsym.syntax.derivations.reasons import rules_named
from causalsym.syntax.source import blanked

_UNITS = (
    r"(?:(?:un|non-?|never-?)?(?:treated|exposed|vaccinated)|compliers?|defiers?|survivors"
    r"|(?:always|never)[- ]takers?|(?:treatment|control|placebo) (?:group|arm|unit)s?"
    r"|(?:non-?)?(?:smokers|participants)|(?:unit|subject|patient|person|individual)s? "
    r"(?:who|whose|with|that|in|assigned|receiving|taking)|(?:some|any|every)one (?:who|with))"
)
"""Words that name a part of the population wherever they stand."""
_GROUP = (
    r"(?:for|in|on|within|(?:restrict\w*|limit\w*)(?: \w+)? to) (?:the |all |an? |any |each )?"
    rf"(?:{_UNITS}|controls?|those|(?:sub)?groups?|subpopulations?|strat(?:um|a)|men|women|events?"
    r"|\w+ (?:who|whose|with|that)|(?:th(?:is|at|ese|ose)|such)(?: an?)? (?:case|unit|\w*group)s?)"
)
OF_A_STEP = re.compile(
    r"(?i)(?:\\[a-z]+|\W)*+(?:(?P<weak>assuming|under)|if|when(?:ever)?|provided|unless|among"
    rf"|{_GROUP}|{_UNITS}"
    r"|on average|in (?:distribution|law|expectation|mean))\b|\s*(?:\\[a-z]+\W*+)?(?-i:[dDL])\W*$"
)
"""A reason that narrows its step or changes its sense, as a d above the equals sign does."""
_NARROWS = re.compile(
    r"(?i)\b(?:(?P<weak>assum(?:e|ing)|under|suppos(?:e|ing)|given|whenever|when|if)|provided"
    r"|unless|among(?:st)?|(?:as|so) long as|in the (?:absence|(?:special )?case)|absent|without"
    rf"|with no|conditional(?:ly)? on|on average|only"
    rf"|{_GROUP}|{_UNITS})\b"
)
_RANDOMIZED = re.compile(
    r"(?i)\brandomi[sz]|\brandom(?:ly)? (?:assign|alloc)|\bRCT|\bat random"
    r"|\ban? (?:experiment|trial|lottery)\b|\bcoin\b"
)
_IGNORABLE = re.compile(r"(?i)ignorab|confound|exchangeab|independen|exogen|selection on")
_BEYOND_GRAPHS = re.compile(r"(?i)monoton|parallel trends|common trends|no anticipation")
_OF_PREMISES = frozenset(("rule 1", "rule 2", "rule 3", "assumption"))
"""The rules that allow nothing unless the header has a graph or an assumption."""
_CITES = re.compile(
    r"\([A-Za-z]?\.?[0-9][\w.]*\)|\((?:[a-z*]|[ivx]+)\)|ref\{|\b[A-Z]\.?[0-9]+\W*$"
    r"|(?i:lemma|theorem|proposition|condition|eq(?:n|uation)?\.?)[ ~]*[A-Z]?[0-9]"
)
"""A reference to a numbered statement, such as (A2), which the paste may not hold."""
_OTHER_PREMISE = re.compile(
    r"(?i)monoton|exclusion|parallel trends|homogene|no defiers|sharp null"
    r"|uncorrelated|mean[- ]zero|zero[- ]mean|cent(?:e?red)\b|\blinear\b|non-?negative|is bounded"
    r"|constant (?:\w+ )?effect|no (?:\w+ )?(?:effect|interaction|anticipation)"
    r"|(?:subset|function|component) of|standardi[sz]ed var|implicit"
)
_BINARY = re.compile(r"(?i)\b(?:binary|dichotomous|dummy|Bernoulli)\b")
_IS_BINARY = re.compile(r"\b([A-Z])\$? is (?:binary|dichotomous|a dummy|Bernoulli)\b")
_PART = re.compile(rf"(?i)\b(?:among|{_GROUP})\b")
_ALWAYS = re.compile(r"(?i)\W*(?:consistency|SUTVA|positivity|overlap)(?: and \w+)?\W*")
_THE_PREMISES = re.compile(
    r"(?i)\W*(?:(?:the|these|those|this|our|above|same|stated) )*"
    r"(?:assumptions?|premises|conditions?|model|graph)(?: above)?(?:[\W\d]|and)*(?:we .*)?"
)
_LASTS = re.compile(
    r"(?i)\b(?:assum|suppos|restrict|limit|throughout|henceforth|now on|here on|follow|below)"
    r"|\b(?:under|if|when|given|provided)\b|\.\W*$"
)
NEW_PART = re.compile(r"\n[ \t]*\n(?=[*_ ]{0,4}(?:Step|Part|Case|Exercise|Problem) \w)")
"""The gap before a paragraph that starts afresh."""
_CLAUSE = re.compile(r"[^,.;:]+")


def is_local(sentence: str) -> bool:
    """Whether a sentence only leads into the next formulas, and states nothing lasting."""
    return not (_LASTS.search(sentence) or names_premise(sentence))


def names_group(words: str) -> bool:
    """Whether the words name a subpopulation, as "among the compliers" does."""
    return bool(_PART.search(words))


def names_premise(words: str) -> bool:
    """Whether the words name a common premise, such as randomization or monotonicity."""
    return any(kind.search(words) for kind in (_RANDOMIZED, _IGNORABLE, _OTHER_PREMISE))


def _lacks_levels(clause: str, premises: Premises) -> bool:
    """Whether the header declares no levels at all, or none for a variable that `clause` names."""
    capitals = re.findall(r"\b[B-HJ-Z]\b", re.sub("(?i)outcomes?", "Y", clause))
    return not premises.levels or any(name not in premises.levels for name in capitals)


def _premises_in_header(words: str, premises: Premises) -> list[bool]:
    """Return, for each kind of premise that the words name, whether the header may have one."""
    stated = [node for node in premises.assumptions if isinstance(node, Independence)]
    others = len(premises.assumptions) > len(stated)
    kinds = {
        _RANDOMIZED: others or any(not node.given for node in stated),
        _IGNORABLE: bool(premises.assumptions),
        _OTHER_PREMISE: others or bool(premises.monotone),
    }
    return [is_held for kind, is_held in kinds.items() if kind.search(words)]


def lacks_premise(words: str, premises: Premises) -> bool:
    """Whether the words name a kind of premise that the header lacks. Never so with a graph."""
    return premises.graph is None and not all(_premises_in_header(words, premises))


def names_missing_premise(words: str, premises: Premises) -> bool:
    """Whether the words appeal to a premise, where the header has none that they could mean."""
    others = [node for node in premises.assumptions if not isinstance(node, Independence)]
    if _BEYOND_GRAPHS.search(words) and not (others or premises.monotone):
        return True
    return _is_bare(premises) and not _OF_PREMISES.isdisjoint(rules_named(words))


def cites_missing_statement(reason: str, premises: Premises) -> bool:
    """Whether a reason such as "by (A2)" cites a statement, where the header has no premise."""
    return _is_bare(premises) and bool(_CITES.search(reason))


def _is_bare(premises: Premises) -> bool:
    return not (premises.graph or premises.assumptions or premises.monotone)


def without_declared_binary(words: str, premises: Premises) -> str:
    """Blank each clause such as "A is binary" in `words`, if the header says so too."""
    said = _IS_BINARY.finditer(words)
    held = (x for x in said if len(premises.levels.get(x[1], ())) == 2)
    return blanked(words, [found.span() for found in held])


def narrowing_clauses(sentence: str, premises: Premises) -> Iterator[tuple[int, int]]:
    """Yield the span of each clause that may state a condition which the header lacks."""
    graph, stated = premises.graph, any(isinstance(a, Independence) for a in premises.assumptions)
    for clause in _CLAUSE.finditer(sentence):
        named = _premises_in_header(clause[0], premises)
        found = _NARROWS.search(clause[0])
        if found is None:
            is_held = graph is not None or all(named)
        elif not found["weak"]:
            is_held = False
        elif named:
            is_held = all(named) and bool(stated or _OTHER_PREMISE.search(clause[0]))
        else:
            rest = clause[0][found.end() :]
            has_premises = bool(graph or premises.assumptions)
            is_held = bool(
                _ALWAYS.fullmatch(rest) or (has_premises and _THE_PREMISES.fullmatch(rest))
            )
        if not is_held or (_BINARY.search(clause[0]) and _lacks_levels(clause[0], premises)):
            yield clause.start() + (found.start() if found else 0), clause.end()
