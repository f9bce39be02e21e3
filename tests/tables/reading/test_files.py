import csv
import gzip
import io
import random

import duckdb
import narwhals as nw
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pyarrow import feather

import causalsym as cs
from causalsym.cli import main
from causalsym.errors import DataError
from causalsym.syntax.parser import parse_expression
from causalsym.tables.evaluation import evaluate_on
from causalsym.tables.reading.files import read_table

CLEAN = "a,b,c\n1,yes,1.5\n0,#no,2\n"
COLUMNS = {"a": [1, 0], "b": ["yes", "#no"], "c": [1.5, 2]}
R_TABLE = '"a" "b" "c"\n"1" 1 "yes" 1.5\n"2" 0 "#no" 2\n'


def effect(data, query="TE(X=1, X=0; Y)", graph="X -> Y", **options):
    return cs.estimate(graph, query, data, resamples=0, **options).value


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
        "Our study\n" + CLEAN,
        "Our study, 2020\n\n" + CLEAN,
        "Our study, 2020\nby us, here\n" + CLEAN.replace(",", ";").replace(".", ","),
        ",Our study,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"sep=:"\nOur study\n' + CLEAN.replace(",", ":"),
        CLEAN.replace(",", "|"),
        "Our study\n" + CLEAN.replace(",", "   ").replace("\n", " \n "),
        CLEAN.replace("\n", "\r\n", 1).replace("5\n", "5\r \n"),
        CLEAN.replace("5\n", "5,\n").replace("2\n", "2,\n"),
        CLEAN.replace("yes", ' "yes" '),
        CLEAN.replace("c\n", "c,\n"),
        CLEAN + "Total,,3.5\n",
        *[R_TABLE.replace(" ", separator) for separator in " \t,;"],
        R_TABLE.replace('"', ""),
        R_TABLE.replace('"2"', '"1.1"'),
        '"","a","b","c"\n"1",1,"yes",1.5\n"2",0,"#no",2\n',
    ],
)
def test_files_as_people_save_them(saved, text):
    assert read_table(saved(text)).to_pydict() == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,no\n1,no,3\n", "line 4 .* short or long row"),
        (CLEAN + "1,no,3,5\n", "line 4 .* short or long row"),
        (
            CLEAN + "1,no,3\n" * 30_000 + "1,no,3,5\n",
            "line 30,004 .* 4 cells where most rows have 3",
        ),
        (CLEAN + "Source: a survey\n", "Source: a survey"),
        (CLEAN + '1,"no,3\n1,no,3\n', "stray quote"),
        (CLEAN + '"1,no,3\n1,no,3\n', "stray quote"),
        ("a,b\n1,2\n" + CLEAN, "line 1 "),
        (CLEAN + CLEAN, "row 3 .* repeats the header"),
        ("a,b,a\n1,2,3\n", "2 columns called a"),
        ("", "no rows"),
        ("a,b\n1,2,5\n2,3,5\n", "line 1 .* 2 cells"),
        ("a;b\n1;2;5\n1;3;5\n", "line 1 .* 2 cells"),
        (CLEAN + '1,no,"3\n1,no,3\n', "line 4 .* stray quote"),
        ("a\tb\n1.5\t0\t7\n2.5\t1\t9\n", "line 1 .* 2 cells"),
        ("1,2\n3,4\n5,6\n", "add a header"),
        (CLEAN.encode("utf-16-le"), "not text"),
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
    assert nw.from_native(read_table(path)).collect().to_dict(as_series=False) == COLUMNS
    with pytest.raises(DataError, match="cannot be read"):
        read_table(saved(CLEAN, "text.parquet"))


def test_only_an_existing_file_is_read(saved, tmp_path):
    saved(CLEAN)
    for path in [tmp_path / "*.csv", tmp_path, f"file://{tmp_path}/data.csv"]:
        with pytest.raises(DataError, match=r"no file|not a file"):
            read_table(path)
    with pytest.raises(DataError, match="save it as CSV or Parquet"):
        read_table(saved("", "data.rds"))


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "dta", "sav", "sas7bdat", "feather", "csv.gz"])
def test_a_damaged_file_is_named(saved, suffix):
    with pytest.raises(DataError, match=f"data.{suffix} cannot be read"):
        read_table(saved(CLEAN, f"data.{suffix}"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings(saved, encoding):
    table = read_table(saved("âge\tb\r\n1\tcafé €\r\n".encode(encoding)))
    assert table.to_pydict() == {"âge": [1], "b": ["café €"]}


def test_a_packed_file(saved):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "data.csv.gz")).to_pydict() == COLUMNS


def test_a_home_folder(saved, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved("X,Y\n0,0\n1,3\n")
    assert effect("~/data.csv") == 3
    with pytest.raises(SystemExit, match="0"):
        main(["estimate", "X -> Y", "TE(X=1, X=0; Y)", "P(X, Y)=~/data.csv", "--resamples", "0"])
    assert "= 3" in capsys.readouterr().out


def test_whatever_the_csv_module_writes_reads_back(saved):
    rng = random.Random(0)
    words = ["a", "b c", "d, e", "f;g", 'say "h"', "i\nj", "k|l", "é", "m\tn"]
    for _ in range(150):
        rows = [[rng.randint(0, 9), *rng.choices(words, k=2)] for _ in range(rng.randint(1, 6))]
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
        writer = csv.writer(text := io.StringIO(), delimiter=rng.choice(",;\t| "), quoting=quoting)
        writer.writerows([["X", "Y", "Z"], *rows])
        table = read_table(saved(rng.choice(["", "A title\r\n"]) + text.getvalue()))
        assert table.to_pylist() == [dict(zip("XYZ", row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    "name",
    [
        *["columns_x_and_X.parquet", "windows_1252.csv", "sep_line.csv"],
        *["r_write_table.tsv", "spaces.txt"],
    ],
)
def test_awkward_files(cases, name):
    assert effect(cases / "awkward" / name) == pytest.approx(1)


def test_awkward_codes_and_total(cases):
    codes = effect(cases / "awkward/codes.csv", graph="X -> Y; code -> {X Y}", weight="n")
    assert codes == pytest.approx(0.288094, abs=1e-6)
    graph = "site -> {treat cured}; treat -> cured; treat <-> cured"
    query, path = "TE(treat=1, treat=0; cured)", cases / "awkward/total_row.csv"
    bounds = cs.bounds(graph, query, path, weight="n")
    assert (bounds.lower, bounds.upper) == pytest.approx((-0.297, 0.703), abs=1e-3)
    with pytest.raises(DataError, match=r"row 9 .*Total, 4, 4, 155"):
        cs.bounds(graph, query, pd.read_csv(path), weight="n")


def test_x_never_stands_for_a_column_X_beside_it(saved, tmp_path):
    table = pa.table({"x": [1, 0], "X": [0, 1], "Y": [0, 1]})
    pq.write_table(table, tmp_path / "data.parquet")
    feather.write_feather(table, tmp_path / "data.feather")
    for data in tmp_path / "data.parquet", tmp_path / "data.feather", saved("x,X,Y\n1,0,0\n0,1,1"):
        assert effect(data) == 1
    selected = duckdb.sql("select 1 - i as x, i as X, i as Y from range(2) t(i)")
    for relation in selected, duckdb.read_parquet(str(tmp_path / "data.parquet")):
        with pytest.raises(DataError, match="does not tell letter cases apart"):
            effect(relation)


def test_a_factor_of_numbers_stays_one_in_parquet(tmp_path):
    pd.DataFrame({"a": pd.Categorical([3, 1, 3])}).to_parquet(tmp_path / "data.parquet")
    column = read_table(tmp_path / "data.parquet")["a"]
    assert pa.types.is_dictionary(column.type)
    assert column.to_pylist() == [3, 1, 3]


@pytest.mark.parametrize(
    ("cells", "are_codes"),
    [
        (["250.1", "250.10"], True),
        (["250", "250.00", "401"], True),
        (["01", "1", "001"], True),
        (["1e3", "10e2"], True),
        (["12345678901234567890", "12345678901234567891"], True),
        (['"250"', '"250.0"'], True),
        (["1", "1.0", "0", "-0.0"], False),
        (["1.50", *[f"{whole}.5" for whole in range(30)]], False),
        (["1.50", *[f"{whole}.5" for whole in range(30)]] * 4, True),
        (['"1.50"', *[f'"{whole}.5"' for whole in range(30)]], True),
    ],
)
def test_codes_that_spell_one_number_stay_apart(saved, cells, are_codes):
    column = read_table(saved("a,b\n" + "".join(f"{cell},0\n" for cell in cells)))["a"].to_pylist()
    assert column == [cell.strip('"') if are_codes else float(cell) for cell in cells]


def test_two_spellings_have_a_mean_but_a_number_names_neither(saved):
    path = saved("X,Y\n0,1.5\n0,1.50\n2.5,2\n2.50,4\n")
    assert effect(path, 'TE(X="2.50", X=0; Y)') == 2.5
    with pytest.raises(DataError, match=r"X=2\.5 could be several levels"):
        effect(path, "TE(X=2.5, X=0; Y)")


TABLE = "site,X,n\nnorth,0,4\nnorth,1,3\nsouth,0,2\nsouth,1,5\n"


@pytest.mark.parametrize("total", ["Total,2,14", "TOTAL:,,14", "Grand Total,,14", "All,All,14"])
def test_a_grand_total_is_left_out(saved, total):
    expected = read_table(saved(TABLE))
    assert read_table(saved(f"{TABLE}{total}\n")) == expected
    assert read_table(saved(TABLE.replace("\n", f"\n{total}\n", 1))) == expected


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        (TABLE + "Total,3,15\n", 5),
        (TABLE + "Yhteensä,2,14\n", 5),
        (TABLE + ",,14\n", 5),
        (TABLE + "Average,0.5,3.5\n", 5),
        (TABLE + "Sum,0,6\nSum,1,8\nnorth,Sum,7\nsouth,Sum,7\nSum,Sum,14\n", 5),
        (TABLE.replace("1,3\n", "1,3\nnorth Total,,7\n") + "south Total,,7\n", 3),
    ],
)
def test_any_other_total_is_refused(saved, rows, place):
    with pytest.raises(DataError, match=f"row {place} .* looks like a total"):
        read_table(saved(rows))


def test_a_level_called_total_is_kept(saved):
    rows = "surgery,Y,n\npartial,0,4\npartial,1,6\ntotal,0,2\ntotal,1,8\n"
    assert len(read_table(saved(rows))) == 4
    assert len(read_table(saved(rows + "none,0,5\nnone,1,15\n"))) == 6


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    rows = [["250.1", 1e-12, 1.234], ["250.10", 1 / 3, 5], [None, "NA", 7]]
    for row in [[], ["Our study"], ["code", "small", "dose"], *rows]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path)
    expected = {
        "code": ["250.1", "250.10", None],
        "small": [1e-12, 1 / 3, None],
        "dose": [1.234, 5, 7],
    }
    assert read_table(path).to_pydict() == expected
    book.create_sheet("Notes").append(["By us"])
    book.save(path)
    with pytest.raises(DataError, match=r"name one, as in .*book.xlsx#Sheet"):
        read_table(path)
    assert read_table(f"{path}#Sheet").to_pydict() == expected
    assert read_table(path, dict.fromkeys(["Code", "U"], ())).to_pydict() == expected
    book["Sheet"]["C4"] = "1.234"
    book.save(path)
    assert read_table(path, dict.fromkeys(["dose"], ()))["dose"].to_pylist() == ["1.234", "5", "7"]
    with pytest.raises(DataError, match="did you mean Notes"):
        read_table(f"{path}#Note")


@pytest.mark.parametrize("form", ["quotes", "all quotes", "zeros", "xlsx", "sav"])
def test_numbers_that_a_file_marks_as_categories_enter_a_regression_so(tmp_path, form):
    rows = pd.DataFrame({"L": [1] * 3 + [2] * 3 + [3] * 4, "X": [0, 0, 1, 0, 1, 1, 0, 0, 0, 1]})
    rows["Y"] = rows.X + 5 * (rows.L == 2)
    path = tmp_path / f"data.{form if form in ('xlsx', 'sav') else 'csv'}"
    text = rows.assign(L=rows.L.map(("{:02}" if form == "zeros" else "{}").format))
    if form == "sav":
        pyreadstat.write_sav(rows, str(path), variable_measure={"L": "nominal", "Y": "nominal"})
    elif form == "xlsx":
        text.to_excel(path, index=False)
    else:
        quoting = {"quotes": csv.QUOTE_NONNUMERIC, "all quotes": csv.QUOTE_ALL}
        text.to_csv(path, quoting=quoting.get(form))
    assert effect(path, graph="L -> X -> Y; L -> Y", learner="linear") == pytest.approx(1)


def test_a_file_that_quotes_measurements_too_marks_nothing(saved):
    rows = "".join(f'"{row % 3}","{row % 25}.5"\n' for row in range(100))
    assert read_table(saved(f"a,b\n{rows}")).schema.types == [pa.int64(), pa.float64()]


@pytest.mark.parametrize(
    "title", ["Smoking, drinking, and cancer", "X, Z, and more", "Study,2024,"]
)
def test_a_title_as_wide_as_the_table(saved, title):
    path = saved(f"{title}\nid,X,Y\n1,0,1\n2,1,3\n")
    assert effect(path) == 2
    with pytest.raises(DataError, match=r"check the header$"):
        effect(path, "E[V]", "U -> V")


def test_a_factor_of_numbers_that_arrow_wrote_stays_a_factor(tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    treated = {1: 10, 2: 90, 3: 10}
    rows = [(level, int(at < treated[level])) for level in treated for at in range(100)]
    table = pa.table(
        {
            "L": pa.array([level for level, _ in rows]).dictionary_encode(),
            "A": [a for _, a in rows],
            "Y": [a + 5.0 * (level == 2) for level, a in rows],
        }
    )
    parquet.write_table(table, path := tmp_path / "factor.parquet")
    found = cs.estimate(
        "L -> {A Y}; A -> Y", "TE(A=1, A=0; Y)", path, learner="linear", resamples=0
    )
    assert found.value == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("a;b\n1.234,5;0\n−7;0\n", [1234.5, -7]),
        ('a,b\n"1,234.5",0\n7,0\n', [1234.5, 7]),
        ("a;b\n1.234.567;0\n1.000;0\n", [1234567, 1000]),
        ("a;b\n1\u00a0234;0\n12'345;0\n", [1234, 12345]),
        ("a,b\n1.200,0\n2.125,0\n", [1.2, 2.125]),
        ("a;b\n1.200;0.5\n2.125;0\n", [1.2, 2.125]),
        ("a;b\n1.200;0\n2.125;0\n", ["1.200", "2.125"]),
        ('a,b\n1.200,"0,5"\n2.125,0\n', ["1.200", "2.125"]),
        ("a,b\n12.500,0\n1500,0\n", ["12.500", "1500"]),
        ("a;b\n1.200;0\n2,125;0\n", ["1.200", "2,125"]),
    ],
)
def test_thousands_marks_are_read_where_they_have_one_reading(saved, text, column):
    assert read_table(saved(text))["a"].to_pylist() == column


def test_the_advice_on_an_unclear_mark_works(saved):
    text = "X;Y\n0;1.200\n1;2.450\n"
    with pytest.raises(DataError, match=r"thousands or decimals.* write 1\.2000$"):
        effect(saved(text))
    assert effect(saved(text.replace("1.200", "1.2000"))) == pytest.approx(1.25)
    assert effect(saved(text.replace(".", ""))) == 1250


@pytest.mark.parametrize(
    "text",
    [
        "X Y\n0 1,5\n1 2,75\n0 1,5\n",
        "# X Y\n0.000e+00 1.500e+00\n1.000e+00 2.750e+00\n",
        "# X,Y\n0.000e+00,1.500e+00\n1.000e+00,2.750e+00\n",
    ],
)
def test_spaces_with_decimal_commas_and_numpys_header(saved, text):
    assert effect(saved(text)) == pytest.approx(1.25)


def test_quotes_around_a_decimal_comma_make_no_category(saved):
    assert read_table(saved('a,b\n"1,5",0\n"2,5",1\n"1,5",1\n'))["a"].type == pa.float64()


UNITS = "id,X,Y\n" + "".join(f"{row},{row % 2},{row % 7}.13\n" for row in range(60))
"""Y adds up to 181.8."""


@pytest.mark.parametrize(
    "foot",
    [",,182", "Insgesamt,0.5,181.8", "Total,,181.8\nMax,,6.13", "Mean,0.5,3\nSD,0.5,2"],
)
def test_summaries_under_a_list_of_units_are_refused(saved, foot):
    path = saved(f"{UNITS}{foot}\n")
    for data in [path] if "Mean" in foot else [path, pd.read_csv(path)]:
        with pytest.raises(DataError, match=r"row 61 .* looks like a total"):
            effect(data, "E[Y]", "Y")


def test_a_large_last_value_is_no_total(saved):
    assert effect(saved(f"{UNITS}60,0,500\n"), "E[Y]", "Y") == pytest.approx(681.8 / 61)


def test_rows_of_question_texts_are_no_levels(saved):
    path = saved("X,Y\nTreated?,Cured?\nQID1,QID2\n0,0\n1,1\n")
    with pytest.raises(DataError, match="among numbers"):
        effect(path, "P(Y=1)")


def test_a_duration_in_parquet_is_no_count_of_microseconds(tmp_path):
    stays = pd.DataFrame({"X": [0, 1], "Y": pd.to_timedelta([1, 3], "D")})
    stays.to_parquet(tmp_path / "data.parquet")
    with pytest.raises(DataError, match="Y has no mean"):
        effect(tmp_path / "data.parquet")


@pytest.mark.parametrize("query", ["P(Y_<X=1> >= 6.7)", "P(Y_<X=1> > 6.3)"])
def test_single_precision_keeps_a_decimal_on_its_side_of_a_threshold(tmp_path, query):
    frame = pd.DataFrame({"X": [0, 1] * 4, "Y": [5, 5, 6.3, 6.3, 6.7, 6.7, 7.1, 7.1]})
    frame = frame.astype({"Y": "float32"})
    frame.to_stata(tmp_path / "data.dta")
    with_gap = pd.concat([frame, frame[["X"]]])
    for data in frame, pa.table(frame), frame.astype("category"), tmp_path / "data.dta":
        assert effect(data, query) == pytest.approx(0.5)
        assert cs.bounds("X -> Y; X <-> Y", query, data).lower == pytest.approx(0.25)
    assert effect(with_gap, query, drop_missing=True) == pytest.approx(0.5)


@pytest.mark.parametrize("query", ["P(Y = 0.3)", "P(Y >= 0.3) - P(Y > 0.3)"])
def test_differences_that_are_one_decimal_are_one_level(query):
    changes = pd.DataFrame({"Y": [6.1 - 5.8, 0.4 - 0.1, 0.3, 0.3000001]})
    assert effect(changes, query, "Y") == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("sign", "cut", "share"),
    [(">", 6.7, 0.25), (">=", 6.3, 0.75), (">=", 6.7, 0.5), (">=", 7.1, 0.25)],
)
def test_thresholds_and_levels_may_be_taken_from_a_single_precision_column(sign, cut, share):
    frame = pd.DataFrame({"X": [0, 1] * 4, "Y": [5, 5, 6.3, 6.3, 6.7, 6.7, 7.1, 7.1]})
    frame = frame.astype({"Y": "float32"})
    held, graph = float(pd.Series([cut], dtype="float32")[0]), "X -> Y; X <-> Y"
    for levels in None, {"Y": frame.Y.unique()}:
        for threshold, values in (cut, None), (held, None), ("y", {"y": held}):
            query, given = f"P(Y_<X=1> {sign} {threshold})", {"levels": levels, "values": values}
            assert effect(frame, query, **given) == pytest.approx(share)
            for asked in query, cs.parse(query, cs.Graph(graph)):
                assert cs.bounds(graph, asked, frame, **given).lower == pytest.approx(share / 2)
    answer = cs.identify("X -> Y", f"P(Y_<X=1> {sign} {held})")
    assert answer.estimand.evaluate(frame) == pytest.approx(share)
    answer = cs.identify("X -> Y", f"P(Y_<X=1> {sign} {cut})", levels={"Y": frame.Y.unique()})
    with pytest.raises(DataError, match=r"hold as 6\.3: round the levels"):
        answer.estimand.evaluate(frame)


def test_a_long_decimal_in_quotes_is_a_word():
    frame = pd.DataFrame({"Y": ["at 0.30000000000000004", "at 0.3", "at 0.3", "at 0.3"]})
    assert effect(frame, 'P(Y = "at 0.30000000000000004")', "Y") == pytest.approx(0.25)


def test_a_column_that_varies_by_rounding_alone_may_be_selected_on():
    frame = pd.DataFrame({"X": [0, 1, 0, 1], "Y": [0, 0, 1, 1], "S": [0.1 + 0.2, 0.3] * 2})
    with pytest.raises(DataError, match=r"S is 0\.3 in every row"):
        effect(frame, "E[Y_<X=1>]", "X -> Y -> S")


@pytest.mark.parametrize("header", ["\ufeffX,Y", '\ufeff"X","Y"', "Y,X"])
def test_joined_files_of_words_are_refused(saved, header):
    with pytest.raises(DataError, match=r"row 3 .* repeats the header"):
        effect(saved(f"X,Y\nu,a\nv,b\n{header}\nu,a\n"), "P(Y=a)")


@pytest.mark.parametrize("cells", [("ja", "nein", "#NV"), ("True", "False", "None")])
def test_a_word_for_no_value_is_no_level_among_words(saved, cells):
    path = saved("X;Y\n" + "".join(f"{x};{cell}\n" for cell in cells for x in (0, 1)))
    with pytest.raises(DataError, match="missing"):
        effect(path, f'P(Y="{cells[0]}")')


def test_row_names_beside_an_empty_last_column_do_not_shift_the_headings(tmp_path):
    (path := tmp_path / "r.tsv").write_text('"A"\t"Y"\t"note"\n"1"\t0\t5\t\n"2"\t1\t7\t\n')
    with pytest.raises(cs.CausalsymError, match="may start with R's row names"):
        cs.estimate("Y", "E[Y]", path)


def test_the_zero_of_a_sas_transport_file_is_zero_in_pandas_too(tmp_path):
    path = str(tmp_path / "drinks.xpt")
    pyreadstat.write_xport(pd.DataFrame({"Y": [0.0, 0, 0, 1, 2] * 2}), path, file_format_version=5)
    for query, share in ("P(Y > 0)", 0.4), ("P(Y=0)", 0.6):
        assert cs.estimate("Y", query, pd.read_sas(path), resamples=0).value == pytest.approx(share)


@pytest.mark.parametrize("notes", [['"', "ok", '"'], ['"', '"', "ok"], ['"tall', "ok", '6 ft 1"']])
def test_two_stray_quotes_do_not_swallow_rows(saved, notes):
    rows = "".join(f"{at % 2}\t{note}\t{at}\n" for at, note in enumerate([*notes, "ok", "ok"]))
    with pytest.raises(DataError, match=r"line 2 .* takes in the rows below"):
        effect(saved(f"X\tnote\tY\n{rows}"), "E[Y]", "Y")


def test_a_note_may_have_several_lines(saved):
    path = saved('X,Y,note\n0,1,"seen\nMay 1, 2020, twice"\n1,3,ok\n')
    assert effect(path, "E[Y]", "Y") == 2


def test_long_identifiers_do_not_stop_a_file(saved):
    path = saved("id,Y\n" + "".join(f"{10**17 + at},{at % 4}\n" for at in range(8)))
    assert effect(path, "E[Y]", "Y") == 1.5


def test_a_declared_level_is_not_taken_for_a_gap(saved):
    table = read_table(saved("region,age\nNA,NA\nEU,40\n"), {"region": ["EU", "NA"], "age": ()})
    assert table.to_pydict() == {"region": ["NA", "EU"], "age": [None, 40]}


def test_codes_do_not_make_thousands_decimals(saved):
    table = read_table(saved("pay;code\n" + "2.987;250.1\n3.120;401.9\n" * 3))
    assert table["pay"][0].as_py() == "2.987"


def test_a_level_in_two_encodings_is_two_spellings(saved):
    mixed = "X,Y\nZürich,1\nBern,0\n".encode() + "Zürich,0\n".encode("cp1252")
    with pytest.raises(DataError, match="holds both"):
        effect(saved(mixed), "P(X=Bern)")


def test_a_sum_for_each_arm_is_no_unit(saved):
    rows = [f"{n},{n % 2},{n}" for n in range(60)]
    with pytest.raises(DataError, match="Sum control"):
        effect(saved("\n".join(["id,X,Y", *rows, "Sum control,0,870", "Sum treated,1,900"])))
