"""Telling words that only narrate a derivation from words that may state a premise.

A premise can be worded in endless ways, so the list here is of the harmless words: connectives,
the verbs of calculation, and nouns for what is calculated. It has no negation and no word for a
property, such as "zero", "same" or "independent". Any word outside it may state a premise.
"""

import re

from causalsym.language.effects import KINDS
from causalsym.syntax.derivations.layout.words import INLINE, REFERENCES
from causalsym.syntax.derivations.reasons import RULE_NAME
from causalsym.syntax.source import Knows, blanked

_CONNECTIVES = """
    about above according after again all also an analogous and another any as at back be because
    been before below between both but by can clear consequent could direct each either equivalent
    every final first for former fourth from further furthermore had has have hence here how however
    immediate in indeed inner inside instead into is it its last latter left let likewise may
    meanwhile more moreover must next now obvious of on once one other our out outer outside over
    previous qed respect respective right second shall should similar simple simply since so than
    that the their them then there therefore these they third this those three through thus to
    together two under up us via we what where whence which while why will with would you are was
    were do does if when
"""
_VERBS = """
    add apply applied applies arrive become begin bound bring calculate check claim collect combine
    compare complete compute conclude condition consider continue convert decompose deduce define
    denote derive desire distribute divide drop dropping establish estimate evaluate expand express
    find finish follow found get getting give given go identify identified implies imply insert
    integrate introduce invoke lead look make move multiply multiplied need note notice observe
    obtain plug plugging proceed prove pull put putting read recall reduce remain remove reorder
    repeat replace require rewrite rewriting rewritten say see seen show shown solve split splitting
    start substitute subtract sum summing swap swapping take taken turn use verify want wish work
    write written yield suppose refute
    test
"""
_NOUNS = """
    answer appendix argument average axiom bias calculation causal chain chapter conclusion
    conditional contrast corollary counterfactual covariance covariate criterion decomposition
    denominator density derivation difference display distribution effect eq eqn equality equation
    estimand estimator example exercise expected expression extreme fact factor form formula
    fraction graph homework identification identity indirect inequality integral intervention
    inverse joint law lemma lhs line lower marginal mean mediation mediator naive natural notation
    numerator observation order outcome page part population potential problem product proof
    propensity properties property proposition quantity question ratio result rhs risk rule score
    section selection side solution step substitution term theorem total treatment upper value
    variable variance way weight hand positivity overlap ate att ipw lie jensen
    strata stratum unknown
"""
_HARMLESS = frozenset(f"{_CONNECTIVES} {_VERBS} {_NOUNS} {' '.join(KINDS).lower()}".split())
_ENDINGS = ("", "s", "es", "d", "ed", "ing", "ly")
_WORD = re.compile(r"(?<![\w\\^])(?<![_^][{<])[^\W\d_]{2,}+(?![\w(\[])")
_IDIOM = re.compile(
    r"\b(?:[A-Z]\w+(?:, | and | & ))?[A-Z]\w+(?: et al\.?)?,? \(?(?:19|20)[0-9]{2}[a-z]?\b"
    r"|\b[Ii]n the same way\b"
)
"""A citation such as "Imbens and Rubin (2015)", or a phrase that is harmless as a whole."""
_ASSERTS = re.compile(r"\b(?:is|are|be|being|was|were) (?:\w+ly )?$")
_DESCRIBES = re.compile(
    r"(?<![\w\\])[B-HJ-Z]\$? (?:is|are) (?!given|identified)(?=\w)"
    r"|\b(?:is|are|be|(?:sum|add|integrate)s?(?: up)? to) \$?(?:[0-9]|one\b)"
)
"""A statement in harmless words about a variable or a value: "X is the mediator", "it is 0"."""


def first_unexplained(words: str, is_known: Knows) -> int | None:
    """Return the position of the first word that may state a premise, or None if there is none.

    The names of rules and of the header's variables are harmless too, but "by independence" names
    a rule where "they are independent" states a premise.
    """
    places = [found.start() for found in _DESCRIBES.finditer(words)]
    spans = [
        found.span() for kind in (INLINE, REFERENCES, _IDIOM) for found in kind.finditer(words)
    ]
    spans += [
        found.span()
        for found in RULE_NAME.finditer(words)
        if not _ASSERTS.search(words, max(found.start() - 40, 0), found.start())
    ]
    places += [
        found.start()
        for found in _WORD.finditer(blanked(words, spans))
        if not (is_known(found[0]) or _is_harmless(found[0].lower()))
    ]
    return min(places, default=None)


def _is_harmless(word: str) -> bool:
    """Whether the word is on the list, as it stands or without an ending such as -ing."""
    stems = {word.removesuffix(ending) for ending in _ENDINGS}
    return not _HARMLESS.isdisjoint({*stems, re.sub("ing$", "e", word)})
