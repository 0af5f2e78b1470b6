import json
import random
from datetime import UTC, date, datetime

import polars as pl
import pytest

from tsbaseline.pipelines.decoding import MAX_MESSAGE_BYTES, conform, decode_json

AT = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
REFUSED = object()
CASES = {
    "timestamp": [
        ("2026-03-01T09:30:00Z", AT),
        ("2026-03-01 10:30:00", AT),
        (1772357400, AT),
        (1772357400000, AT),
        (1772357400000000000, AT),
        (1772357400.5, AT.replace(microsecond=500000)),
        ("13/01/2026 01:00", datetime(2026, 1, 13, tzinfo=UTC)),
        ("01/02/2026", REFUSED),
        ("9999-12-31T00:00:00Z", REFUSED),
        ("soon", REFUSED),
        (7, REFUSED),
        (True, REFUSED),
        ("", None),
    ],
    "double": [
        (1, 1.0),
        (1.234, 1.234),
        ("1,5", 1.5),
        ("1,234", REFUSED),
        ("NaN", None),
        ([1], REFUSED),
        (True, REFUSED),
    ],
    "bigint": [(2**62 + 1, 2**62 + 1), (3.0, 3), ("007", 7), (1.5, REFUSED), (2**63, REFUSED), (1e30, REFUSED)],
    "boolean": [(True, True), ("FALSE", False), ("perhaps", REFUSED), (2, REFUSED)],
    "date": [("2026-03-01", date(2026, 3, 1)), ("2026-03-01T09:30:00Z", REFUSED), ("x", REFUSED)],
    "text": [(" a ", " a "), ("NA", "NA"), (5, "5"), (5.0, "5"), (2.5, "2.5"), (True, "true"), ({"a": 1}, '{"a": 1}')],
}


@pytest.mark.parametrize("word", CASES)
def test_a_value_is_read_the_same_alone_and_in_any_batch(word):
    cases = [*CASES[word], (None, None)]
    chance = random.Random(1)
    for batch in [cases, *([case] for case in cases), *(chance.sample(cases, 2) for _ in range(15))]:
        messages = [json.dumps({"id": 1, "x": given}).encode() for given, _ in batch]
        rows, rejects = decode_json(messages, {"id": "bigint", "x": word}, "Europe/Berlin")
        assert rows["x"].to_list() == [wanted for _, wanted in batch if wanted is not REFUSED], batch
        assert list(rejects) == [index for index, (_, wanted) in enumerate(batch) if wanted is REFUSED]
        assert all(reason.startswith("column 'x': ") and "--" not in reason for reason in rejects.values())


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (b'{"x": "\xff"}', "UTF-8"),
        (b'{"x": "a"}\n{"x": "b"}', "not one JSON object"),
        (b"[1]", "not an object"),
        (b"null", "not an object"),
        (b'{"y": 1}', "none of the schema's columns"),
        pytest.param(b'{"x":' + b"[" * 5000 + b"]" * 5000 + b"}", "not one JSON object", id="deep"),
        pytest.param(b'{"x":"' + b"a" * MAX_MESSAGE_BYTES + b'"}', "the limit is", id="huge"),
    ],
)
def test_a_bad_message_is_refused_and_its_neighbours_go_on(message, reason):
    rows, rejects = decode_json([b'{"x": "a"}', message, b'{\n  "x": "b"\n}'], {"x": "text"}, "UTC")
    assert rows["x"].to_list() == ["a", "b"]
    assert list(rejects) == [1]
    assert reason in rejects[1]


def test_text_takes_the_schemas_columns_and_types():
    text = pl.DataFrame({"other": ["a", "b"], "n": ["1", "x"], "ts": ["2026-03-01 09:30:00,000"] * 2})
    rows, rejects = conform(text, {"ts": "timestamp", "n": "bigint", "absent": "double"}, "UTC")
    assert rows.rows(named=True) == [{"ts": AT, "n": 1, "absent": None}]
    assert rejects == {1: "column 'n': 'x' is not a 64-bit whole number"}


def test_no_messages_are_no_rows_of_the_schema():
    rows, rejects = decode_json([], {"x": "double"}, "UTC")
    assert (rows.schema, rows.height, rejects) == ({"x": pl.Float64}, 0, {})


ODD = [
    *(b'{"x":%s}' % value for value in (b"NaN", b"1e999", b"01", b'"\\ud800"', b'"\xff"', b'"a\tb"', b"-0", b"1.0")),
    *(b'{"id":1,"x":%s}' % value for value in (b"Infinity", b"-Infinity", b"Inf", b"-NaN")),
    *(
        b'{"id":1,"y":%s}' % value
        for value in (b"tru", b"[1,]", b'"\\q"', b"1x", b'{"a"}', b"NaN", b'"\xff"', b"[1 2]")
    ),
    *(
        b'{"x":1,"x":2}',
        b'{"id":1}{"id":2}',
        b'{"id":1},{"id":2}',
        b'{"id":1}\n{"id":2}',
        b'{"id":[{}',
        b"{}",
        b"",
        None,
    ),
]


@pytest.mark.parametrize("word", CASES)
def test_a_large_batch_is_read_as_a_small_one_is(word):
    schema = {"id": "bigint", "x": word}
    usual = [json.dumps({"id": 1, "x": given}).encode() for given, _ in CASES[word]]
    for message, other in [*((one, one) for one in usual), *((usual[0], one) for one in [*usual, *ODD])]:
        few, few_rejects = decode_json([message, other], schema, "UTC")
        many, rejects = decode_json([message] * 300 + [other], schema, "UTC")
        assert many.unique(maintain_order=True).rows() == few.unique(maintain_order=True).rows(), other
        assert (rejects.get(0), rejects.get(300)) == (few_rejects.get(0), few_rejects.get(1)), other


def test_bare_numbers_that_are_not_finite_are_null():
    messages = [b'{"x": %s, "t": "a \\" NaN"}' % word for word in (b"NaN", b"Infinity", b"-Infinity")]
    rows, rejects = decode_json(messages, {"x": "double", "t": "text"}, "UTC")
    assert (rows.rows(), rejects) == ([(None, 'a " NaN')] * 3, {})
