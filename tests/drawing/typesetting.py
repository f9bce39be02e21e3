"""Running pdflatex, and reading what it made."""

import re
import shutil
import subprocess

import pytest

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and pdftotext",
)


def text_of(pdf):
    command = ["pdftotext", str(pdf), "-"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def typeset(source, folder):
    """The document's text, once it has compiled with nothing past the margins."""
    (folder / "paper.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", timeout=120)
    assert run.returncode == 0, run.stdout[-1500:]
    assert not re.findall(r"Overfull.*|Float too large.*", run.stdout)
    return text_of(folder / "paper.pdf")
