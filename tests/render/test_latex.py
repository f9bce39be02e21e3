import random
import re
import shutil
import subprocess

import pytest

from causalsym.errors import QueryError
from causalsym.render.latex import LatexStyle, latex_name, latex_text, to_latex
from causalsym.syntax.parser import parse_expression
from tests.syntax.trees import AWKWARD, Trees

CHAIN = " ".join(f"P(v{i} | v{i - 1}, x)" for i in range(1, 30))
LONG = [
    f"sum_<{', '.join(f'v{i}' for i in range(30))}> {CHAIN}",
    f"({CHAIN}) / (1 + {CHAIN})",
    f"P(y | {', '.join(f'covariate_{i}' for i in range(40))})",
    f"P(Y_<{', '.join(f'W{i}=0' for i in range(40))}>=1 | x)",
    " - ".join(f"(sum_<w> E[depress2 | treat={i}, w] P(w)) / P(treat={i})" for i in range(6)),
    "sum_<job_dich, sex> (E[depress2 | treat=1, job_dich, sex] - E[depress2 | treat=0, job_dich, "
    "sex]) P(job_dich | treat=0, sex) P(sex)",
]


def latex(text, **style):
    return to_latex(parse_expression(text), LatexStyle.of(style))


def test_the_mediation_formula():
    assert latex("sum_<z> (E[Y | x, z] - E[Y | x*, z]) P(z | x*)") == (
        r"\sum_{z} \bigl( \mathbb{E}[Y \mid x, z] - \mathbb{E}[Y \mid x^{*}, z] \bigr)\, "
        r"P(z \mid x^{*})"
    )


def test_styles():
    names = {"treat": "A", "job_seek": "M_1"}
    text = "E[job_seek | do(treat*)]"
    assert latex(text, names=names) == r"\mathbb{E}[{M_1} \mid \mathrm{do}(a^{*})]"
    assert latex(text, names=names, notation="subscript") == r"\mathbb{E}[{M_1}_{a^{*}}]"
    assert latex("sum_<z> P(z)", integrals=True) == r"\int P(z)\, \mathrm{d}z"
    assert "\n" not in latex(LONG[0], width=None)


@pytest.mark.parametrize(
    "style", [{"colour": 1}, {"width": 0}, {"names": ["A"]}, {"names": {"X": "{"}}, {"notation": 1}]
)
def test_bad_styles_are_refused(style):
    with pytest.raises(QueryError):
        latex("P(x)", **style)


def compiled(body, folder):
    """pdflatex's log."""
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex")
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (folder / "page.tex").write_text("\n\n".join([preamble, *body, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-2000:]
    return (folder / "page.log").read_text(errors="replace")


def test_any_name_and_any_formula_compile(tmp_path):
    names = [*AWKWARD, *map(chr, range(32, 0x180)), *map(chr, range(0x386, 0x3CF)), r"\input{x}"]
    body = [
        f"{latex_text(name)}: ${latex_name(name)}_{{x}}$"
        for name in [*AWKWARD, "".join(names)]
        if name not in ("Z1", "Q1")
    ]
    for seed in range(60):
        trees = Trees(random.Random(seed))
        style = LatexStyle(integrals=seed % 2 == 0)
        nodes = [trees.expression(2), trees.assumption()]
        body += [rf"\[ {to_latex(node, style)} \]" for node in nodes]
    log = compiled(body, tmp_path)
    assert "Missing character" not in log
    assert "invalid in math mode" not in log


def test_long_formulas_stay_within_the_page(tmp_path):
    log = compiled([rf"\[ {latex(text)} \]" for text in LONG], tmp_path)
    assert not re.findall(r"Overfull \\hbox.*", log)
