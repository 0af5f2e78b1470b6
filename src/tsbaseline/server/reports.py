"""The reports that have been written, and their files."""

import json
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from tsbaseline.config.reports import Format
from tsbaseline.schedule.instants import parse_instant
from tsbaseline.server.parameters import Page, Paged, Row, Running, Time, instant, matching, reading_routes
from tsbaseline.store import Range
from tsbaseline.store.tables import REPORTS

_MEDIA: dict[Format, str] = {"html": "text/html", "md": "text/markdown", "csv": "text/csv"}

router: APIRouter = reading_routes("Reports")


class PastReport(BaseModel):
    """`ts` is when it is due. It is provisional while `as_of` is before that."""

    ts: datetime
    report: str
    title: str
    period_start: datetime
    period_end: datetime
    as_of: datetime
    deadlines: int | None
    on_time: int | None
    misses: int | None
    near_misses: int | None
    formats: list[str]


@router.get("/reports", response_model=Page[PastReport])
def list_reports(service: Running, page: Paged, report: str | None = None, period_start: Time = None) -> Row:
    """The reports that have been written, the latest period first."""
    configured, start = service.settings.reports, instant(service, period_start)
    period = [] if start is None else [Range("period_start", start, start + 1)]
    with service.reading() as store:
        # One that was made early is due later.
        rows = store.scan(REPORTS.name, Range("ts", page.since), *period, columns=list(REPORTS.columns))
        known = Range("as_of", end=page.at + 1).sql()
        found = page.of_query(
            store, f"FROM {rows} WHERE {known} AND {matching(report=report)} ORDER BY ts DESC, report"
        )
    for row in found["items"]:
        row["formats"] = [Path(file).suffix[1:] for file in json.loads(row["files"])]
        row["title"] = getattr(configured.get(row["report"]), "title", None) or row["report"]
    return found


@router.get(
    "/report-file", response_class=Response, responses={200: {"content": {each: {} for each in _MEDIA.values()}}}
)
def get_report_file(service: Running, report: str, period_start: str, format: Format = "html") -> Response:
    """A file that the table `reports` records."""
    start = parse_instant(period_start, service.settings.zone)
    with service.reading() as store:
        columns = ["ts", "report", "files"]
        rows = store.scan(REPORTS.name, Range("period_start", start, start + 1), columns=columns)
        files = store.value(f"SELECT files FROM {rows} WHERE {matching(report=report)} ORDER BY ts DESC")
    path = next((path for path in map(Path, json.loads(files or "[]")) if path.suffix == f".{format}"), None)
    if path is None:
        raise HTTPException(404, f"no report {report!r} from {period_start} was written as {format}")
    gone = HTTPException(404, f"{path.name} is no longer where it was written; `tsbaseline report` writes it again")
    try:
        # Others may write to the folder, and a link there could lead to any file.
        if path.is_symlink() or not path.is_file():
            raise gone
        content = path.read_bytes()
    except OSError:
        raise gone from None
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(f'{report}-{path.name}', safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type=_MEDIA[format])
