"""A pipeline to act scenarios out on: rows go in through ingest, time is passed in, results come out as text.

Times are written as on a wall clock in the configured zone: "07:00" is on `today`, "-1d 22:00" the evening
before, and ISO text is what it says. Days are numbers counted from `today`.
"""

import re
import tomllib
from datetime import date, datetime, time, timedelta

from tsbaseline import engine
from tsbaseline.config.loading import settings_from
from tsbaseline.ingest import ingest
from tsbaseline.schedule.instants import parse_instant, to_datetime, wall_time
from tsbaseline.store import open_store
from tsbaseline.tracking.inspection import explain, review_baselines

LAST_WEEK = range(-7, 0)
_RELATIVE = re.compile(r"(?:([+-]\d+)d )?(\d\d:\d\d[\d:.]*)")
_TIMES = ("started_at", "ended_at", "queued_at", "recorded_at", "ts")


class Pipeline:
    def __init__(self, url, folder):
        self._url, self._folder, self._unloaded = url, folder, []
        self.today = date(2026, 3, 10)  # a Tuesday
        self.store = open_store(url, folder=folder)
        self.configure("")

    def configure(self, toml):
        self.settings = settings_from(tomllib.loads(toml), file=self._folder / "tsbaseline.toml")

    def baseline(self, top="", **keys):
        """One baseline, `report`: the task `publish` by 09:00 with a margin of 30m, but for the given keys."""
        keys = {"tasks": ["publish"], "margin": "30m", "notify": ["oncall"]} | keys
        if "within" not in keys:
            keys.setdefault("commit", "09:00")
        values = tomllib.loads(top) | {"baselines": {"report": keys}}
        self.settings = settings_from(values, file=self._folder / "tsbaseline.toml")

    def restart(self):
        self.store.close()
        self.store = open_store(self._url, folder=self._folder)

    def instant(self, text, day=0):
        if relative := _RELATIVE.fullmatch(text):
            on = self.today + timedelta(day + int(relative[1] or 0))
            text = datetime.combine(on, time.fromisoformat(relative[2]))
        return parse_instant(text, self.settings.zone)

    def text(self, instant):
        wall = wall_time(instant, self.settings.zone)
        days = (wall.date() - self.today).days
        return f"{days:+}d " * bool(days) + wall.time().isoformat().removesuffix(":00")

    def _iso(self, columns, day):
        return {
            name: to_datetime(self.instant(value, day)).isoformat() if name in _TIMES and value else value
            for name, value in columns.items()
        }

    def depends(self, *chains, offset=None, ts=None):
        """Each chain is such as "extract > load > publish"."""
        pairs = [pair for chain in chains for pair in zip(chain.split(" > "), chain.split(" > ")[1:], strict=False)]
        edges = [self._iso({"task": task, "upstream": up, "offset": offset, "ts": ts}, 0) for up, task in pairs]
        self.load(edges, into="dependencies")

    def run(self, task, start=None, end=None, status=None, *, day=0, slot=None, **columns):
        """A run for the date `day`, or for the clock time `slot` on it. It is loaded before the next step."""
        due = self.today + timedelta(day) if slot is None else to_datetime(self.instant(slot, day))
        status = status or ("success" if end else "running")
        row = {"task": task, "business_time": due.isoformat(), "status": status, "started_at": start, "ended_at": end}
        self._unloaded.append(self._iso(row | columns, day))

    def usually(self, task, start=None, end=None, status=None, *, days=LAST_WEEK, **columns):
        for day in days:
            self.run(task, start, end, status, day=day, **columns)

    def load(self, rows=None, into="task_runs"):
        if rows is None:
            rows, self._unloaded = self._unloaded, []
        if rows:
            names = {name for row in rows for name in row}
            ingest(self.store, self.settings, [dict.fromkeys(sorted(names)) | row for row in rows], into=into)

    def advance(self, until, start=None):
        self.load()
        start = start and self.instant(start)
        outcome = engine.advance(self.store, self.settings, self.instant(until), start=start)
        assert outcome.failures == {}
        return outcome

    def go_live(self):
        """Fill in history, which is silent, so that today's events are sent."""
        self.advance("-1d 21:00")

    def explain(self, at, baseline="report", business_time=None):
        self.load()
        return explain(
            self.store, self.settings, baseline, self.instant(at), business_time and self.instant(business_time)
        )

    def review(self, at):
        self.load()
        return review_baselines(self.store, self.settings, self.instant(at))

    def rows(self, table, columns, where="true", order="ALL"):
        """Tuples of the named columns, or plain values if there is one."""
        types, names = self.store.tables[table].columns, columns.split()
        times = [name for name in names if types[name].startswith("TIMESTAMP")]
        values = ", ".join(f"epoch_us({name})" if name in times else name for name in names)
        found = self.store.db.sql(f"SELECT {values} FROM {self.store.scan(table)} WHERE {where} ORDER BY {order}")
        rows = [
            tuple(self.text(v) if name in times and v is not None else v for name, v in zip(names, row, strict=True))
            for row in found.fetchall()
        ]
        return [row[0] for row in rows] if len(names) == 1 else rows

    def _of(self, business_time):
        return f"epoch_us(business_time) = {self.instant(business_time)}"

    def said(self, columns="ts status estimated_finish blocking_task", of="00:00", where="true"):
        """The status rows of the instance with the business time `of`."""
        return self.rows("baseline_status", columns, f"{self._of(of)} AND {where}", "ts")

    def current(self, columns="status", of="00:00", where="true"):
        return self.said(columns, of, where)[-1]

    def turns(self, of="00:00"):
        """When the status changed, and to what."""
        rows = self.said("ts status", of)
        return [row for row, before in zip(rows, [(None, None), *rows], strict=False) if row[1] != before[1]]

    def events(self, columns="ts kind", of="00:00", where="true"):
        return self.rows("events", columns, f"{self._of(of)} AND {where}", "ts, kind, task")

    def alerts(self):
        """What is to be sent, of all instances."""
        return self.rows("events", "ts kind", "alert", "ts, kind")

    def points(self, columns="task latest_start_warn latest_start_commit", of="00:00"):
        return self.rows("monitoring_points", columns, self._of(of), "task")

    def instances(self, columns="business_time", where="true"):
        return self.rows("baseline_instances", columns, where, "business_time")

    def everything(self):
        """All that baselines have said, apart from what was to be sent."""
        tables = ("baseline_instances", "monitoring_points", "baseline_status", "events")
        left_out = ("alert", "recipients", "_graph_seq", "_settings")
        return {
            table: self.rows(table, " ".join(name for name in self.store.tables[table].columns if name not in left_out))
            for table in tables
        }
