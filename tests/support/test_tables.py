import csv
import math

import pytest

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.tables import read_table, write_table


def column_a(tmp_path, text, whole=False):
    (tmp_path / "table.csv").write_text(text)
    table = read_table(tmp_path / "table.csv", lambda keys: "a" in keys, "`a`")
    return [table.number(row, table.columns.index("a"), whole) for row in table.rows]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *((cell, 1234567.5) for cell in ("1,234,567.5", "1.234.567,5", "1 234 567,5", "1'234'567.5")),
        *(
            (cell, 1234567.5)
            for cell in ("12,34,567.5", "1.2345675E+06", "1,2345675e6", "1\u202f234\u202f567,5")
        ),
        ("+5", 5),
        ("\u22125", -5),
        ("'007", 7),
        (",5", 0.5),
        ("0.125", 0.125),
    ],
)
def test_number_is_read_in_any_spelling_that_has_one_meaning(tmp_path, cell, value):
    assert column_a(tmp_path, f"a;b\n{cell};x\n") == [value]


@pytest.mark.parametrize(
    "cell", ["1,2,3", "1.2.3", "12 34", "5 cycles", "0x10", "inf", "1e999", "####", "#REF!"]
)
def test_cell_that_is_no_number_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match=r"table\.csv:2: .* in column a is not a number"):
        column_a(tmp_path, f"a;b\n{cell};x\n")


@pytest.mark.parametrize("cell", ["", "-", "N/A", "#N/A", "-nan"])
def test_absent_value_is_not_zero(tmp_path, cell):
    assert math.isnan(column_a(tmp_path, f"a,b\n{cell},x\n")[0])


@pytest.mark.parametrize(
    ("text", "whole", "values"),
    [
        ("a,b\n1.234,x\n", False, [1.234]),
        ('a,b\n"1,234",x\n', False, [1234]),
        ("a;b\n1.234;0,5\n", False, [1234]),
        ("a;b\n1,234;0,5\n", False, [1.234]),
        ("a;b\n1.234;0,5\n0.5;x\n", False, [1.234, 0.5]),
        ("a;b\n1.000;x\n1.001;x\n", True, [1000, 1001]),
        ("a,b\n1.000,6872.000\n", True, [1]),
        ("a,b\n1.125,x\n1234.5,x\n", True, [1.125, 1234.5]),
    ],
)
def test_mark_before_three_digits_is_settled_by_the_rest_of_the_file(tmp_path, text, whole, values):
    assert column_a(tmp_path, text, whole) == values


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("a;b\n1.234;x\n", False),
        ("a\tb\n1,000\tx\n", True),
        ("a,b\n1.000,x\n6.872,x\n", True),
        ("a;version\n6.872;1.5\n", True),
    ],
)
def test_mark_that_the_file_does_not_settle_is_refused(tmp_path, text, whole):
    with pytest.raises(InputError, match=r"table\.csv:2: .* could be .* or "):
        column_a(tmp_path, text, whole)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", ":1: is empty"),
        ("x,y\n1,2\n", ":1: has no header row with `a`"),
        ("title\n\na,b\n1,2\n1,234,5\n", ":5: has 3 cells, but the header has 2"),
        ('a,b\n1,"' + "x\n" * 70_000, "is not valid CSV"),
    ],
    ids=["empty", "no header", "unquoted thousands", "open quote"],
)
def test_what_is_no_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        column_a(tmp_path, text)


def test_written_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    write_table(
        tmp_path / "out.csv", ["=name", "n"], [["=1+1", -2.0], [" @x", 1.125], ['a,"b"\nc', math.nan]]
    )
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "n"],
            ["'=1+1", "-2"],
            ["' @x", "1.1250"],
            ['a,"b"\nc', ""],
        ]
