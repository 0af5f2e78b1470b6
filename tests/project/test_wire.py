import io
import json
import math
from contextlib import ExitStack
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tsbaseline import InputError
from tsbaseline.config.loading import load_settings
from tsbaseline.project.wire import Reader, Upload, message

EXAMPLES = sorted((Path(__file__).resolve().parents[2] / "config").glob("*.toml"))


def read(data, cleanup=None):
    return Reader(io.BytesIO(data), cleanup).read()


def sent(value, cleanup=None):
    return read(b"".join(message(value)), cleanup)


def test_plain_values_keep_their_types():
    repeated = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    times = [repeated, datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 1), date.max, time(9), timedelta(-1, 0, 1)]
    value = {1: ["list", ("bytes", b"", b"\n"), {2**70}], "\ud800\n": [math.nan, -math.inf, None, Path("a")], (): times}
    assert repr(sent(value)) == repr(value)


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_settings_arrive_whole(file):
    settings = load_settings(file, {})
    assert dict(sent(settings)) == dict(settings)


def test_a_file_travels_in_pieces_and_its_copy_is_removed(tmp_path):
    content = bytes(range(256)) * 20_000
    (tmp_path / "a.csv").write_bytes(content)
    pieces = list(message(Upload("mine", tmp_path / "a.csv")))
    assert max(map(len, pieces)) < len(content) / 4
    with ExitStack() as cleanup:
        copy = read(b"".join(pieces), cleanup)
        assert (str(copy), Path(copy).name, Path(copy).read_bytes()) == ("mine", "a.csv", content)
        with pytest.raises(EOFError):
            read(b"".join(pieces[:-1]), cleanup)
    assert not Path(copy).exists()


@pytest.mark.parametrize(
    "value",
    [
        ["record", "tsbaseline.project.wire", "Upload", {"name": "a", "path": "b"}],
        ["record", "tsbaseline.config.loading", "load_settings", {}],
        ["record", "tsbaseline.config.loading", "Path", {}],
        ["error", "nearest", "a"],
        ["unknown"],
        [],
    ],
)
def test_nothing_but_listed_records_is_made(value):
    with pytest.raises(ValueError):
        read(json.dumps(value).encode() + b"\n")


def test_a_value_that_cannot_travel_is_refused():
    with pytest.raises(InputError, match="function cannot be passed"):
        message([read])
