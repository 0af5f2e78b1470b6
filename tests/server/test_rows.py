import gzip
import json
from concurrent.futures import ThreadPoolExecutor, as_completed

import polars as pl
import pytest

ROWS = [{"ts": "2026-03-01T00:00:00Z", "host": "é", "v": 1.5}, {"ts": "2026-03-01T00:01:00Z", "host": "b", "v": 2.0}]
FRAME = pl.DataFrame(ROWS)
BODIES = {
    "application/json": json.dumps(ROWS).encode(),
    "application/x-ndjson": FRAME.write_ndjson().encode(),
    "text/csv": FRAME.write_csv().encode(),
    "text/csv; charset=utf-16": FRAME.write_csv(separator=";").encode("utf-16"),
    "application/vnd.apache.arrow.stream": FRAME.write_ipc_stream(None, compression="lz4").getvalue(),
    "application/vnd.apache.arrow.file": FRAME.cast({"host": pl.Categorical}).write_ipc(None).getvalue(),
}


@pytest.fixture(scope="module")
def served(serve_for_module):
    return serve_for_module('[server.tokens.viewer]\nscope = "read"\ntoken = "only-reads"\n')


def post(served, table, body, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return served.client.post(f"/api/v1/tables/{table}", content=content, headers=headers)


def stored(served, table, columns):
    with served.service.reading() as store:
        return store.db.execute(f"SELECT {columns} FROM {store.scan(table)} ORDER BY ALL").fetchall()


@pytest.mark.parametrize("kind", BODIES)
def test_every_format_gives_the_same_rows_with_or_without_its_type(served, kind):
    table = f"format_{list(BODIES).index(kind)}"
    answer = post(served, table, gzip.compress(BODIES[kind]), content_type=kind, content_encoding="gzip").json()
    assert (answer["table"], answer["read"], answer["changed"]) == (table, 2, 2)
    assert stored(served, table, "host, v") == [("b", 2.0), ("é", 1.5)]
    if "charset" not in kind:
        assert post(served, f"{table}_bare", BODIES[kind]).json()["changed"] == 2


@pytest.mark.parametrize(
    ("table", "body", "headers", "status", "words"),
    [
        ("m", [ROWS[0], {"ts": "soon"}], {}, 400, "the body, row 2, column 'ts': 'soon' is not a date"),
        ("m", b'[{"ts": ', {}, 400, "line 1, character 9: not JSON"),
        ("m", b"[" * 100_000, {"content_type": "application/json"}, 400, "nested too deeply"),
        ("m", b"ts\n\xff\n", {}, 400, "not UTF-8"),
        ("m", b"2026-03-01,a,1.5", {}, 400, "CSV with a header"),
        ("m", b"", {}, 400, "empty"),
        ("m", b"ARROW1\0\0nothing", {}, 400, "as Arrow"),
        ("m", ROWS, {"content_type": "application/xml"}, 415, "text/csv"),
        ("m", ROWS, {"idempotency_key": "k" * 256}, 400, "255"),
        ("m", ROWS, {"authorization": "Bearer only-reads"}, 403, "ingest"),
        ("m?timezon=UTC", ROWS, {}, 400, "did you mean 'timezone'"),
        ("m?timezone=Mars", ROWS, {}, 400, "Mars"),
        ("events", ROWS, {}, 400, "computed by tsbaseline"),
        ("_idempotency_keys", ROWS, {}, 400, "_idempotency_keys"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_refusal_says_why_and_stores_nothing(served, table, body, headers, status, words):
    answer = post(served, table, body, **headers)
    assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text
    with served.service.reading() as store:
        assert "m" not in store.tables


def test_a_body_is_never_a_path(served, tmp_path):
    file = tmp_path / "rows.csv"
    FRAME.write_csv(file)
    for body in (str(file).encode(), str(file), [str(file)]):
        for kind in ("application/json", "text/csv", "text/plain"):
            assert post(served, "paths", body, content_type=kind).status_code == 400


def test_parameters_are_the_options_of_files(served):
    query = "map=Am=ts&date_order=dmy&timezone=Asia/Tokyo&decimal=,&text=id"
    assert post(served, f"options?{query}", b"Am;v;id\n01/02/2026 09:00;1,234;7\n").status_code == 200
    assert stored(served, "options", "strftime(ts, '%Y-%m-%d %H'), v, id") == [("2026-02-01 00", 1.234, "7")]


def test_concurrent_retries_store_each_row_once(served):
    def send(number):
        return post(served, "once", ROWS[0] | {"v": number % 20}, idempotency_key=str(number % 20)).json()["repeated"]

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(send, range(60))) == 40
    assert stored(served, "once", "v") == [(number,) for number in range(20)]
    assert post(served, "once", ROWS[1], idempotency_key="0").status_code == 409


def test_overload_is_answered_503_and_passes(serve, monkeypatch):
    monkeypatch.setattr("tsbaseline.service.intake._REQUEST_BYTES", 100 << 20)
    served = serve()
    with ThreadPoolExecutor(2) as pool:
        with served.service.writing():
            sent = [pool.submit(post, served, "m", ROWS[0]) for _ in range(2)]
            refused = next(as_completed(sent, 30)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert sorted(each.result().status_code for each in sent) == [200, 503]
    assert stored(served, "m", "count(*)") == [(1,)]
