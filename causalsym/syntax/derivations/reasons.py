"""Recognising the names of rules in the reason that an author gives for a step."""

import re

from causalsym.kernel.laws import DO_CALCULUS, LAWS, Subject, laws_about

_CONDITIONING = ("chain rule", "expectation")
_INDEPENDENT = ("assumption", "independence", "rule 1")
_ADJUSTING = ("total probability", *DO_CALCULUS, "consistency", "assumption")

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
    r"consistency|effectiveness|sutva": ("consistency",),
    r"composition": ("composition", "consistency"),
    r"exclusion": ("exclusion", "consistency", "assumption"),
    r"markov\w*|factori[sz]ation": _INDEPENDENT,
    r"independen\w+|[dm].separat\w+": (*_INDEPENDENT, "rule 2", "rule 3"),
    r"ignorab\w+|exch(?:angeab\w+)?|unconfounded\w*|exogen\w+|randomi[sz]\w+"
    r"|no (?:\w+ )?confound\w+": (*_INDEPENDENT, "rule 2", "consistency"),
    r"monoton\w+": ("monotonicity", "complement", "levels", "assumption"),
    r"assum\w+|hypothesis|(?:parallel|common) trends?|no anticipation": ("assumption",),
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


def rules_named(reason: str) -> tuple[str, ...]:
    """Return the kernel's rules that the words of `reason` may refer to, most fitting first."""
    words = " ".join(re.sub(r"\\[A-Za-z]+|[{}$~\\]", " ", reason).lower().split())
    # Words inside a licence are variables.
    words = re.sub(r": ?\(.*", "", words)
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
