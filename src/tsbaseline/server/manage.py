"""The definitions in the configuration file: reading, checking and changing them, and their history."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from tsbaseline.config.calendars import BUILT_IN_CALENDARS
from tsbaseline.errors import ConfigError
from tsbaseline.project.editing import drafts
from tsbaseline.project.editing.document import Document, Outdated, why_read_only
from tsbaseline.project.editing.drafts import KINDS, Draft, Kind, sections_of
from tsbaseline.project.editing.masks import as_json, masked
from tsbaseline.project.editing.outlook import outlook, task_names
from tsbaseline.server.auth import Admin, Caller, may_admin
from tsbaseline.server.parameters import Page, Paged, Row, Running, json_routes, known, matching, reading_routes
from tsbaseline.service import Service
from tsbaseline.service.edit_log import Via
from tsbaseline.store.sqltext import timestamp
from tsbaseline.store.tables import CONFIG_EDITS

_reading, _changing = reading_routes("Configuration"), json_routes("Configuration", may_admin)
Version = Annotated[str, Field(description="Of the file, as an earlier answer gave it. A restart changes it too")]


class Configuration(BaseModel):
    version: Version
    file: str | None
    writable: bool
    why_not: str | None
    channels: list[str] = Field(description="The names that `notify` can take")
    calendars: list[str]
    sections: dict[Kind, dict[str, Row]] = Field(description="By kind and name: the keys as the file has them")
    overridden: dict[Kind, dict[str, dict[str, str]]] = Field(description="By kind, name and key: the variable")


class Definition(BaseModel):
    values: Row
    toml: str
    version: Version
    overridden: dict[str, str] = Field(description="The keys that the environment sets, with its variables' names")


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid")

    toml: str | None = Field(None, description="The section with its header")
    values: Row | None = Field(None, description="All its keys. Beside `toml`, they are written into that text")


class Change(Given):
    version: Version


class Trial(Given):
    name: str


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    names: list[str] = Field(min_length=1)
    enabled: bool | None = None
    owner: str | None = Field(None, description="Empty text removes the owner")
    version: Version


class Saved(BaseModel):
    version: Version


class Problem(BaseModel):
    path: list[str] = Field(description="The keys that lead to the fault from the section; none if it is the whole")
    key: str = Field(description="The same, joined by dots")
    message: str


class Deadline(BaseModel):
    business_time: datetime | None = None
    warn_at: datetime | None
    due_at: datetime


class Checked(BaseModel):
    values: Row | None = Field(description="Null if the text cannot be read")
    toml: str | None
    problems: list[Problem]
    deadlines: list[Deadline] = Field([], description="The next ones of a baseline or cut-off")
    notes: list[str] = Field([], description="Doubts that do not keep it from being saved, such as an unknown task")


class KeyChange(BaseModel):
    key: str
    before: Any
    after: Any


class Edit(BaseModel):
    ts: datetime
    kind: Kind
    name: str
    revision: int
    change: Literal["created", "changed", "removed"]
    via: Via = Field(description="`file` is an edit by hand, and `start` one that was found when the service started")
    who: str | None = Field(description="The token's name")
    changes: list[KeyChange]


def _document(service: Service) -> Document:
    if service.settings.file is None:
        raise HTTPException(404, "the service was started without a configuration file")
    return Document.read(service.settings.file)


def _edit(service: Service, caller: Caller, version: str, change: Callable[[Document], str]) -> Row:
    try:
        return {"version": service.edit(version, caller.name, change).version}
    except Outdated as error:
        raise HTTPException(409, str(error)) from None


@_reading.get("/config", response_model=Configuration)
def get_configuration(service: Running) -> Row:
    """Every baseline, cut-off, analysis and pipeline as the file has it. Secrets are masked."""
    file = service.settings.file
    why_not, version, values = why_read_only(file), "", service.written
    try:
        if file:
            document = Document.read(file)
            version, values = document.version, document.values
    except ConfigError as error:
        why_not = f"the file must be mended by hand first: {error}"
    found = {kind: sections_of(values, kind) for kind in KINDS}
    return {
        "version": version,
        "file": file and file.name,
        "writable": why_not is None,
        "why_not": why_not,
        "channels": list(service.settings.channels),
        "calendars": list(dict.fromkeys([*service.settings.calendars, *BUILT_IN_CALENDARS])),
        "sections": {kind: {name: as_json(masked(kind, each)) for name, each in found[kind].items()} for kind in KINDS},
        "overridden": {
            kind: drafts.overridden_sections(kind, [*found[kind], *getattr(service.settings, kind)]) for kind in KINDS
        },
    }


@_reading.get("/config/history", response_model=Page[Edit])
def list_edits(service: Running, paging: Paged, kind: Kind | None = None, name: str | None = None) -> Row:
    """Who changed which definition, when and how."""
    since = "true" if paging.since is None else f"ts >= {timestamp(paging.since)}"
    with service.reading() as store:
        page = paging.of_query(
            store,
            f"""FROM {store.scan(CONFIG_EDITS.name, columns=list(Edit.model_fields))}
            WHERE {matching(kind=kind, name=name)} AND {since} AND ts <= {timestamp(paging.at)}
            ORDER BY ts DESC, via = 'start', revision DESC, kind, name""",
        )
    return page | {"items": [row | {"changes": json.loads(row["changes"])} for row in page["items"]]}


@_reading.get("/task-names")
def list_task_names(service: Running, search: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> list[str]:
    """The tasks whose names contain `search`, the nearest first."""
    with service.reading() as store:
        return task_names(store, search, limit)


@_reading.get("/config/{kind}/{name:name}", response_model=Definition)
def get_definition(service: Running, kind: Kind, name: str) -> Row:
    """One section, as values and as its text in the file."""
    document = _document(service)
    draft = Draft.stored(document, (kind, known(f"[{kind}] section", name, sections_of(document.values, kind))))
    shown = {"values": as_json(draft.values), "toml": draft.text}
    return shown | {"version": document.version, "overridden": drafts.overridden(draft.path)}


@_changing.post("/config/{kind}/check", response_model=Checked)
def check_definition(service: Running, kind: Kind, trial: Trial) -> Row:
    """What saving would refuse, and the section in both forms. Nothing is changed."""
    document, path = _document(service), (kind, trial.name)
    answer: Row = {"values": None, "toml": trial.toml, "problems": []}
    try:
        draft = Draft.given(document, path, trial.toml, trial.values)
        answer |= {"values": as_json(draft.values), "toml": draft.text}
        settings = service.tried(document, draft.merged(document))
        with service.reading() as store:
            answer["deadlines"], answer["notes"] = outlook(store, settings, path, service.now())
    except ConfigError as error:
        found = drafts.problems_in(error, document, path)
        answer["problems"] = [{"path": key, "key": ".".join(key), "message": message} for key, message in found]
    return answer


@_changing.put("/config/{kind}/{name:name}", response_model=Definition)
def put_definition(service: Running, caller: Admin, kind: Kind, name: str, change: Change) -> Row:
    """Creates or replaces a section, and applies it. 409 if the file is newer than `version`."""
    _edit(
        service,
        caller,
        change.version,
        lambda old: Draft.given(old, (kind, name), change.toml, change.values).merged(old),
    )
    return get_definition(service, kind, name)


@_changing.delete("/config/{kind}/{name:name}", response_model=Saved)
def delete_definition(service: Running, caller: Admin, kind: Kind, name: str, version: str) -> Row:
    """Removes a section, and applies that. 409 if the file is newer than `version`."""

    def change(old: Document) -> str:
        return drafts.without_section(old, (kind, known(f"[{kind}] section", name, sections_of(old.values, kind))))

    return _edit(service, caller, version, change)


@_changing.patch("/config/{kind}", response_model=Saved)
def change_many(service: Running, caller: Admin, kind: Kind, batch: Batch) -> Row:
    """Enables, disables or gives an owner to all the named sections, or to none."""
    keys: Row = {} if batch.enabled is None else {"enabled": batch.enabled}
    keys |= {} if batch.owner is None else {"owner": batch.owner or None}
    if not keys:
        raise HTTPException(400, "give enabled or owner")
    return _edit(service, caller, batch.version, lambda old: drafts.with_keys(old, kind, batch.names, keys))


router = APIRouter()
router.include_router(_reading)
router.include_router(_changing)
