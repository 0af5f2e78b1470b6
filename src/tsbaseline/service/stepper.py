"""One step of a live engine, and what it remembers until the next. All of it under the turn."""

import logging
from collections.abc import Callable

from tsbaseline import engine
from tsbaseline.config.settings import Settings
from tsbaseline.progress import no_progress
from tsbaseline.project.expiry import drop_late_rows, retention_problems
from tsbaseline.project.freshness import rehearsal_mark, written
from tsbaseline.project.running import apply_retention, end_rehearsal, reached_by
from tsbaseline.project.workers import note_reached
from tsbaseline.schedule.instants import HOUR, MINUTE, NEVER, Instant
from tsbaseline.service.clock import TOLERANCE, Leap, SteadyClock, undoes_a_leap, with_leap
from tsbaseline.service.leaps import undo_leap
from tsbaseline.store import Store, tables
from tsbaseline.store.snapshots import trim

log = logging.getLogger(__name__)

_MARK = "service:"
_UPKEEP_EVERY = MINUTE
# After a leap of the clock, retention gains this much on it at each upkeep.
_RETENTION_STRIDE = 10 * MINUTE


def writes_to(store: Store) -> int:
    """Grows with every write to a table, but for the log of deliveries: sending makes no work."""
    return sum(map(store.last_seq, store.own_tables)) - store.last_seq(tables.DELIVERIES.name)


class Stepper:
    def __init__(self, clock: SteadyClock) -> None:
        self._clock, self._live = clock, engine.Live()
        self._store: Store | None = None
        self._leaps: list[Leap] = []
        self._kept_up_at = self._checked_at = -NEVER
        self._expired_until: Instant | None = None
        self.reached: Instant | None = None
        self.due: Instant = -NEVER
        self.failures: dict[str, str] = {}
        self.retention_error: str | None = None

    def start_afresh(self) -> None:
        """After anything but rows may have changed behind the engine's back."""
        self._live, self.due, self._checked_at = engine.Live(), -NEVER, -NEVER

    def recall(self, store: Store, settings: Settings) -> None:
        """Go on from where the last service or `run` stopped."""
        mark = store.mark(_mark(settings)) or {}
        evaluated = None if store.mark(rehearsal_mark(settings)) else reached_by(store, settings)
        known = [time for time in (mark.get("reached"), evaluated) if time is not None]
        self.reached, self._leaps = max(known, default=None), mark.get("leaps", [])
        self._expired_until = mark.get("expired_until")
        if evaluated is not None and evaluated - (served := mark.get("reached", -NEVER)) > HOUR:
            # `run` has been at work, and its clock may have been the wrong one.
            self._leaps = with_leap(self._leaps, served, evaluated)
        if self.reached is not None:
            self._clock.set(self.reached)

    def clock_came_back(self) -> bool:
        return self.reached is not None and undoes_a_leap(self._leaps, self.reached, self._clock.read())

    def step(self, store: Store, settings: Settings, on_events: Callable[[], None]) -> None:
        if store is not self._store:
            self._store = store
            self.start_afresh()
        if self.clock_came_back():
            self._undo_leap(store, settings)
        now = self._clock.now()
        if store.mark(rehearsal_mark(settings)) is not None:
            log.warning("%s", end_rehearsal(store, settings, now, no_progress))
            self.start_afresh()
        if self.reached is None or now - self.reached > settings.tick.about + TOLERANCE:
            self._leaps = with_leap(self._leaps, -NEVER if self.reached is None else self.reached, now)
            self._save(store, settings, now)
        # A step that fails halfway has still said things about this time.
        self.reached, expired_until = now, self._expired_until
        if expired_until is not None and not self.retention_error:
            for note in drop_late_rows(store, settings, expired_until):
                log.warning("%s", note)
        failures = engine.advance(store, settings, now, live=self._live, on_events=on_events).failures
        for name in failures.keys() - self.failures.keys():
            log.error("%s is failing: %s", name, failures[name])
        self.failures = failures
        if now - self._kept_up_at >= _UPKEEP_EVERY:
            self._keep_up(store, settings, now)
        self.due = engine.next_due(store, settings, now, self._live)

    def _keep_up(self, store: Store, settings: Settings, now: Instant) -> None:
        if now - self._checked_at >= HOUR:
            self.retention_error = "\n".join(retention_problems(store, settings, now)) or None
            self._checked_at = now
        # Deleting cannot be taken back, so it does not leap with a clock that may be wrong.
        stride = max(_RETENTION_STRIDE, 2 * settings.tick.about)
        until = now if self._expired_until is None else min(now, self._expired_until + stride)
        note_reached(store, settings, now, self.failures)
        if not self.retention_error:
            apply_retention(store, settings, until, self.failures)
        self._expired_until, self._kept_up_at = until, now
        self._save(store, settings, now)
        store.store_deferred_marks()
        trim(store)

    def _save(self, store: Store, settings: Settings, reached: Instant) -> None:
        mark = {"reached": reached, "leaps": self._leaps, "expired_until": self._expired_until}
        store.set_marks({_mark(settings): mark})

    def _undo_leap(self, store: Store, settings: Settings) -> None:
        now, wrong = self._clock.read(), self._clock.now()
        log.warning("The clock has come back from %s.", written(wrong, settings.zone))
        leaps = [leap for leap in self._leaps if leap[1] <= now]
        with store.atomic():
            undo_leap(store, settings, now, wrong + TOLERANCE)
            store.set_marks({_mark(settings): {"reached": now, "leaps": leaps, "expired_until": None}})
        self._clock.set(now)
        self.reached, self._leaps, self._expired_until, self._kept_up_at = now, leaps, None, -NEVER


def _mark(settings: Settings) -> str:
    return _MARK + (settings.worker_name or "")
