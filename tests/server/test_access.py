"""Tokens, and the bounds on bodies and connections."""

import asyncio
import gzip
import json
import re
import socket
import zlib
from urllib.parse import urlsplit

import pytest
from fastapi import HTTPException

from tsbaseline.config.loading import settings_from
from tsbaseline.config.server import Server
from tsbaseline.errors import ConfigError
from tsbaseline.server.auth import Caller, Tokens
from tsbaseline.server.bodies import MB, Body, Budget
from tsbaseline.server.slots import Slots

CONFIG = """
[server]
max_body_mb = 2
[server.tokens]
loader = { scope = "ingest", token = "secret-i" }
viewer = { scope = "read", token = "secret-r" }
unset = { scope = "admin" }
"""


@pytest.fixture(scope="module")
def api(serve_for_module):
    return serve_for_module(CONFIG)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def connect(served):
    return socket.create_connection(("127.0.0.1", urlsplit(served.url).port), timeout=20)


def until_closed(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def test_every_route_wants_a_token_with_its_scope(api):
    paths = api.client.get("/openapi.json", headers={"Authorization": ""}).json()["paths"]
    routes = [(method, re.sub(r"\{.*?\}", "x", path)) for path in paths for method in paths[path]]
    assert len(routes) > 20
    for method, path in (route for route in routes if route[1] != "/healthz"):
        scope = (
            "read"
            if method == "get" or path.endswith(("/sql", "/layout"))
            else "ingest"
            if "/tables/" in path
            else "admin"
        )
        scope = "ingest" if "/ping" in path or "/lineage" in path else scope
        assert api.client.request(method, path, headers=bearer("wrong")).status_code == 401, path
        for token, has in (("secret-i", "ingest"), ("secret-r", "read")):
            refused = api.client.request(method, path, headers=bearer(token)).status_code == 403
            assert refused == (has != scope and not path.endswith("whoami")), (method, path, has)


@pytest.mark.parametrize("header", ["", "Bearer", "Basic secret-r", "secret-r", "Bearer secret-", "Bearer None"])
def test_other_headers_admit_nobody(api, header):
    answer = api.client.get("/api/v1/whoami", headers={"Authorization": header})
    assert (answer.status_code, list(answer.json()), answer.headers["WWW-Authenticate"]) == (401, ["error"], "Bearer")


def test_a_reload_changes_scopes_and_revokes(serve):
    api = serve(CONFIG)
    api.reconfigure('[server.tokens]\nviewer = { scope = "admin", token = "secret-r" }')
    assert api.client.get("/api/v1/whoami", headers=bearer("secret-r")).json()["scope"] == "admin"
    assert api.client.get("/api/v1/whoami", headers=bearer("secret-i")).status_code == 401


def tokens_in(folder, values, **environment):
    settings = settings_from(values, file=folder / "tsbaseline.toml", environment=environment)
    tokens = Tokens(lambda: settings, "local")
    return lambda token: tokens.caller_of([(b"authorization", f"Bearer {token}".encode())])


def test_the_first_start_makes_a_token_for_its_owner_alone(tmp_path):
    tokens_in(tmp_path, {}, TSBASELINE_SERVER__TOKEN="")
    [file] = tmp_path.iterdir()
    made = file.read_text().strip()
    assert file.stat().st_mode & 0o777 == 0o600
    assert tokens_in(tmp_path, {})(made) == Caller("admin", "admin")
    with pytest.raises(HTTPException):
        tokens_in(tmp_path, {}, TSBASELINE_SERVER__TOKEN="given")(made)
    file.chmod(0o644)
    with pytest.raises(ConfigError, match="open to other users"):
        tokens_in(tmp_path, {})


def test_secrets_come_from_the_environment_and_end_with_their_section(tmp_path):
    variable = {"TSBASELINE_SERVER__TOKENS__ON_CALL__TOKEN": "abc"}
    section = {"server": {"tokens": {"on-call": {"scope": "read"}}}}
    assert tokens_in(tmp_path, section, **variable)("abc") == Caller("on-call", "read")
    with pytest.raises(HTTPException):
        tokens_in(tmp_path, {}, **variable)("abc")


@pytest.mark.parametrize(
    "server",
    [
        {"token": 4711},
        {"token": "47 11 4711"},
        {"heartbeat_url": "ftp://4711"},
        {"token": "4711", "tokens": {"a": {"scope": "read", "token": "4711"}}},
    ],
)
def test_a_wrong_secret_is_refused_without_being_shown(server):
    with pytest.raises(ConfigError) as refusal:
        settings_from({"server": server})
    assert "4711" not in str(refusal.value)


@pytest.mark.parametrize(("token", "status"), [("wrong", b"401"), ("secret-r", b"413")])
def test_the_answer_does_not_wait_for_a_body_that_is_refused(api, token, status):
    with connect(api) as connection:
        head = f"POST /api/v1/sql HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: 9999999\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(999).split()[1] == status


SILENCE = json.dumps({"source": "*", "duration": "1h"}).encode()


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [
        ("gzip", gzip.compress(SILENCE[:9]) + gzip.compress(SILENCE[9:]), 201),
        ("deflate", zlib.compress(SILENCE.ljust(MB)), 201),
        ("gzip", gzip.compress(SILENCE.ljust(MB + 1)), 413),
        ("gzip", gzip.compress(SILENCE)[:-4], 400),
        ("gzip", SILENCE, 400),
        ("br", SILENCE, 415),
        ("identity", b"[" * 100_000, 400),
        ("identity", b'{"source": "\\ud800", "duration": "1h"}', 400),
    ],
    ids=range(8),
)
def test_bodies_are_measured_after_decompression(api, encoding, body, status):
    headers = {"Content-Encoding": encoding, "Content-Type": "application/json"}
    answer = api.client.post("/api/v1/silences", content=body, headers=headers)
    assert (answer.status_code, "error" in answer.json()) == (status, status >= 400)


def test_all_bodies_together_are_bounded():
    async def receive():
        return {"type": "http.request", "body": bytes(MB)}

    budget = Budget()
    bodies = [Body({"headers": []}, receive, Server(max_body_mb=1), budget) for _ in range(5)]
    for body in bodies[:4]:
        asyncio.run(body.read())
    with pytest.raises(HTTPException, match="503"):
        asyncio.run(bodies[4].read())
    bodies[0].release()
    assert len(asyncio.run(bodies[4].read())) == MB


def test_work_beyond_the_slots_waits_and_then_is_refused():
    async def main():
        slots = Slots(lambda: 1, "busy", wait_s=0)

        async def work():
            async with slots.one():
                return slots.taken

        async with slots.one():
            with pytest.raises(HTTPException, match="503"):
                await work()
            slots.wait_s = 60
            waiting = asyncio.gather(work(), work())
            await asyncio.sleep(0)
        assert (await waiting, slots.taken) == ([1, 1], 0)

    asyncio.run(main())


def test_endless_headers_are_refused(api):
    connection = connect(api)
    connection.sendall(b"GET /healthz HTTP/1.1\r\nA: ".ljust((64 << 10) + 1, b"a"))
    assert until_closed(connection).startswith(b"HTTP/1.1 431")


def test_idle_connections_make_room_and_stalled_ones_are_closed(serve):
    api = serve('[server]\nmax_connections = 3\nclient_timeout = "500ms"')
    oldest, silent, in_headers, in_body = (connect(api) for _ in range(4))
    in_headers.sendall(b"GET /healthz HT")
    head = f"POST /api/v1/sql HTTP/1.1\r\nAuthorization: Bearer {api.token}\r\nContent-Length: 9\r\n\r\n{{"
    in_body.sendall(head.encode())
    answers = [until_closed(each)[9:12] for each in (oldest, silent, in_headers, in_body)]
    assert answers == [b"503", b"", b"", b"408"]


def test_a_client_that_stops_reading_loses_its_slot(serve):
    api = serve('[server]\nsql_concurrency = 1\nclient_timeout = "300ms"')
    body = json.dumps({"query": "SELECT repeat('x', 12000000)"})
    with connect(api) as stalled:
        stalled.sendall(
            f"POST /api/v1/sql HTTP/1.1\r\nAuthorization: Bearer {api.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        assert stalled.recv(12) == b"HTTP/1.1 200"
        assert api.client.post("/api/v1/sql", json={"query": "SELECT 1 AS a"}).json() == [{"a": 1}]
