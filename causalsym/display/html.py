"""Blocks of HTML for notebooks. `page`, `folded` and `beside` take blocks; the rest, plain text.

No block sets a colour, so each suits a light or a dark theme. None needs a script, and all are
legible without the style sheet, which a notebook strips from output that it does not trust.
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

# VS Code and Colab typeset no maths in HTML. Where nothing has, plain text takes its place.
_NOT_TYPESET = (
    ".causalsym-math:not(:has(mjx-container, .MathJax, .MathJax_SVG, .MathJax_CHTML, .katex))"
)
_STYLE = (
    f"<style>{_NOT_TYPESET} .causalsym-tex {{position:absolute; visibility:hidden}} "
    f"{_NOT_TYPESET} .causalsym-plain {{display:inline !important; white-space:pre-wrap}}</style>"
)
_SPACED = "overflow-x:auto;margin:0.6em 0"


@dataclass(frozen=True)
class Math:
    """LaTeX to be typeset in a line of text or in a table's cell."""

    latex: str
    plain: str = ""
    """The same as text, for a notebook that does not typeset it."""


def page(*blocks: str) -> str:
    """The blocks as one piece of HTML, for `_repr_html_` to return."""
    return f'<div class="causalsym">{_STYLE}{"".join(blocks)}</div>'


def folded(title: str, *blocks: str) -> str:
    """Blocks that stay hidden until their title is clicked."""
    content = "".join(blocks)
    summary = f'<summary style="cursor:pointer;display:list-item">{_text_html(title)}</summary>'
    return f"<details>{summary}{content}</details>" if content else ""


def beside(*blocks: str) -> str:
    """The blocks side by side, as far as the width allows."""
    style = (
        "display:inline-block;vertical-align:top;margin-right:2em;max-width:100%;overflow-x:auto"
    )
    return f"""<div>{"".join(f'<div style="{style}">{block}</div>' for block in blocks)}</div>"""


def heading(*parts: str | Math) -> str:
    return f"<p><strong>{_inline_html(parts)}</strong></p>"


def paragraph(*parts: str | Math) -> str:
    return f"<p>{_inline_html(parts)}</p>" if any(parts) else ""


def sentences(items: Iterable[str]) -> str:
    """A list with bullets."""
    shown, rest = _first_rows(items)
    bullets = "".join(f"<li>{_text_html(item)}</li>" for item in shown)
    return f"<ul>{bullets}</ul>{rest}" if shown else ""


def verbatim(text: str) -> str:
    """Preformatted text, which keeps its lines and columns."""
    return f'<pre style="{_SPACED}">{escape(_shortened(text))}</pre>' if text else ""


def formula(latex: str, plain: str = "") -> str:
    """Displayed maths, from LaTeX for maths mode."""
    displayed = _math_html(Math(rf"\displaystyle {latex}", plain))
    return f'<div style="{_SPACED}">{displayed}</div>'


def table(header: Sequence[str | Math], rows: Iterable[Sequence[str | Math]]) -> str:
    def row(tag: str, cells: Sequence[str | Math]) -> str:
        inner = (f'<{tag} style="text-align:left">{_inline_html([cell])}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    shown, rest = _first_rows(rows)
    body = "".join(row("td", cells) for cells in shown)
    head = f"<thead>{row('th', header)}</thead>" if header else ""
    return f'<table style="margin-left:0">{head}<tbody>{body}</tbody></table>{rest}'


def _first_rows(items: Iterable[T]) -> tuple[list[T], str]:
    """Return the first `MAX_ROWS` items, and an HTML note if there are more, or else ""."""
    remaining = iter(items)
    shown = list(islice(remaining, MAX_ROWS))
    more = next(remaining, None) is not None
    return shown, paragraph(f"Only the first {MAX_ROWS} are shown.") if more else ""


def _inline_html(parts: Iterable[str | Math]) -> str:
    return "".join(
        _math_html(part) if isinstance(part, Math) else _text_html(part) for part in parts
    )


def _math_html(math: Math) -> str:
    """Return inline maths as HTML, with its plain text for a notebook that does not typeset it."""
    if len(math.latex) > MAX_FORMULA:
        return "(A formula too long to typeset here: use print() to see it.)"
    tex = f"\\({escape(math.latex)}\\)"
    if not math.plain:
        return tex
    return (
        f'<span class="causalsym-math"><span class="causalsym-tex">{tex}</span>'
        f'<span class="causalsym-plain" style="display:none">{_text_html(math.plain)}</span></span>'
    )


def _text_html(text: str) -> str:
    """Return plain text as HTML that is escaped, not too long, and safe from MathJax."""
    # MathJax matches no delimiter across a tag, so a name with $ or \( in it stays text.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", escape(_shortened(text)))


def _shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    return f"{text[:MAX_TEXT]}… ({len(text) - MAX_TEXT:,} more characters)"
