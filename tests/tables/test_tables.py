import pytest

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables import layout, samples
from pytest_mqtls.tables.headings import Heading
from pytest_mqtls.tables.table import Table

HEADER, BODY = "run,latency_ms,note\n", "1,4.5,cold\n2,1250.25,warm\n3,6,warm\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": HEADER + '1,"4,5",cold\n2,"1250,25",warm\n3,6,warm\n',
    "thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "European thousands": EUROPEAN.replace("1250", "1.250"),
    "spaced thousands": EUROPEAN.replace("1250", "1\u202f250"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": 'Bench 2, 5" away\n\n' + CLEAN,
    "details above": "sep=;\nRate;100;\nDate;2024-01-31 10:00;\n;;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "letter case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "\n".join(",".join(f'"{cell}"' for cell in row.split(",")) for row in CLEAN.split()),
    "line break in a cell": CLEAN.replace("cold", '"very\ncold, 7"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short rows": CLEAN.replace(",cold", ""),
    "group names": "Setup,Result,\n" + CLEAN,
    "units row": "run,latency,note\n,[ms],\n" + BODY,
    "units in cells": "run,latency\n1,4.5 ms\n2,1250.25ms\n3,6 ms\n",
    "several units in cells": "run,latency\n1,4500 us\n2,1.25025 s\n3,6 ms\n",
    "a cell's unit beats the heading's": CLEAN.replace("1250.25", "1.25025 s"),
    "a column of units": "run,latency,unit\n1,4500,µs\n2,1.25025,s\n3,6,ms\n",
    "units before the numbers": "run;Units;latency\n1;ms;4,5\n2;s;1,25025\n3;ms;6\n",
    "a unit above the table": "Latency in ms\n\nrun,latency\n1,4.5\n2,1250.25\n3,6\n",
    "single spaces between columns": CLEAN.replace(",", " "),
    "aligned columns": "# run   Latency (ms)\n    1      4.5\n    2   1250.25\n    3      6\n",
    "spaces and decimal commas": EUROPEAN.replace(";", "  "),
    "spaces and units": "run latency\n1 4.5 ms\n2 1.25025 s\n3 6 ms\n",
    "exponents": HEADER + "1,4.5E+00,a\n2,1.25025e3,a\n3,+6,a\n",
    "comments and a total": "# " + CLEAN + "# stopped\nTotal,1260.75,\n",
    "joined files": HEADER + BODY.replace("\n", "\n" + HEADER, 1),
    "one column": "Results\nlatency_ms\n4.5\n1250.25\n6\n",
    "one column of decimal commas": "Latency (ms)\n4,5\n1250,25\n6\n",
    "a note in another encoding": CLEAN.replace("cold", "kühl").encode("cp1252"),
}


def read_column(path, name=None):
    table = Table(path)
    [heading] = samples.measurements(table, name)
    [column] = samples.columns(table, heading, samples.values_of(table, heading), [])
    return column


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, form):
    for name in (None, "Latency"):
        column = read_column(saved(AS_SAVED[form]), name)
        assert (column.values.tolist(), column.unit) == (pytest.approx([0.0045, 1.25025, 0.006]), "s")
        assert column.missing == 0


@pytest.mark.parametrize("mark", ["", "NaN", "n/a", "#DIV/0!", "9.91E+37", "-1.000", "-"])
def test_missing_values_are_counted_and_keep_their_place(saved, mark):
    column = read_column(saved(f"size,run\n{mark},1\n5,2\n{mark},3\n7,4\n"))
    assert (column.values.tolist(), column.rows.tolist(), column.missing) == ([5, 7], [1, 3], 2)


def test_minus_one_is_a_value_among_others_as_low(saved):
    assert read_column(saved("-1\n-2\n3\n")).values.tolist() == [-1, -2, 3]


def test_three_decimals_between_semicolons_are_decimals(saved):
    assert read_column(saved("id;x\n1;4,490\n2;5,525\n")).values.tolist() == [4.49, 5.525]


def test_columns_count_from_one_and_take_a_label_that_stands_before_them(saved):
    path = saved("A title\nWatts,6.5,Volts,230\nWatts,7.5,Volts,231\n")
    assert read_column(path, 4).values.tolist() == read_column(path, "volts").values.tolist() == [230, 231]
    assert read_column(path, "2").unit == "W"


@pytest.mark.parametrize(
    "content",
    [
        "msg_id,size,time_ms\n7,40,2000\n9,80,1000\n",
        "time,value\n1700000000,2\n1700000005,1\n",
        "date,commit,bytes,heap\n2024-01-31,ab12f,40,2\n2024-02-01,c34de,40,1\n",
        ",x\n0,2\n1,1\n2,\n",
    ],
)
def test_ids_time_stamps_and_constants_are_not_measurements(saved, content):
    assert read_column(saved(content)).values.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "stem", "unit", "scale"),
    [
        ("Current(uA)", "current", "A", 1e-6),
        ("CURRENT [µA]", "current", "A", 1e-6),
        ("POWER_MW", "power", "W", 1e-3),
        ("power in milliwatts", "power", "W", 1e-3),
        ("Time/ms", "time", "s", 1e-3),
        ("timeMs", "time", "s", 1e-3),
        ("time_min", "time", "s", 60),
        ("latency_min", "latencymin", "", 1),
        ("Current\uff08uA\uff09", "current", "A", 1e-6),
        ("power_mw_avg", "poweravg", "W", 1e-3),
        ("Watts", "", "W", 1),
        ("Heap (kB)", "heap", "kB", 1),
    ],
)
def test_units_come_from_the_heading(text, stem, unit, scale):
    heading = Heading.parse(1, text)
    assert (heading.stem, *heading.si) == (stem, unit, scale)


@pytest.mark.parametrize(
    ("content", "column", "words"),
    [
        ("", None, "no rows of numbers"),
        (HEADER, None, "no rows of numbers"),
        (CLEAN.encode("utf-16"), None, "save it as CSV UTF-8"),
        (CLEAN, "delay", r"no column 'delay'; it has 1 \('run'\), 2 \('latency_ms'\)"),
        (CLEAN, 0, "columns 1 to 3"),
        (CLEAN, "note", r"line 2, column 3 \('note'\): 'cold' is not a number"),
        ("x,y\n5,7\n8,2\n", None, r"--column: it has 1 \('x'\), 2 \('y'\)"),
        ("x,x\n5,7\n8,2\n", "x", "choose one by its number"),
        ("size,y_ms\n5,\n8,\n", None, "every value .* is missing"),
        ("Title\n\n" + CLEAN.replace("\n3,6", "\n\n3,about 6"), 2, "line 7, .*'about 6' is not a number"),
        (CLEAN.replace("4.5", "about 4.5"), 2, "line 2, .*'about 4.5'"),
        ("name,x\nf,4.5?\nf,5\nf,6\n", "x", "line 2, .*is not a number"),
        ("x\nabout 4.5\n5\n6\n", None, "line 2, .*'about 4.5'"),
        (CLEAN.replace("4.5", "4.5 W"), 2, "mixes values in W and s"),
        ("id\tx\n1\t1,234\n2\t5,678\n", "x", "'1,234' is not a number, or is an ambiguous one"),
        ("y;x\n0,5;1.234\n2,5;5.678\n", "x", "'1.234' is not a number, or is an ambiguous one"),
        ("id;x\n1;0.5\n2;0,5\n", "x", "line 3, .* one decimal mark"),
        ("id,x\n1,0,5\n2,0,7\n", "x", "line 2, .* put semicolons between the columns"),
        (CLEAN.replace("cold", '"cold'), 2, "quote"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_the_cause(saved, content, column, words):
    with pytest.raises(BadInput, match=words):
        read_column(saved(content), column)


def test_a_bad_cell_far_below_the_top_is_found(saved):
    with pytest.raises(BadInput, match=r"line 50002, .*'0,5'"):
        read_column(saved("id;x\n" + "1;0.25\n" * 50_000 + "1;0,5\n"), "x")


def test_what_is_no_file_or_too_large_is_refused_unread(saved, tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="No such file"):
        read_column(tmp_path / "absent.csv")
    with pytest.raises(BadInput, match="not a file"):
        read_column(tmp_path)
    with saved("").open("r+b") as file:
        file.truncate(layout.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="over 2 GB"):
        read_column(tmp_path / "table [1].csv")
    monkeypatch.setattr(layout, "MAX_ROWS", 200_000)
    with pytest.raises(BadInput, match="over 200,000 rows"):
        read_column(saved("1\n" * 200_001))
