"""Blocks of HTML for notebooks. `page`, `folded` and `beside` take blocks; the rest, plain text.

No block sets a colour, so each suits a light or a dark theme, and none needs a script or a style
sheet, which a notebook strips from output that it does not trust.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

MAX_FORMULA = 20_000
MAX_TEXT = 4_000
MAX_ROWS = 64


@dataclass(frozen=True)
class Math:
    """LaTeX to be typeset in a line of text or in a table's cell."""

    latex: str


def page(*blocks: str) -> str:
    """What `_repr_html_` returns."""
    return f'<div class="causalsym">{"".join(blocks)}</div>'


def folded(title: str, *blocks: str) -> str:
    """Blocks that stay hidden until their title is clicked."""
    content = "".join(blocks)
    summary = f'<summary style="cursor:pointer;display:list-item">{_text(title)}</summary>'
    return f"<details>{summary}{content}</details>" if content else ""


def beside(*blocks: str) -> str:
    """Side by side, as far as the width allows."""
    style = (
        "display:inline-block;vertical-align:top;margin-right:2em;max-width:100%;overflow-x:auto"
    )
    return f"""<div>{"".join(f'<div style="{style}">{block}</div>' for block in blocks)}</div>"""


def heading(*parts: str | Math) -> str:
    return f"<p><strong>{_line(parts)}</strong></p>"


def paragraph(*parts: str | Math) -> str:
    return f"<p>{_line(parts)}</p>" if any(parts) else ""


def sentences(items: Iterable[str]) -> str:
    """A list with bullets."""
    shown, rest = _first(items)
    bullets = "".join(f"<li>{_text(item)}</li>" for item in shown)
    return f"<ul>{bullets}</ul>{rest}" if shown else ""


def verbatim(text: str) -> str:
    """Text whose lines and columns matter."""
    return f'<pre style="overflow-x:auto">{escape(_shortened(text))}</pre>' if text else ""


def formula(latex: str) -> str:
    """Displayed maths, from LaTeX for maths mode."""
    if len(latex) > MAX_FORMULA:
        return paragraph(f"Too long to typeset here ({len(latex):,} characters): use print().")
    return f'<div style="overflow-x:auto">\\(\\displaystyle {escape(latex)}\\)</div>'


def table(header: Sequence[str | Math], rows: Iterable[Sequence[str | Math]]) -> str:
    def row(tag: str, cells: Sequence[str | Math]) -> str:
        inner = (f'<{tag} style="text-align:left">{_line([cell])}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    shown, rest = _first(rows)
    body = "".join(row("td", cells) for cells in shown)
    head = f"<thead>{row('th', header)}</thead>" if header else ""
    return f'<table style="margin-left:0">{head}<tbody>{body}</tbody></table>{rest}'


def _first(items: Iterable[T]) -> tuple[list[T], str]:
    remaining = iter(items)
    shown = list(islice(remaining, MAX_ROWS))
    more = next(remaining, None) is not None
    return shown, paragraph(f"Only the first {MAX_ROWS} are shown.") if more else ""


def _line(parts: Iterable[str | Math]) -> str:
    return "".join(_math(part.latex) if isinstance(part, Math) else _text(part) for part in parts)


def _math(latex: str) -> str:
    return f"\\({escape(latex)}\\)" if len(latex) <= MAX_FORMULA else "(a long formula)"


def _text(text: str) -> str:
    # MathJax matches no delimiter across a tag, so a name with $ or \( in it stays text.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", escape(_shortened(text)))


def _shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    return f"{text[:MAX_TEXT]}… ({len(text) - MAX_TEXT:,} more characters)"
