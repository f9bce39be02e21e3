import pytest

from causalsym.errors import LimitError, ParseError
from tests.syntax.reading import read, sides

PLAIN = "assume: Y_<x> ⫫ X\nE[Y_<x>] = E[Y | x]"


@pytest.mark.parametrize(
    "text",
    [
        r"""assume: Y_x \ind X
        \newcommand{\ind}{\perp\!\!\!\perp} % independence
        \newcommand{\Ex}[1]{\mathbb{E}\left[#1\right]}
        \Ex{Y_x} = \Ex{Y \mid x}""",
        r"""assume: \po{x} \perp X
        $$\def\po#1{Y(#1)} \def\cond#1#2{E[#1\mid#2]} \DeclareMathOperator*{\EE}{\mathbb{E}}$$
        $$\EE[\po x] = \cond Yx$$""",
        r"""assume: Y_x \independent X
        \newcommand\independent{\protect\mathpalette{\protect\independenT}{\perp}}
        \def\independenT#1#2{\mathrel{\rlap{$#1#2$}\mkern2mu{#1#2}}}
        \newcommand*\m[2][]{E[Y#1 % the outcome
            #2]}
        \m[_x]{} = \m{| x}""",
        r"""assume: Y_x \perp X
        \def\a{\b}\def\b#1{E[#1]}\let\eq=\equiv\newcommand{\V}{Y_x}\providecommand{\V}{X}
        \a{\V} \eq \renewcommand{\V}{Y} \b{\V | x}""",
        r"""assume: Y_x \perp X
        \newcommand{\be}{\begin{align}}\newcommand{\ee}{\end{align}}\def\same#1{#1}
        \be \same{\same{E[Y_x]}} &= \boxed{E[Y | x]} \ee""",
    ],
)
def test_macros_are_expanded(text):
    assert sides(text) == sides(PLAIN)
    assert read(text).premises == read(PLAIN).premises


def test_a_fault_is_placed_in_the_file_as_written():
    head = "graph: X -> Y\n\\def\\pr#1{P(\n#1)}\\def\\bad{P(q)}\n"
    with pytest.raises(ParseError, match=r"(?s)line 4, column 14: .* w.*line 5, column 3: .* q"):
        read(head + "\\pr{y} = \\pr{w}\n= \\bad")
    assert read(head + "\\pr{y}\n= \\pr{y}").chains[0][0].line == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r"\def\a{\a} \a", r"never ends: \\a uses \\a"),
        (r"\def\a{1 + \b}\def\b{\a} \a", r"never ends: \\a uses \\b uses \\a"),
        (r"\def\a#1{#2} \a", "does not take"),
        (r"\def\a#1{#1} {\a}", "lacks an argument"),
        (r"\def\a#1{#1} \a{1", "never closed"),
        (r"\newcommand{a}{1} 1", "a macro is defined as"),
        (r"\prob{y}", r"put its \\newcommand"),
    ],
)
def test_bad_macros(text, message):
    with pytest.raises(ParseError, match=message):
        read(f"{text} = 1")


@pytest.mark.parametrize(
    "text",
    [
        r"\def\a#1{#1#1} \a\a",
        r"\def\a#1{#1 + #1}" + r"\a{" * 40 + "1" + "}" * 40,
        "".join(rf"\def\{'a' * n}{{\{'a' * (n + 1)}}}" for n in range(1, 60)) + r"\a",
    ],
)
def test_macros_expand_within_a_limit(text):
    with pytest.raises(LimitError, match="limit"):
        read(f"{text} = 1")


def test_an_optional_subscript_may_be_left_out():
    macro = r"\newcommand{\E}[1][]{\mathbb{E}_{#1}}"
    assert sides(macro + "\n" + r"\E(Y) = 0") == sides("E[Y] = 0")
