"""Windows as a TDengine 3.3.7.5 server cuts them. `windows.jsonl` holds generated rows and the server's answers."""

import json
from pathlib import Path

import pytest

from tsbaseline.store import Table
from tsbaseline.store.tables import TIME

CASES = [json.loads(line) for line in Path(__file__).with_name("windows.jsonl").read_text("utf-8").splitlines()]
READINGS = Table("readings", {"ts": TIME, "k": "VARCHAR", "v": "DOUBLE", "s": "BIGINT"}, key=("k",))


def condition(given):
    return f"{given['column']} {given['op']} {'' if given['value'] is None else given['value']}"


def trigger_of(window):
    keys = {key: value for key, value in window.items() if value}
    match keys["kind"]:
        case "interval":
            keys |= {"kind": "sliding", "every": keys.pop("sliding", keys["interval"])}
            keys |= {key: keys[key].replace("n", "mo") for key in ("every", "interval")}
        case "event":
            keys |= {key: condition(keys[key]) for key in ("start", "end")}
        case "count":
            keys["rows"] = keys.pop("count")
            keys["every"] = keys.pop("sliding", keys["rows"])
    return "{" + ", ".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()) + "}"


def fired(case):
    """The server also answers with each partition's last state and with short tails, which have not closed."""
    window, expected = case["window"], case["expected"]
    if window["kind"] == "count":
        return [found for found in expected if found["count"] == window["count"]]
    if window["kind"] == "state":
        rows = sorted((row for row in case["rows"] if row["s"] is not None), key=lambda row: row["ts"])
        last = {row["k"] if case["partition_by"] else None: row["ts"] for row in rows}
        return [found for found in expected if found["wend"] != last[found.get("k")]]
    return expected


def test_no_case_is_missing():
    assert len({case["id"] for case in CASES}) == 84


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_windows_are_the_servers(bench, case):
    bench.store.define(READINGS)
    bench.write("readings", [row | {"ts": row["ts"] * 1000} for row in case["rows"]])
    assert_windows(bench, case)


@pytest.mark.parametrize("quarter", range(4))
def test_windows_are_the_same_when_pushed_down(bench, quarter):
    if bench.store.server is None:
        pytest.skip("only TDengine runs window queries")
    cases = CASES[quarter::4]
    bench.store.define(Table("readings", {**READINGS.columns, "id": "VARCHAR"}, key=("id", "k")))
    bench.write("readings", [row | {"ts": row["ts"] * 1000, "id": c["id"]} for c in cases for row in c["rows"]])
    for case in cases:
        assert_windows(bench, case, f"""engine = "tdengine"\nwhere = "id = '{case["id"]}'" """)


def assert_windows(bench, case, more=""):
    bench.configure(
        f"""[analyses.found]
        {more}
        source = "readings"
        timezone = "{case["timezone"]}"
        partition_by = {case["partition_by"]}
        trigger = {trigger_of(case["window"])}
        sql = "SELECT count(*) AS n, sum(v) AS total FROM window_rows"
        """
    )
    bench.advance("2030-01-01")
    assert bench.rows("found", " ".join([*case["partition_by"], "window_start window_end n total"])) == sorted(
        (
            *map(found.get, case["partition_by"]),
            found["wstart"] * 1000,
            found["wend"] * 1000,
            found["count"],
            found["sum_v"],
        )
        for found in fired(case)
    )
