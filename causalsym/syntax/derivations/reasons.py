"""Recognising the names of rules in the reason that an author gives for a step."""

import re

from causalsym.kernel.laws import DO_CALCULUS, LAWS, Subject, laws_about
from causalsym.language.expressions import ONE, ZERO
from causalsym.language.node import Node
from causalsym.language.statements import Always, Independence

_CONDITIONING = ("chain rule", "expectation")
_INDEPENDENT = ("assumption", "independence", "rule 1")
_ADJUSTING = ("total probability", *DO_CALCULUS, "consistency", "assumption")

_IGNORABLE = (
    r"ignorab\w+|exch(?:angeab\w+)?|unconfounded\w*|exogen\w+|randomi[sz]\w+"
    r"|no (?:\w+ )?confound\w+"
)
_NO_TREND = r"(?:parallel|common) trends?|no anticipation"

_NAMES: dict[str, tuple[str, ...]] = {
    r"insertion.{1,8}deletion of observations?": ("rule 1",),
    r"action.{1,3}observation exchange": ("rule 2",),
    r"insertion.{1,8}deletion of actions?": ("rule 3",),
    r"do.?calculus": DO_CALCULUS,
    r"back.?door|front.?door|adjust(?:ment|ing)|g.formula|standardi[sz]\w+": _ADJUSTING,
    r"truncated (?:factori[sz]ation|product)": (*_ADJUSTING, "independence"),
    r"total (?:probability|expectation)|(?:iterated|nested) expectations?|tower|marginali[sz]\w+"
    r"|summing (?:out|over)|sum rule|conditioning|normali[sz]\w+|ltp|lotp": ("total probability",),
    r"bayes": ("Bayes", "total probability"),
    r"(?:definition|def\.?) of (?:the )?conditional \w+|chain rule|product rule": ("chain rule",),
    r"(?:(?:definition|def\.?) of (?:the )?)?expectations?|linearity": ("expectation",),
    r"probability(?: theory| calculus)?": ("total probability", "complement", *_CONDITIONING),
    r"complement\w*": ("complement", "levels"),
    r"levels|binary": ("levels", "complement"),
    r"indicators?": ("indicator",),
    r"unnest\w*|nesting": ("unnesting", "total probability", "consistency"),
    r"consistency|effectiveness|sutva|definition of (?:the )?potential outcomes?": ("consistency",),
    r"composition": ("composition", "consistency"),
    r"exclusion": ("exclusion", "consistency", "assumption"),
    r"causal markov": (*_INDEPENDENT, *DO_CALCULUS),
    r"markov\w*|factori[sz]ation": _INDEPENDENT,
    r"independen\w+|[dm].separat\w+": (*_INDEPENDENT, "rule 2", "rule 3"),
    _IGNORABLE: (*_INDEPENDENT, "rule 2", "consistency"),
    r"monoton\w+": ("monotonicity", "complement", "levels", "assumption"),
    rf"assum\w+|hypothesis|{_NO_TREND}": ("assumption",),
    r"definitions?|def": ("definition", *_CONDITIONING),
    r"algebra\w*|arithmetic|simplif\w+|rearrang\w+|cancel\w*|renam\w+|factoring": ("algebra",),
}
"""What authors write, with the laws that it may mean."""
_OTHER_SENSES = ("inequality", "extremes", "substitution", *laws_about(Subject.SHORTHAND))
"""The laws whose names authors use for other things. Every other law answers to its name."""
_NAMES |= {
    pattern: (law,)
    for law in LAWS
    if law not in _OTHER_SENSES and (pattern := re.escape(law)) not in _NAMES
}
_NUMBER = r"(?:[123]|i{1,3}|one|two|three)\b"
_NUMBERS = {"i": 1, "ii": 2, "iii": 3, "one": 1, "two": 2, "first": 1, "second": 2, "1": 1, "2": 2}
_NUMBERED = (
    rf"rules?[ -]?{_NUMBER}(?:(?: ?[,&+/] ?| |and|then)+{_NUMBER})*|(?:first|second|third) rule"
)
RULE_NAME = re.compile(
    r"(?<![^\W\d])(?:"
    + "|".join(f"({pattern})" for pattern in (_NUMBERED, *_NAMES))
    + r")(?![^\W\d])",
    re.IGNORECASE,
)


_KINDS = {
    rf"{_IGNORABLE}|independen\w+": ("independence", "equation"),
    r"monoton\w+": ("inequality", "certainty"),
    rf"exclusion|{_NO_TREND}": ("unit equation", "equation"),
}
"""The names of assumptions, with the kinds of statement that each may be."""
_PROPER = re.compile("|".join([*_KINDS, "consistency|sutva|positivity|overlap"]))
_JOINER = re.compile(r"([,;&+]|\b(?:and|with|then|plus)\b)")


def _words(reason: str) -> str:
    """Return the reason in small letters, without LaTeX, and with "the assumption of X" as X."""
    words = " ".join(re.sub(r"\\[A-Za-z]+|[{}$~\\]", " ", reason).lower().split())
    # Words inside a licence are variables.
    phrases = _JOINER.split(re.sub(r": ?\(.*", "", words))
    return "".join([re.sub(r"assum\w+", "", x) if _PROPER.search(x) else x for x in phrases])


def _kinds_of(stated: Node) -> set[str]:
    """Return the kinds of `_KINDS` that an assumption is. A certainty has a side of 0 or 1."""
    if isinstance(stated, Always):
        return {"unit equation" if getattr(stated.claim, "sign", "=") == "=" else "inequality"}
    if isinstance(stated, Independence):
        return {"independence"}
    return {"equation"} if {ZERO, ONE}.isdisjoint(stated.fields) else {"equation", "certainty"}


def may_name(reason: str, stated: Node) -> bool:
    """Whether the words of `reason` may refer to an assumption of the kind that `stated` is."""
    words = _words(reason)
    own = _kinds_of(stated)
    if any(own.intersection(kinds) and re.search(name, words) for name, kinds in _KINDS.items()):
        return True
    return "assumption" in rules_named(re.sub("|".join(_KINDS), "", words))


def rules_named(reason: str) -> tuple[str, ...]:
    """Return the kernel's rules that the words of `reason` may refer to, most fitting first."""
    words = _words(reason)
    meanings = list(_NAMES.values())
    named: list[tuple[str, ...]] = []
    for found in RULE_NAME.finditer(words):
        if found.lastindex == 1:
            numbers = re.findall(rf"{_NUMBER}|first|second|third", found[0].replace("rule", " "))
            named.append(tuple([f"rule {_NUMBERS.get(number, 3)}" for number in numbers]))
        else:
            named.append(meanings[(found.lastindex or 0) - 2])
    if re.search(_NUMBERED, words) and "do" in words:
        # "Rule 2 of the do-calculus" names one rule, not three.
        named = [rules for rules in named if rules is not DO_CALCULUS]
    rules = [rule for group in named for rule in group]
    # With the chain rule, rule 1 splits a joint probability.
    return tuple(dict.fromkeys(rules + ["independence"] * ("rule 1" in rules)))
