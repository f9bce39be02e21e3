"""Spelling out a set of potential outcomes in an independence: `{Y(d) : d ∈ {0, 1}} ⫫ D`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault, Token, two_readings
from causalsym.syntax.textbook.bare_levels import note_orders
from causalsym.syntax.textbook.operators import end_at, new_tokens


def expand_families(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite each set of potential outcomes as the list of its members, independent jointly."""
    tokens = list(tokens)
    for at in range(len(tokens) - 1, -1, -1) if any(t.type == "⫫" for t in tokens) else ():
        is_side = not at or tokens[at - 1].type in ("⫫", "(")
        if not (tokens[at].type == "{" and is_side and (end := end_at(tokens, at))):
            continue
        cut = at + 1
        while 0 < cut < end - 1 and tokens[cut].type not in (":", "|", ";"):
            cut = end_at(tokens, cut)
        member, listed = tokens[at + 1 : cut], tokens[cut + 1 : end - 1]
        if not listed and [token.text for token in tokens[end : end + 1]] == ["_"]:
            listed, end = tokens[end + 1 : end_at(tokens, end + 1)], end_at(tokens, end + 1)
        words = [token for token in listed if token.type not in ("{", "}", ",", "in", "=")]
        members = [part for token in member for part in _split_indexed_word(token, words, names)]
        if ranges := _ranges(words, {token.key for token in members[1:]}):
            note_orders(["".join(token.spelled for token in member)], names)
            for index, levels in ranges:
                members = _members(members, index, levels, names)
            tokens[at:end] = tokens[at], *members, *new_tokens(tokens[end - 1], "}")
        elif not listed and all(token.type != "," for token in member[4:5]):
            _doubt_lone(member, names)
    return tokens


def _split_indexed_word(token: Token, indices: Sequence[Token], names: Names) -> list[Token]:
    """Split the word `Y_a` into three tokens if a is among `indices`."""
    name, _, script = token.text.partition("_")
    if token.type != "WORD" or names.has(token.text) or script not in [t.text for t in indices]:
        return [token]
    return [
        replace(token, text=name, marks=""),
        *new_tokens(token, "_"),
        replace(token, text=script),
    ]


def _ranges(words: Sequence[Token], used: Collection[object]) -> list[tuple[Token, list[Token]]]:
    """Return each index with its listed levels. In `d, z ∈ {0, 1}` both have the same.

    `used` has the keys of the words in the set's typical member, which tell indices from levels.
    """
    ranges: list[tuple[Token, list[Token]]] = []
    levels: list[Token] = []
    for word in words:
        if word.type == "WORD" and word.form != "numeral" and word.key in used:
            levels = [] if levels else levels
            ranges.append((word, levels))
        elif not ranges:
            break
        else:
            levels.append(word)
    return ranges


def _members(
    member: Sequence[Token], index: Token, listed: list[Token], names: Names
) -> list[Token]:
    """Return copies of `member`, joined by commas, with each level in place of `index`.

    If `listed` gives no levels, the declared ones are used.
    """
    name = names.require(index)[0]
    if not listed or [token.text for token in listed] == [name]:
        if name not in names.levels and names.is_derivation:
            advice = f"for all of them jointly, add a line such as  levels: {name} = 0, 1"
            names.doubt(ParseFault(index, f"each member of this set is read alone; {advice}"))
            return [*member]
        listed = [
            replace(index, text=str(x), marks="", form="quoted" if type(x) is str else "numeral")
            for x in names.levels.get(name, ())
        ]
    if not listed or any(t.type != "WORD" or t.text.startswith("-") for t in listed):
        advice = f"list them, as in  Y(0), Y(1),  or add a line  levels: {name} = 0, 1"
        raise ParseFault(index, f"the members of this set are not known; {advice}")
    names.expansion.spend(len(member) * len(listed))
    found: list[Token] = []
    for level in listed:
        found += new_tokens(index, ",")
        for before, token in zip([index, *member], member, strict=False):
            setting = [replace(index, text=name, marks=""), *new_tokens(token, "="), replace(level)]
            if token.key != index.key or before.type == "=":
                found.append(replace(level if token.key == index.key else token))
            else:
                is_letter = before.type == "_"
                found += (
                    [*new_tokens(token, "{"), *setting, *new_tokens(token, "}")]
                    if is_letter
                    else setting
                )
    return found[1:]


def _doubt_lone(member: Sequence[Token], names: Names) -> None:
    """Doubt `{Y(a)} ⫫ A`: it is read for each a alone, but may be meant for all of them jointly."""
    is_symbolic = any(t.type == "WORD" and t.text.islower() for t in member[1:])
    if is_symbolic or (member and member[0].text.partition("_")[2].islower()):
        readings = "Y(a) ⫫ ... (each alone)", "Y(0), Y(1) ⫫ ... (jointly)"
        names.doubt(two_readings(member[0], "this set of potential outcomes", *readings))
