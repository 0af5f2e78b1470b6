"""The fields of `manifest.json` and `run_results.json` that matter here. All others are passed over."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from tsbaseline.errors import InputError

_MOST_BYTES = 2 << 30
Artifact = TypeVar("Artifact")


def _in_utc(time: datetime) -> datetime:
    if not 1900 <= time.year <= 2999:
        raise ValueError("the time is outside the years 1900 to 2999")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


_Time = Annotated[datetime, AfterValidator(_in_utc)]
_Name = Annotated[str, Field(min_length=1, max_length=1000)]


class _DependsOn(TypedDict, total=False):
    nodes: list[str] | None


class _Config(TypedDict, total=False):
    materialized: str | None


class _Column(TypedDict):
    pass


class Node(TypedDict, total=False):
    depends_on: _DependsOn | None
    config: _Config | None
    database: str | None
    schema: str | None
    alias: str | None
    identifier: str | None
    name: str | None
    columns: dict[str, _Column] | None


class _ManifestMetadata(TypedDict, total=False):
    invocation_id: str | None
    project_name: str | None
    project_id: str | None
    adapter_type: str | None


class Manifest(TypedDict):
    metadata: _ManifestMetadata
    nodes: dict[_Name, Node]
    sources: NotRequired[dict[str, Node] | None]
    exposures: NotRequired[dict[str, Node] | None]
    unit_tests: NotRequired[dict[_Name, Node] | None]
    functions: NotRequired[dict[_Name, Node] | None]


class Timing(TypedDict, total=False):
    name: str
    started_at: _Time | None
    completed_at: _Time | None


class Result(TypedDict):
    unique_id: _Name
    status: str
    timing: NotRequired[list[Timing] | None]


class _ResultsMetadata(TypedDict):
    invocation_id: _Name
    generated_at: _Time
    invocation_started_at: NotRequired[_Time | None]


class Arguments(TypedDict, total=False):
    which: str | None
    invocation_command: str | None
    full_refresh: bool | None
    empty: bool | None
    sample: Any


class RunResults(TypedDict):
    metadata: _ResultsMetadata
    args: NotRequired[Arguments | None]
    results: list[Result]


def read_artifact(file: Path, shape: type[Artifact]) -> Artifact:
    try:
        if not file.is_file():
            raise InputError(f"{file}: no such file. dbt writes it as it ends, and not after every failure")
        if file.stat().st_size > _MOST_BYTES:
            raise InputError(f"{file}: larger than {_MOST_BYTES >> 30} GiB")
        return TypeAdapter(shape).validate_json(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: byte {error.start:,} is not UTF-8, which dbt writes") from None
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(str(part)[:200] for part in first["loc"])
        raise InputError(f"{file}{place and ', ' + place}: {first['msg']}") from None
