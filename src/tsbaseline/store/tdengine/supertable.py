"""One supertable: its columns, and rows to and from it.

A row's primary key is its time and `_id`, so that equal times never overwrite each other. The id is the number of the
write and the row's place in it. It also chooses one of a few child tables, which spread the rows over the cluster; a
child for each task would be many times slower to write. A value that its column cannot hold exactly is kept whole
among the long values, to which `_spill` refers.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import pairwise

from tsbaseline.errors import InputError, StoreError
from tsbaseline.schedule.instants import DAY, to_datetime
from tsbaseline.store.protocol import REMOVED_SEQ, SEQ, Range, Table
from tsbaseline.store.sqltext import identifier, literal
from tsbaseline.store.tdengine import long_values
from tsbaseline.store.tdengine.dialect import END_OF_TIME, carrier, quoted, short_hash, stored_name
from tsbaseline.store.tdengine.link import ALREADY_THERE
from tsbaseline.store.tdengine.session import Session

ID, SPILL = "_id", "_spill"
# Of a removed row: the id that it had, and whether it was only in the way of a deletion and is stored again.
OLD_ID, RETURNS = "_old_id", "_returns"
BUCKET = f"((({ID} >> 32) + (({ID} & 4294967295) >> 14)) % 8)"

_NARROWEST, _WIDEST, _ROW_BYTES = 32, 4096, 48_000
# A statement may have 1 MB, and escaping can double a row.
_STATEMENT_BYTES = 900_000
_ROWS_AT_ONCE = 1 << 17


class Supertable:
    """A table's current rows, or its removed ones. Local relations have its columns and the bookkeeping ones."""

    def __init__(self, session: Session, table: Table, *, removed: bool = False) -> None:
        self._session, self.table, self._removed = session, table, removed
        self.numbers = dict.fromkeys([ID, SEQ, *([REMOVED_SEQ, OLD_ID, RETURNS] if removed else [])], "BIGINT")
        self.columns = {**table.columns, **self.numbers}
        self.name = f"tsb_removed_{short_hash(table.name)}" if removed else stored_name(table.name)
        self.sql = session.qualified(self.name)

    def column(self, name: str) -> str:
        """The server's SQL for a column."""
        return quoted(self._stored(name))

    def _stored(self, name: str) -> str:
        return name if name in self.numbers or name == SPILL else stored_name(name)

    @cached_property
    def described(self) -> dict[str, tuple[str, int]]:
        return self._session.described(self.name)

    def describe_again(self) -> None:
        self.__dict__.pop("described", None)

    def _alter(self, change: str) -> None:
        self._session.link.execute(f"ALTER STABLE {self.sql} {change}", unless=ALREADY_THERE)
        self.describe_again()

    def ensure(self) -> None:
        """Create the supertable, or give it the table's columns and types. Safe to repeat after a crash."""
        types = {self._stored(name): carrier(kind).type for name, kind in self.columns.items()} | {SPILL: "BIGINT"}
        time = self._stored(self.table.time)
        if not self.described:
            rest = ", ".join(f"{quoted(name)} {_sized(kind)}" for name, kind in types.items() if name not in (time, ID))
            self._session.link.execute(
                f"CREATE STABLE IF NOT EXISTS {self.sql} ({quoted(time)} TIMESTAMP, `{ID}` BIGINT COMPOSITE KEY, "
                f"{rest}) TAGS (`_bucket` INT)"
            )
            self.describe_again()
        if SPILL not in self.described:
            raise StoreError(f"{self.name} is a supertable of another program; choose another name for this table")
        for name, kind in types.items():
            aside = f"tsb_was_{short_hash(name)}"
            if name in self.described and self.described[name][0] != kind:
                # A column's type cannot be altered, nor its name.
                self._copy_column(name, aside, kind)
                self._alter(f"DROP COLUMN {quoted(name)}")
            if aside in self.described:
                self._copy_column(aside, name, kind)
                self._alter(f"DROP COLUMN {quoted(aside)}")
            if name not in self.described:
                self._alter(f"ADD COLUMN {quoted(name)} {_sized(kind)}")

    def _copy_column(self, source: str, target: str, kind: str) -> None:
        """An insert leaves the columns that it omits as they are."""
        session, time = self._session, self.column(self.table.time)
        if target not in self.described:
            self._alter(f"ADD COLUMN {quoted(target)} {_sized(kind, 64)}")
        was = self.described[source][0]
        value = f"CAST({quoted(source)} AS BIGINT)" if was == "TIMESTAMP" else quoted(source)
        rows = session.frame(
            f"SELECT CAST({time} AS BIGINT), `{ID}`, {value} FROM {self.sql} WHERE {quoted(source)} IS NOT NULL",
            {"time": "BIGINT", ID: "BIGINT", "value": was},
        )
        value = "make_timestamptz(value)" if was == "TIMESTAMP" and kind != was else "value"
        if (was, kind) == ("VARCHAR", "TIMESTAMP"):
            # A date travels as text.
            value = "epoch_us(value::TIMESTAMPTZ)"
        with session.kept(
            f"SELECT time, {ID}, {value}::{kind.replace('TIMESTAMP', 'BIGINT')} AS value FROM _rows", _rows=rows
        ) as kept:
            self._insert(kept, {time: "time", f"`{ID}`": ID, quoted(target): _as_text("value", kind)})

    def drop(self) -> None:
        self._session.link.execute(f"DROP STABLE IF EXISTS {self.sql}")
        self.describe_again()

    def where(self, ranges: Sequence[Range]) -> str:
        tests = [f"`{REMOVED_SEQ}` > 0"] if self._removed else []
        for part in ranges:
            start, end = part.start, part.end
            if part.column == self.table.time and (start is not None or end is not None):
                end = END_OF_TIME if end is None else min(end, END_OF_TIME)
            limits = ((">=", start), ("<", end))
            tests += [f"{self.column(part.column)} {test} {bound}" for test, bound in limits if bound is not None]
        return " AND ".join(tests) or "1 = 1"

    def outside(self, ranges: Sequence[Range]) -> str:
        """The opposite of `where`. The server has no NOT, and its planner loses rows on some chains of OR."""
        return f"CASE WHEN {self.where(ranges)} THEN 0 ELSE 1 END = 1"

    def has_rows(self, ranges: Sequence[Range]) -> bool:
        return bool(self._session.link.rows(f"SELECT `{ID}` FROM {self.sql} WHERE {self.where(ranges)} LIMIT 1"))

    @contextmanager
    def fetched(self, names: Sequence[str], where: str) -> Iterator[str]:
        """A local table of the rows that meet `where`, in the server's SQL. It has the time, the id and `names`."""
        import polars as pl

        session, time = self._session, self.table.time
        carriers = {name: carrier(self.columns[name]) for name in (time, ID, *names)}
        may_spill = [name for name, each in carriers.items() if each.fits != "true" and name != time]
        types = {name: each.type for name, each in carriers.items()} | ({SPILL: "BIGINT"} if may_spill else {})
        wanted = (
            f"CAST({self.column(name)} AS BIGINT)" if kind == "TIMESTAMP" else self.column(name)
            for name, kind in types.items()
        )
        rows = session.frame(f"SELECT {', '.join(wanted)} FROM {self.sql} WHERE {where}", types)
        values = {name: each.back.format(identifier(name)) for name, each in carriers.items()}
        values[time] = f"make_timestamptz(nullif({identifier(time)}, {END_OF_TIME}))"
        if may_spill and (long := long_values.get(session, rows[SPILL].drop_nulls().unique())):
            rows = rows.with_columns(pl.col(SPILL).replace_strict(long, default=None, return_dtype=pl.String))
            for name in may_spill:
                whole = f"{SPILL} ->> {literal(short_hash(name))}"
                values[name] = (
                    f"CASE WHEN ({whole}) IS NULL THEN {values[name]} ELSE CAST({whole} AS {self.columns[name]}) END"
                )
        listed = ", ".join(f"{value} AS {identifier(name)}" for name, value in values.items())
        with session.kept(f"SELECT {listed} FROM _rows", _rows=rows) as kept:
            yield kept

    def fetched_whole(self, *ranges: Range) -> AbstractContextManager[str]:
        return self.fetched(list(self.columns), self.where(ranges))

    def check_times(self, rows: str, now: int) -> None:
        """Before anything is sent: the server would store some rows of a statement and refuse the others."""
        time = identifier(self.table.time)
        first, last = self._session.db.execute(
            f"SELECT epoch_us(min({time})), epoch_us(max({time})) FROM {rows}"
        ).fetchall()[0]
        earliest = now - self._session.keeps + DAY
        if first is not None and not earliest <= first <= last < END_OF_TIME:
            outside = self._session.value(f"SELECT {'min' if first < earliest else 'max'}({time})::VARCHAR FROM {rows}")
            raise InputError(
                f"{self.table.name}.{self.table.time}: TDengine cannot keep a row of {outside}; "
                f"this database takes times from {to_datetime(earliest):%Y-%m-%d} to the year 2899"
            )

    def insert(self, rows: str) -> None:
        """Store a local table. A row with the time and id of a stored one takes its place."""
        import polars as pl

        session, time = self._session, self.table.time
        fits = {
            name: carrier(kind).fits.format(identifier(name)) for name, kind in self.columns.items() if name != time
        }
        sent = {name: carrier(kind).out.format(identifier(name)) for name, kind in self.columns.items()}
        sent[time] = f"coalesce({sent[time]}, {END_OF_TIME})"
        widths = self._widened(
            rows, {name: sent[name] for name in fits if carrier(self.columns[name]).type == "VARCHAR"}
        )
        for name, width in widths.items():
            fits[name] += f" AND strlen({sent[name]}) <= {width}"
        fits = {name: test for name, test in fits.items() if test != "true"}
        misfit = " OR ".join(f"NOT ({test})" for test in fits.values()) or "false"
        if not session.value(f"SELECT count(*) FROM {rows} WHERE {misfit}"):
            self._insert(rows, self._texts(sent) | {f"`{SPILL}`": "'NULL'"})
            return
        pairs = (f"'{short_hash(name)}', if({test}, NULL, {identifier(name)}::VARCHAR)" for name, test in fits.items())
        with session.kept(
            f"SELECT *, if({misfit}, json_object({', '.join(pairs)})::VARCHAR, NULL) AS _whole FROM {rows}"
        ) as marked:
            wholes = session.db.execute(
                f"SELECT DISTINCT _whole FROM {marked} WHERE _whole IS NOT NULL ORDER BY 1"
            ).fetchall()
            refs = long_values.put(session, (whole for (whole,) in wholes))
            for name, test in fits.items():
                # Other programs see the beginning of a long text.
                stump = f"left(replace({sent[name]}, chr(0), ' '), {widths[name] // 4})" if name in widths else "NULL"
                sent[name] = f"CASE WHEN {test} THEN {sent[name]} ELSE {stump} END"
            frame = pl.DataFrame({"_whole": list(refs), SPILL: list(refs.values())})
            with session.kept(f"FROM {marked} LEFT JOIN _refs USING (_whole) ORDER BY {ID}", _refs=frame) as referring:
                self._insert(referring, self._texts(sent) | {f"`{SPILL}`": _as_text(SPILL, "BIGINT")})

    def _texts(self, sent: Mapping[str, str]) -> dict[str, str]:
        return {self.column(name): _as_text(value, carrier(self.columns[name]).type) for name, value in sent.items()}

    def _widened(self, rows: str, texts: Mapping[str, str]) -> dict[str, int]:
        """Make room for the texts, as far as a row has any. Returns each column's width."""
        longest = self._session.value(
            f"SELECT [{', '.join(f'max(strlen({text}))' for text in texts.values())}] FROM {rows} GROUP BY ()"
        )
        for name, length in zip(texts, longest, strict=True):
            width, wanted = self.described[self._stored(name)][1], min(_WIDEST, 1 << ((length or 1) - 1).bit_length())
            if wanted > width and sum(size + 2 for _, size in self.described.values()) + wanted - width <= _ROW_BYTES:
                self._alter(f"MODIFY COLUMN {self.column(name)} VARCHAR({wanted})")
        return {name: self.described[self._stored(name)][1] for name in texts}

    def _insert(self, rows: str, texts: Mapping[str, str]) -> None:
        """`texts` maps the server's columns to SQL for their values as text."""
        import polars as pl

        session = self._session
        # With the columns in the server's order and none left out, it parses a statement fastest.
        order = [quoted(name) for name in self.described if quoted(name) in texts]
        row = "concat('(', " + ", ',', ".join(texts[name] for name in order) + ", ')')"
        listed = "" if len(order) == len(self.described) - 1 else f"({','.join(order)})"

        def statements() -> Iterator[str]:
            for start in range(0, session.value(f"SELECT count(*) FROM {rows}"), _ROWS_AT_ONCE):
                part = f"{rows} WHERE rowid >= {start} AND rowid < {start + _ROWS_AT_ONCE}"
                frame = session.db.sql(f"SELECT {BUCKET} AS bucket, {row} AS text FROM {part}").pl()
                for (bucket,), own in sorted(frame.partition_by("bucket", as_dict=True).items()):
                    head = f"INSERT INTO {self._child(bucket)} USING {self.sql} TAGS ({bucket}) {listed} VALUES "
                    number = own["text"].str.len_bytes().cast(pl.Int64).cum_sum() // _STATEMENT_BYTES
                    ends = number.rle().struct.field("len").cum_sum()
                    for first, past in pairwise([0, *ends]):
                        yield head + own["text"][first:past].str.join("").item()

        session.execute_all(statements())

    def _child(self, bucket: int) -> str:
        return self._session.qualified(f"tsb_{short_hash(self.name)}_{bucket}")

    def expire(self, before: int) -> None:
        self._session.link.execute(f"DELETE FROM {self.sql} WHERE {self.column(self.table.time)} < {before}")

    def delete(self, spans: Sequence[tuple[int, int, int]]) -> None:
        """Every row in each (bucket, first time, last time): the server cannot delete by anything else."""
        time = self.column(self.table.time)
        self._session.execute_all(
            [
                f"DELETE FROM {self._child(bucket)} WHERE {time} >= {first} AND {time} <= {last}"
                for bucket, first, last in spans
            ]
        )


def _sized(kind: str, width: int = _NARROWEST) -> str:
    return f"VARCHAR({width})" if kind == "VARCHAR" else kind


def _as_text(value: str, kind: str) -> str:
    """DuckDB's SQL for a value as TDengine's SQL."""
    if kind == "VARCHAR":
        return f"coalesce('''' || replace(replace({value}, '\\', '\\\\'), '''', '\\''') || '''', 'NULL')"
    return f"coalesce(({value})::VARCHAR, 'NULL')"
