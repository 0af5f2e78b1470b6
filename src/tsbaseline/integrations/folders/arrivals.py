"""Tell the files that have arrived from those that are known, and store them as runs."""

import re
from datetime import datetime

import polars as pl

from tsbaseline.client.pings import Ping
from tsbaseline.config.folders import Folder, date_finder
from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.integrations.folders.listing import SCHEMA, STAMP, Listing
from tsbaseline.integrations.pings.storing import notes_of, store_pings
from tsbaseline.schedule.instants import DAY, Instant
from tsbaseline.store import Store, Table
from tsbaseline.store.sqltext import literal, timestamp
from tsbaseline.store.tables import TEXT, TIME

# The last stamp of each name. `ts` is when it was noted.
FILES = Table(
    "_folder_files",
    {"ts": TIME, "folder": TEXT, "name": TEXT, **dict.fromkeys(STAMP, "BIGINT"), "gone": "BOOLEAN"},
    owner="watched folders",
)
_MARK = "folder:"
_GONE_KEPT_FOR = 30 * DAY
# More than this many at the first look are taken for an archive that was copied in.
_ARCHIVE_FILES = 1000


def store_arrivals(store: Store, settings: Settings, name: str, listing: Listing, now: Instant) -> list[str]:
    """Returns notes. Doing it again, as after a crash, changes nothing."""
    folder, files = settings.folders[name], listing.files
    watched, mark = [folder.path, list(folder.pattern), list(folder.ignore)], store.mark(_MARK + name)
    is_first = not mark or mark["watched"] != watched
    if not is_first and files.is_empty() and len(listing.mount_point) < len(mark["mount_point"]):
        raise InputError(f"{folder.path} is empty, and {mark['mount_point']} is no longer mounted")
    since = now - folder.look_back.about if is_first else mark["since"]
    known, settled = _known(store, name), files.filter("settled")
    changed = settled.join(known.filter(~pl.col("gone")), list(SCHEMA), "anti")
    arrived = changed.join(known, "name", "left", suffix="_was").filter(_is_arrival(since))
    if is_first:
        is_recent = pl.col("modified") >= since
        arrived = arrived.filter(is_recent) if arrived.height > _ARCHIVE_FILES else arrived
    pings, notes = _pings(folder, folder.task or name, arrived)
    gone = known.filter(~pl.col("gone")).join(files, "name", "anti")
    noted = pl.concat([changed.select(*SCHEMA, gone=False), gone.select(*SCHEMA, gone=True)])
    with store.atomic():
        # Runs keep their own times, so that a file which came while nothing watched is not late.
        notes += notes_of(store_pings(store, settings, pings, now, live=False))
        if noted.height:
            _note(store, name, noted, now)
        store.set_marks({_MARK + name: {"watched": watched, "since": since, "mount_point": listing.mount_point}})
    return [f"folders.{name}: {note}" for note in notes]


def _is_arrival(since: Instant) -> pl.Expr:
    """A chmod changes only the ctime, and mounting again at most the inode."""
    differs = {column: pl.col(column) != pl.col(f"{column}_was") for column in STAMP}
    is_another = differs["size"] | differs["modified"] | (differs["changed"] & (differs["inode"] | pl.col("gone")))
    return is_another.fill_null(True) & (pl.col("changed") >= since)


def _known(store: Store, name: str) -> pl.DataFrame:
    if FILES.name not in store.tables:
        return pl.DataFrame(schema={**SCHEMA, "gone": pl.Boolean})
    rows = store.scan(FILES.name, columns=list(FILES.columns))
    return store.frame(f"SELECT * EXCLUDE (ts, folder) FROM {rows} WHERE folder = {literal(name)}")


def _note(store: Store, name: str, files: pl.DataFrame, now: Instant) -> None:
    store.define(FILES)
    with store.lent(files) as rows, store.lent(files.select(_name="name")) as names:
        is_stale = f"name IN (FROM {names}) OR gone AND ts < {timestamp(now - _GONE_KEPT_FOR)}"
        new = f"SELECT {timestamp(now)} AS ts, {literal(name)} AS folder, * FROM {rows}"
        store.write(FILES.name, new, replacing=f"folder = {literal(name)} AND ({is_stale})")


def _pings(folder: Folder, task: str, arrived: pl.DataFrame) -> tuple[list[Ping], list[str]]:
    finder = date_finder(folder.date) if folder.date else None
    pings = [
        {"task": task, "run_id": name, "status": "success", "started_at": time, "ended_at": time}
        | {"business_time": finder and _date_in(name, finder)}
        for name, time in arrived.select("name", "arrived").rows()
    ]
    undated = [ping["run_id"] for ping in pings if finder and not ping["business_time"]]
    if not undated:
        return pings, []
    return pings, [f"no date like {folder.date} is in {len(undated)} of the new names, such as {undated[0]!r}."]


def _date_in(name: str, finder: re.Pattern[str]) -> str | None:
    for match in finder.finditer(name):
        fields = {letter: int(digits) for letter, digits in match.groupdict().items()}
        year, get = fields["Y"] if "Y" in fields else 2000 + fields["y"], fields.get
        try:
            time = datetime(year, fields["m"], get("d", 1), get("H", 0), get("M", 0), get("S", 0))
        except ValueError:
            continue
        if 1970 <= year < 2200:
            return (time if "H" in fields else time.date()).isoformat()
    return None
