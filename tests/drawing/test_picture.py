import os
import shutil
import struct
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from causalsym.drawing.highlight import Highlight, Mark, cuts
from causalsym.drawing.picture import MAX_NODES, Picture
from causalsym.errors import CausalsymError, LimitError, MissingExtraError
from causalsym.formats.reading import read_file, read_text
from causalsym.language.diagram import Diagram
from tests.drawing.typesetting import needs_latex, text_of, typeset

NAMES = ["<b>x</b>", 'a"b', "&amp;", r"\N\l", "end\\", "%5 #1 $2", "é_β", r"\input{z}", "[a]{"]
AWKWARD = Diagram(NAMES, pairwise(NAMES), [(NAMES[0], NAMES[2])], {"latent": NAMES[-1:]})
MARKED = Highlight(
    (Mark("double", NAMES[0] + NAMES[5], (NAMES[1],)), cuts(AWKWARD, NAMES[2:3], ())), NAMES[7]
)
SMALL = read_text("X -> Z -> Y; X <-> Y")


def elements(svg, tag):
    return list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}" + tag))


def chain(length):
    names = [f"v{n}" for n in range(length)]
    return Diagram(names, pairwise(names))


def test_names_stay_text_in_svg():
    texts = [text.text for text in elements(Picture(AWKWARD, MARKED).svg(), "text")]
    assert texts[: len(NAMES) + 2] == [*NAMES, NAMES[7], NAMES[0] + NAMES[5]]


def test_characters_that_xml_forbids_are_replaced():
    texts = elements(Picture(Diagram(["a\0\x1b\ud800\uffff", "b\nc"])).svg(), "text")
    assert [text.text for text in texts] == ["a" + "\ufffd" * 4, "b c"]


def test_only_confounding_is_dashed():
    paths = elements(Picture(SMALL).svg(), "path")
    assert sum("stroke-dasharray" in path.attrib for path in paths) == 1


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_names_stay_text_in_pdf(tmp_path, capfd):
    Picture(AWKWARD, MARKED).save(tmp_path / "graph.PDF")
    assert set(NAMES) <= set(text_of(tmp_path / "graph.PDF").splitlines())
    assert b"CreationDate" not in (tmp_path / "graph.PDF").read_bytes()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("graph", [SMALL, Diagram(), chain(400)])
def test_a_png_has_the_shape_of_the_svg(graph):
    picture = Picture(graph)
    width, height = struct.unpack(">II", picture.png()[16:24])
    box = ElementTree.fromstring(picture.svg()).get("viewBox").split()
    assert width / height == pytest.approx(float(box[2]) / float(box[3]), rel=0.05)


@needs_latex
def test_tikz_compiles_and_fits_an_article(tmp_path):
    pictures = [
        Picture(AWKWARD, MARKED).tikz(),
        Picture(chain(300)).tikz(),
        Picture(Diagram()).tikz(),
        Picture(read_text("treat -> out")).tikz(names={"treat": r"\mathbf{Q}"}),
    ]
    body = "\n\n".join(r"\noindent" + picture for picture in pictures)
    head = r"\documentclass{article}\usepackage{amsmath,amssymb,tikz}\begin{document}"
    text = typeset(head + body + r"\end{document}", tmp_path).replace(" ", "")
    for shown in (r"\input{z}", "<b>x</b>", "%5#1$2", "Q"):
        assert shown in text
    assert "treat" not in text


def test_only_png_and_pdf_need_the_extra(monkeypatch, tmp_path):
    with_extra = Picture(SMALL).svg(), Picture(SMALL).tikz()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert (Picture(SMALL).svg(), Picture(SMALL).tikz()) == with_extra
    with pytest.raises(MissingExtraError, match=r'PNG needs the "draw" extra'):
        Picture(SMALL).save(tmp_path / "graph.png")
    assert not list(tmp_path.iterdir())


def test_saving_overwrites_only_when_asked(tmp_path):
    path = tmp_path / "graph.svg"
    path.write_text("mine")
    with pytest.raises(CausalsymError, match="exists already"):
        Picture(SMALL).save(path)
    assert path.read_text() == "mine"
    Picture(SMALL).save(str(path), overwrite=True)
    assert path.read_text() == Picture(SMALL).svg()


@pytest.mark.parametrize(
    ("name", "message"),
    [("graph.jpg", "must end in"), ("graph", "must end in"), ("no/graph.svg", "cannot write")],
)
def test_a_bad_file_name_is_explained(tmp_path, name, message):
    with pytest.raises(CausalsymError, match=message):
        Picture(SMALL).save(tmp_path / name)


def test_other_bad_arguments_are_explained():
    with pytest.raises(CausalsymError, match="not int"):
        Picture(SMALL).save(3)
    with pytest.raises(CausalsymError, match="not a picture format"):
        Picture(SMALL).render("gif")
    with pytest.raises(CausalsymError, match="positive"):
        Picture(SMALL).tikz(width=0)
    with pytest.raises(LimitError, match="at most 1,500 nodes"):
        Picture(chain(MAX_NODES + 1))


def test_every_format_is_the_same_under_any_hash_seed():
    script = """
import hashlib, causalsym as cs
graph = cs.Graph("{A B C} -> X -> {L M} -> Y; L -> M; B -> Y; A <-> Y; C <-> M")
picture = graph.draw(explain="NIE(x, x*; Y; M)", cut_in={"X", "L"})
print([hashlib.sha1(picture.render(f)).hexdigest() for f in ("svg", "tikz", "png", "pdf")])
"""
    command = [sys.executable, "-c", script]
    runs = [subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"]
    assert runs[0] == runs[1]


def test_a_wide_arrangement_is_narrowed_so_that_a_paper_need_not_shrink_its_names(cases):
    picture = Picture(read_file(cases / "graphs" / "dagitty_thoemmes_2013.dag"))
    assert "scale=0.8333" in picture.tikz()


@needs_latex
def test_a_pdf_has_no_margin_to_crop(tmp_path):
    picture = Picture(read_text("X -> Y"))
    picture.save(tmp_path / "picture.pdf")
    facts = subprocess.run(["pdfinfo", tmp_path / "picture.pdf"], capture_output=True, text=True)
    width = float(facts.stdout.partition("Page size:")[2].split()[0])
    drawn = float(ElementTree.fromstring(picture.svg()).get("width").removesuffix("pt"))
    assert width == pytest.approx(drawn, abs=3)
