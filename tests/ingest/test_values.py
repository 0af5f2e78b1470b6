from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from tsbaseline.errors import InputError

BERLIN = {"timezone": "Europe/Berlin"}


def column(values, name="v", separator=";"):
    return f"ts{separator}{name}\n" + "".join(f'2026-03-01{separator}"{value}"\n' for value in values)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14T14:05:00",
        "2026-03-14 13:05:00.000Z",
        "2026-03-14 13:05:00+00",
        "2026-03-14T08:05-0500",
        "2026-03-14 13:05:00 UTC",
        "2026-03-14 14:05:00 +0100 CET",
        "2026-03-14T14:05:00+01:00[Europe/Berlin]",
        "2026-03-14 14:05:00,000",
        "2026/3/14 14:05",
        "20260314T130500Z",
        "20260314140500",
        "14.03.2026 14:05",
        "14/03/26 14:05",
        "3/14/2026 2:05 PM",
        "14-Mar-2026 14:05",
        "14/Mar/2026:13:05:00 +0000",
        "March 14th, 2026 at 2:05 p.m.",
        "Sat, 14 Mar 2026 13:05:00 GMT",
        "Sat Mar 14 14:05:00 CET 2026",
        "1773493500",
        "1773493500.0",
        "1773493500000",
        "1773493500000000000",
    ],
)
def test_time_spellings(load, stored, spelling):
    load([{"ts": spelling}], into="t", settings=BERLIN)
    assert stored("ts", "t") == ["2026-03-14 13:05:00"]


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-02-30", "2026-03-14 25:00", "14:05", "26-03-14", "12", "2026-03-14 14:05 IST", "0001-01-01"),
        "13/13/2026",
        # The hour must not stand in for a missing year or day.
        *("Mar 14 01:00:00", "14 Mar 01:00", "03/14 01:00:00", "2026-03 14:05"),
    ],
)
def test_unreadable_times_name_their_place(load, spelling):
    with pytest.raises(InputError, match=f"input.csv, row 3, column 'Time': '{spelling}' is "):
        load(f"Time,v\n2026-03-01,1\n{spelling},2\n", into="t")


def test_an_open_date_order_needs_the_option(load, stored):
    with pytest.raises(InputError, match=r"'01/02/2024' could be day first.*--date-order"):
        load("ts\n01/02/2024\n", into="t")
    load("ts\n01/02/2024\n", into="t", date_order="mdy")
    assert stored("ts", "t") == ["2024-01-02 00:00:00"]


def test_any_row_or_column_settles_the_date_order(load, stored, small_batches):
    load("ts,due\n" + "01/02/2024,\n" * 60 + "01/02/2024,13/02/2024\n", into="t")
    assert set(stored("ts, due", "t")) == {("2024-02-01 00:00:00", None), ("2024-02-01 00:00:00", date(2024, 2, 13))}


def test_a_file_with_both_orders_settles_nothing(load):
    with pytest.raises(InputError, match="row 4"):
        load("ts\n13/02/2024\n02/13/2024\n01/02/2024\n", into="t")


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", "2", "NA"], [1, 2, None]),
        (["1", "2.5", "NaN", "1e3"], [1.0, 2.5, 1000.0, None]),
        (["1,5", "1.234", "1.234,5", "1 000"], [1.5, 1000.0, 1234.0, 1234.5]),
        (["1.5", "1,234", "\N{MINUS SIGN}2"], [-2.0, 1.5, 1234.0]),
        (["(2)", "3-", "\N{FULLWIDTH DIGIT FOUR}"], [-3, -2, 4]),
        (["TRUE", "false"], [False, True]),
        (["007", "12"], ["007", "12"]),
        (["NA", "DE"], ["DE", "NA"]),
        (["NA"], ["NA"]),
        (["1.50", "x"], ["1.50", "x"]),
        (["9007199254740993", "0.5"], ["0.5", "9007199254740993"]),
        (["99999999999999999999"], ["99999999999999999999"]),
        (["9007199254740993"], [9007199254740993]),
        (["10.0.0.1", "10.0.0.2"], ["10.0.0.1", "10.0.0.2"]),
        (["2026-03-01"], [date(2026, 3, 1)]),
    ],
)
def test_inferred_types_lose_nothing(load, stored, texts, values):
    load(column(texts), into="t")
    assert [(type(value), value) for value in stored("v", "t")] == [(type(value), value) for value in values]
    assert load(column(texts), into="t").changed == 0


@pytest.mark.parametrize(("text", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", ",")])
def test_an_open_decimal_mark_needs_the_option(load, stored, text, separator):
    with pytest.raises(InputError, match=r"row 2, column 'v'.*--decimal"):
        load(column([text], separator=separator), into="t")
    load(column([text], separator=separator), into="t", decimal=text[1])
    assert stored("v", "t") == [1.234]


def test_a_late_value_decides_the_type_of_early_ones(load, stored, small_batches):
    result = load(column(["1.50"] * 70 + ["1.5", "1.5", "x"]), into="t")
    assert set(stored("v", "t")) == {"1.50", "1.5", "x"}
    assert result.read == 73


def test_later_files_widen_columns(load, store, stored):
    load("ts,n,day,empty\n2026-03-01,1,2026-03-01,\n", into="t")
    result = load("TS,N,Day,Empty,new\n2026-03-02,2.5,2026-03-02 10:00,4,x\n", into="t")
    assert stored("n, day, empty, new", "t") == [
        (1.0, "2026-03-01 00:00:00", None, None),
        (2.5, "2026-03-02 10:00:00", 4, "x"),
    ]
    assert "widened from BIGINT to DOUBLE" in result.notes[0]
    assert load("ts,n,day,empty\n2026-03-01,1,2026-03-01,\n", into="t").changed == 0


def test_a_first_batch_of_nan_leaves_the_type_open(load, stored):
    load(column(["NaN"]), into="t")
    load([{"ts": "2026-03-02", "v": np.float64(1.5)}], into="t")
    assert stored("v", "t") == [1.5, None]


def test_a_typo_does_not_turn_stored_numbers_into_text(load, stored):
    load(column([1]), into="t")
    with pytest.raises(InputError, match=r"row 3, column 'v': 'x'.*--text"):
        load(column([2, "x"]), into="t")
    load(column([2, "x"]), into="t", text_columns=["v"])
    assert stored("v", "t") == ["1", "2", "x"]


def test_widening_never_rounds_stored_numbers(load, stored):
    load(column([2**53 + 1]), into="t")
    with pytest.raises(InputError, match="would round"):
        load(column([0.5]), into="t")
    assert stored("v", "t") == [2**53 + 1]


def test_typed_sources_keep_their_values(load, stored):
    frame = pl.DataFrame(
        {
            "ts": [date(2026, 3, 1)],
            "id": ["12"],
            "small": pl.Series([0.1], dtype=pl.Float32),
            "big": pl.Series([2**64 - 1], dtype=pl.UInt64),
            "price": [Decimal("1.25")],
            "exact": [Decimal("1.2345678901234567891")],
            "tags": [{"a": [1]}],
        }
    )
    load(frame, into="t")
    assert stored("id, small, big, price, exact, tags", "t") == [
        ("12", 0.1, str(2**64 - 1), 1.25, "1.2345678901234567891", '{"a": [1]}')
    ]


def test_times_in_words_make_a_column_of_times(load, stored):
    times = ["14 Mar 2026 01:00:00", "March 14th, 2026 1:00 AM", "Sat Mar 14 01:00:00 UTC 2026", "3/14/26 1:00"]
    texts = ["March 14", "1.2.26", "Mar 14 01:00:00"]
    load("ts;a;b;c;d;x;y;z\n" + ";".join(["2026-03-01", *times, *texts]) + "\n", into="t")
    assert stored("a, b, c, d, x, y, z", "t") == [(*["2026-03-14 01:00:00"] * 4, *texts)]


def test_numbers_with_units_stay_text_with_a_note(load, stored):
    values = {"a": "12 ms", "b": "$1,200.50", "c": "40%", "d": "'7'", "e": "3.5 €", "host": "web1", "id": "12ab"}
    result = load(f"ts;{';'.join(values)}\n2026-03-01;{';'.join(values.values())}\n", into="t")
    assert stored(", ".join(values), "t") == [tuple(values.values())]
    assert [note.split("'")[1] for note in result.notes if "has no unit" in note] == list("abcde")


def test_a_count_may_be_written_as_a_float(load, stored):
    load("task,ds,attempt\na,2026-03-01,2.0\nb,2026-03-01,3.000E+00\n")
    assert stored("attempt") == [2, 3]
