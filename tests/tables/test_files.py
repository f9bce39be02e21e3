import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from causalsym.errors import DataError
from causalsym.syntax.parser import parse_expression
from causalsym.tables.evaluation import evaluate_on
from causalsym.tables.files import read_table

CLEAN = "a,b,c\n1,yes,1.5\n0,#no,2\n"
COLUMNS = {"a": [1, 0], "b": ["yes", "#no"], "c": [1.5, 2]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "Our study,,\n,,\n" + CLEAN,
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        '"","a","b","c"\n"1",1,"yes",1.5\n"2",0,"#no",2\n',
    ],
)
def test_files_as_people_save_them(saved, text):
    assert read_table(saved(text)).to_pydict() == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Our study\n" + CLEAN, r"line 1 \(Our study\): look for a title"),
        ("Our study, 2020\n\n" + CLEAN, "line 1 .* title"),
        (",Our study,\n,,\n" + CLEAN, "too few columns: remove any title"),
        (CLEAN + "1,no\n1,no,3\n", "line 4 .* short or long row"),
        (CLEAN + "1,no,3,5\n", "line 4 .* short or long row"),
        (CLEAN + "1,no,3\n" * 30_000 + "1,no,3,5\n", "Line: 30004.* Columns: 3 Found: 4"),
        (CLEAN + "Source: a survey\n", "Source: a survey"),
        (CLEAN + '1,"no,3\n1,no,3\n', "stray quote"),
        (CLEAN + '"1,no,3\n1,no,3\n', "stray quote"),
        ("a,b\n1,2\n" + CLEAN, "line 1 "),
        (CLEAN + CLEAN, "row 3 .* repeats the header"),
        ("a,b,a\n1,2,3\n", "2 columns called a"),
        ("", "no rows"),
        ("a,b\r\n1,2\n3,4\r\n5,6\n", "line ends"),
        ("a,b\n1,café\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(DataError, match=message):
        read_table(saved(content))


def test_decimal_commas_are_not_taken_for_separators(saved):
    table = read_table(saved("a;b\n1,5;2,5\n3,5;4,5\n"))
    assert table.to_pydict() == {"a": [1.5, 3.5], "b": [2.5, 4.5]}


def test_no_row_is_taken_for_a_comment(saved):
    assert read_table(saved("a,b\n1,1\n#2,1\n3,1\n"))["a"].to_pylist() == ["1", "#2", "3"]


def test_a_row_of_missing_values_is_kept(saved):
    assert read_table(saved("a,b\nNA,NA\n1,2\n")).to_pydict() == {"a": [None, 1], "b": [None, 2]}


def test_a_late_fraction_is_not_rounded(saved):
    assert read_table(saved("a,b\n" + "1,1\n" * 30_000 + "1,1.5\n"))["b"][-1].as_py() == 1.5


@pytest.mark.parametrize("count", ["11.514", "11,514"])
def test_what_may_be_a_thousands_separator_is_not_guessed(saved, count):
    path = saved(f"X;n\n0;74\n1;{count}\n")
    with pytest.raises(DataError, match=f'holds "{count}" as text'):
        evaluate_on(parse_expression("P(X=1)"), path, weight="n")


@pytest.mark.parametrize("name", ["d*.csv", "d[1].csv", "d?.csv", 'it\'s "d".csv', "a=7/d.csv"])
def test_a_name_is_only_a_name(saved, name):
    saved("a,b,c\n5,other,5\n", "d1.csv")
    assert read_table(saved(CLEAN, name)).to_pydict() == COLUMNS


def test_parquet(saved):
    path = saved("", "a=7/d[1].PARQUET")
    pq.write_table(pa.table(COLUMNS), path)
    assert read_table(path).to_arrow_table().to_pydict() == COLUMNS
    with pytest.raises(DataError, match="cannot be read"):
        read_table(saved(CLEAN, "text.parquet"))


def test_only_an_existing_file_is_read(saved, tmp_path):
    saved(CLEAN)
    for path in [tmp_path / "*.csv", tmp_path, f"file://{tmp_path}/data.csv"]:
        with pytest.raises(DataError, match=r"no file|not a file"):
            read_table(path)
    with pytest.raises(DataError, match="neither CSV nor Parquet"):
        read_table(saved("", "data.xlsx"))
