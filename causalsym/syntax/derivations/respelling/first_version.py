"""Files of format version 1, in which the A of `T=A` is a level even beside a variable A.

Such a file has no mark of its version, so the level is read only where the text gives evidence.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from causalsym.syntax.derivations.layout.sides import Side
from causalsym.syntax.derivations.page import Entry
from causalsym.syntax.names import Names

_KEYS = ("graph", "levels", "monotone", "assume", "title")
_EVENT = re.compile(r'(?<![\w.])([\w.]++)["}]?\s*=\s*(?:\\\w+\{)?([A-Z][0-9]*)(?![\w(\[^])')
_INTERVENTION = re.compile(r"(?:\bdo\}?\s*(?:\\left)?\(|_[<{]|\^\{)[^()<>|\n]{0,500}")
_PRINTED_STEP = re.compile(r"(?m)^  = .*    by |^% causalsym ")


@dataclass
class FirstVersion:
    """Decides, for a file that may be of version 1, whether the A of `T=A` is a level."""

    text: str
    names: Names
    read: dict[tuple[str, str], bool] = field(default_factory=dict)
    """Maps each (variable, word) that was read as a level to whether that reading is certain."""

    def __post_init__(self) -> None:
        self._pairs = set(_EVENT.findall(self.text))
        self._set = {p for part in _INTERVENTION.findall(self.text) for p in _EVENT.findall(part)}
        self._is_printed = bool(_PRINTED_STEP.search(self.text))

    @staticmethod
    def may_be(entries: Sequence[Entry], chains: Sequence[Sequence[Side]]) -> bool:
        """Whether the file uses only what version 1 had: its header keys, and steps with `=`."""
        signs = {side.sign for chain in chains for side in chain}
        return signs <= {"="} and all(entry.key in _KEYS for entry in entries)

    def is_level(self, variable: str, word: str) -> bool | None:
        """Return whether `word` is a level in `variable=word`: True, False, or None for likely.

        It is certain if the variable has another capital for a level that is no variable, as in
        `T=B`. It is likely if an intervention sets that value, or if the steps are laid out as
        causalsym prints them.
        """
        pair = variable, word
        if pair not in self.read:
            has_other = any(v == variable and not self.names.has(w) for v, w in self._pairs)
            is_sure = has_other and pair[::-1] not in self._pairs
            if is_sure or self._is_printed or pair in self._set:
                self.read[pair] = is_sure
        return (self.read[pair] or None) if pair in self.read else False

    @property
    def notes(self) -> list[str]:
        """A note for the report on each word that was read as a level."""
        return [
            f'{word} in {name}={word} is read as the level "{word}". For the variable, write '
            f"{name}={word}_<>."
            for name, word in self.read
        ]
