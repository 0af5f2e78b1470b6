"""Arguments, results and errors as bytes, between a caller and the service.

A message is a line of JSON, followed by the bulk that it mentions (bytes, frames, files) in counted chunks.
Reading one makes plain values and this package's own records, and nothing else.
"""

import io
import json
import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, SecretStr

from tsbaseline import errors
from tsbaseline.errors import InputError, StoreError

# The packages and modules whose dataclasses and settings sections may travel.
_RECORDS = (
    "tsbaseline.backtest.history",
    "tsbaseline.baselines.commitments",
    "tsbaseline.baselines.explanation",
    "tsbaseline.config",
    "tsbaseline.ingest.loading",
    "tsbaseline.integrations.airflow.records",
    "tsbaseline.integrations.dbt.records",
    "tsbaseline.pipelines.running.parcels",
    "tsbaseline.project.results",
    "tsbaseline.reports.making",
    "tsbaseline.schedule",
    "tsbaseline.store.copying",
    "tsbaseline.tracking.extensions",
    "tsbaseline.tracking.suggestions",
    "tsbaseline.tracking.what_if",
)
_PLAIN = {type(None), bool, int, float, str}
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "path": Path,
    "secret": SecretStr,
}
_ERRORS = {
    name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Exception)
} | {"TypeError": TypeError, "OSError": OSError}
_LENGTH = struct.Struct("!I")
_CHUNK_BYTES = 1 << 20
_MOST_JSON_BYTES = 1 << 30


@dataclass(frozen=True)
class Upload(os.PathLike[str]):
    """A file whose content travels. It opens as `path`, and shows in messages as `name`."""

    name: str
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name


def message(value: Any) -> Iterator[bytes]:
    """A value that cannot travel is refused at once, not when the pieces are asked for."""
    bulk: list[Iterable[bytes]] = []
    line = json.dumps(_encoded(value, bulk), separators=(",", ":")).encode() + b"\n"

    def pieces() -> Iterator[bytes]:
        yield line
        for chunks in bulk:
            yield from (_LENGTH.pack(len(chunk)) + chunk for chunk in chunks)
            yield _LENGTH.pack(0)

    return pieces()


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK_BYTES), b"")


def _uploaded(upload: Upload) -> Iterator[bytes]:
    try:
        with upload.path.open("rb") as file:
            yield from _chunks(file)
    except OSError as error:
        raise InputError(f"cannot read {upload.name}: {error.strerror}") from None


def _encoded(value: Any, bulk: list[Iterable[bytes]]) -> Any:
    """Plain values stand for themselves; all others are a list that starts with their kind."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *_each(value, partial(_encoded, bulk=bulk))]
    if isinstance(value, Mapping):
        return ["dict", _encoded(list(value), bulk), _encoded(list(value.values()), bulk)]
    if isinstance(value, datetime):
        return ["datetime", value.isoformat(), getattr(value.tzinfo, "key", None), value.fold]
    if isinstance(value, date | time):
        return ["date" if isinstance(value, date) else "time", value.isoformat()]
    if isinstance(value, timedelta):
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if isinstance(value, Upload):
        bulk.append(_uploaded(value))
        return ["file", value.name, value.path.name]
    if isinstance(value, os.PathLike):
        return ["path", os.fspath(value)]
    if isinstance(value, SecretStr):
        return ["secret", value.get_secret_value()]
    if isinstance(value, bytes):
        bulk.append(_chunks(io.BytesIO(value)))
        return ["bytes"]
    if "polars" in sys.modules and isinstance(value, sys.modules["polars"].DataFrame):
        packed = value.write_ipc(None)
        packed.seek(0)
        bulk.append(_chunks(packed))
        return ["frame"]
    if isinstance(value, tuple(_ERRORS.values())):
        return ["error", next(each.__name__ for each in kind.__mro__ if each in _ERRORS.values()), str(value)]
    if _holds_records(kind.__module__) and (isinstance(value, BaseModel) or is_dataclass(value)):
        return ["record", kind.__module__, kind.__name__, {k: _encoded(v, bulk) for k, v in _fields(value).items()}]
    # Enumerations, numpy's numbers and the like.
    for plain in (str, int, float):
        if isinstance(value, plain):
            return json.loads(json.dumps(value))
    raise InputError(f"a {kind.__name__} cannot be passed to the running service; give a plain value")


def _each(values: Any, convert: Callable[[Any], Any]) -> Iterable[Any]:
    return values if set(map(type, values)) <= _PLAIN else map(convert, values)


def _fields(record: Any) -> dict[str, Any]:
    if not isinstance(record, BaseModel):
        return {field.name: getattr(record, field.name) for field in fields(record)}
    given, values = record.model_fields_set, vars(record)
    defaults = _defaults(type(record))
    declared = {name: values[name] for name in defaults if name in given or values[name] != defaults[name]}
    return declared | (record.model_extra or {})


@cache
def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    return {name: field.get_default(call_default_factory=True) for name, field in model.model_fields.items()}


@lru_cache
def _holds_records(module: str) -> bool:
    return any(f"{module}.".startswith(f"{known}.") for known in _RECORDS)


class Reader:
    """Copies of files last until `cleanup` closes."""

    def __init__(self, stream: IO[bytes], cleanup: ExitStack) -> None:
        self._stream, self._cleanup = stream, cleanup

    def read(self) -> Any:
        """The next message. Raises EOFError if the stream ends before it does, and ValueError for nonsense."""
        line = self._stream.readline(_MOST_JSON_BYTES)
        if not line.endswith(b"\n"):
            raise EOFError
        try:
            return self._decoded(json.loads(line))
        except (TypeError, LookupError, AttributeError, ImportError, RecursionError) as error:
            raise ValueError(f"not a message of this version: {error}") from None

    def _decoded(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        kind, *parts = value
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](_each(parts, self._decoded))
        if kind in _FROM_TEXT:
            return _FROM_TEXT[kind](*parts)
        match kind, *parts:
            case "dict", keys, values:
                return dict(zip(self._decoded(keys), self._decoded(values), strict=True))
            case "datetime", text, zone, fold:
                moment = datetime.fromisoformat(text).replace(fold=fold)
                return moment.replace(tzinfo=ZoneInfo(zone)) if zone else moment
            case "timedelta", *amounts:
                return timedelta(*amounts)
            case ("bytes",):
                return b"".join(self._bulk())
            case ("frame",):
                import polars as pl

                return pl.read_ipc(b"".join(self._bulk()))
            case "file", name, file_name:
                return self._copy(name, file_name)
            case "error", name, text:
                return _ERRORS[name](text)
            case "record", module, name, given if _holds_records(module):
                record = getattr(import_module(module), name)
                values = {key: self._decoded(each) for key, each in given.items()}
                if record.__module__ == module and issubclass(record, BaseModel):
                    return record.model_construct(**values)
                if record.__module__ == module and is_dataclass(record):
                    return record(**values)  # type: ignore[operator]
        raise ValueError(f"not a message of this version: {str(value)[:80]}")

    def _copy(self, name: str, file_name: str) -> Upload:
        try:
            folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="tsbaseline-")))
            path = folder / (Path(file_name).name.removeprefix("..") or "input")
            with path.open("xb") as file:
                file.writelines(self._bulk())
        except OSError as error:
            raise StoreError(f"the service cannot keep a copy of {name}: {error.strerror}; TMPDIR moves it") from None
        return Upload(name, path)

    def _bulk(self) -> Iterator[bytes]:
        while length := _LENGTH.unpack(self._exactly(_LENGTH.size))[0]:
            if length > _CHUNK_BYTES:
                raise ValueError("not a message of this version: a chunk is too long")
            yield self._exactly(length)

    def _exactly(self, length: int) -> bytes:
        data = self._stream.read(length)
        if len(data) < length:
            raise EOFError
        return data
