import sys
from base64 import b64decode
from itertools import count, pairwise
from xml.etree import ElementTree

import causalsym as cs
from causalsym.display import html
from causalsym.language.diagram import Diagram

MEDIATION = "X -> Z -> Y; X -> Y"


def parsed(thing):
    text = thing if isinstance(thing, str) else thing._repr_html_()
    return ElementTree.fromstring(text)


def text_in(element):
    return "".join(element.itertext()).removeprefix(element.findtext("style", ""))


def folds(page):
    return {fold[0].text: fold for fold in page.iter("details") if "open" not in fold.attrib}


def picture_in(page):
    (image,) = page.iter("img")
    return b64decode(image.get("src").split(",")[1]).decode()


def test_every_block_keeps_text_as_text():
    text = r"<i>a</i> & $b$ \(c\)"
    blocks = html.heading(text), html.paragraph(text), html.sentences([text])
    page = parsed(html.page(*blocks, html.folded(text, html.table([text], [[text]]))))
    assert text_in(page) == text * 6
    assert not [piece for piece in page.itertext() if "$b" in piece or r"\(" in piece]
    assert text_in(parsed(html.verbatim(text))) == text
    assert text_in(parsed(html.formula("a < b & c"))) == r"\(\displaystyle a < b & c\)"


def test_huge_input_is_cut_short():
    endless = ([str(n)] for n in count())
    blocks = html.table(["n"], endless), html.formula("x" * 10**6), html.paragraph("x" * 10**6)
    page = parsed(html.page(*blocks))
    assert len(list(page.iter("td"))) == html.MAX_ROWS
    assert len(text_in(page)) < 2 * html.MAX_TEXT


def test_an_answer_has_its_formula_its_picture_and_a_folded_proof(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    answer = cs.identify(MEDIATION, "NDE(x, x*; Y)")
    page = parsed(answer)
    assert answer.estimand.latex() in text_in(page)
    assert answer.estimand.text() in text_in(page)
    assert picture_in(page) == picture_in(parsed(answer.draw())) == answer.draw().svg()
    assert [text_in(item) for item in page.iter("li")] == answer.assumptions
    assert "rule 2" in text_in(folds(page)["Derivation"])


def test_a_refusal_has_its_models_and_its_remedies():
    answer = cs.identify("X -> Y; X <-> Y", "P(y | do(x))")
    first, second = answer.witness.results
    for page in map(parsed, (answer, answer.witness)):
        models = text_in(folds(page)["Two models that prove it"])
        assert f"is {first} in the first and {second} in the second" in models
        assert picture_in(page) == answer.witness.draw().svg()
    assert "X ↔ Y" in text_in(folds(parsed(answer))["What would help"])


def test_a_model_shows_its_tables():
    model = cs.Model.from_json(
        '{"exogenous": {"U": ["1/3", "2/3"]},'
        ' "variables": {"X": {"levels": [5, 7], "inputs": ["U"], "table": [7, 5]}}}'
    )
    tables = [[text_in(cell) for cell in table.iter("td")] for table in parsed(model).iter("table")]
    assert tables == [["1/3", "2/3"], ["0", "7", "1", "5"]]


def test_names_stay_text_in_every_object():
    graph = cs.Graph('"<i>a</i>" -> "b&c"; "<i>a</i>" <-> "b&c"')
    answer = cs.identify(graph, 'P("b&c"=1 | do("<i>a</i>"=1))')
    separation = graph.separated("<i>a</i>", "b&c")
    for thing in answer, answer.witness, answer.witness.models()[0], separation:
        page = parsed(thing)
        assert "<i>a</i>" in text_in(page)
        assert not list(page.iter("i"))


def test_a_huge_graph_gives_a_summary():
    names = [f"V{n}" for n in range(5_000)]
    graph = cs.Graph(Diagram(names, pairwise(names)))
    assert "5,000 variables" in text_in(parsed(graph))
    for thing in graph, cs.identify(graph, "P(v4999 | do(v0))"), graph.separated("V0", "V4999"):
        assert len(thing._repr_html_()) < 10_000
