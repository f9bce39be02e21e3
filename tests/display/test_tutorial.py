import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import causalsym as cs

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tutorial_runs_and_recovers_the_simulated_effects(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    check = """
assert refusal.witness.variables == ("obese",)
for estimate, truth in (table.pure_direct, -0.04), (table.pure_indirect, -0.044):
    low, high = estimate.interval
    assert low < truth < high < low + 0.02
"""
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    # A display that fails is reported among the outputs, and does not stop the notebook.
    assert {output.output_type for output in outputs} == {"execute_result"}


def test_the_stored_tutorial_holds_no_path_of_a_machine():
    text = (DOCS / "tutorial.ipynb").read_text(encoding="utf-8")
    assert not re.search(r"[\s\"'](/\w+){2}|[A-Z]:\\\\", text)


def test_the_stored_picture_is_what_the_product_draws():
    answer = cs.identify("X -> Z -> W -> Y; X -> W; Z -> Y", "SE(x, x*; Y; X -> Z -> W -> Y)")
    assert (DOCS / "recanting-witness.svg").read_text(encoding="utf-8") == answer.draw().svg()
