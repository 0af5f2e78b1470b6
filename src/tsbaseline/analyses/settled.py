"""Results outlive the rows that they were computed from.

A trigger knows nothing of retention. Asked to compute an old window again, by a late row, an edit or `run --from`, it
would use the rows that are left. What it does to such windows is undone, from the record of removed rows.
"""

from dataclasses import replace

from tsbaseline.analyses import step
from tsbaseline.analyses.bookmarks import PREFIX, bookmark_of
from tsbaseline.analyses.definitions import Definition
from tsbaseline.analyses.relations import among
from tsbaseline.progress import Progress
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.protocol import REMOVED_SEQ, SEQ
from tsbaseline.store.retention import whole_from
from tsbaseline.store.sqltext import same, timestamp

# The output as it stood before a step that may have touched settled results.
_BEFORE = "analysis unsettled:"


def advance(store: Store, definition: Definition, until: Instant, progress: Progress) -> int:
    """As `step.advance`."""
    name, output = definition.name, definition.output
    # In a file, a deferred mark is stored in one transaction with the first write that needs it.
    set_marks = store.set_marks if store.server else store.defer_marks
    before, mark = store.mark(_BEFORE + name), store.mark(PREFIX + name)
    whole = whole_from(store, *mark["seqs"]) if mark else -NEVER
    if before is None and whole > -NEVER and output in store.tables:
        bookmark = bookmark_of(store, definition)
        if not (bookmark and bookmark.is_idle(store, until)):
            reach = -definition.options.window.start.about if definition.options.window else 0
            before = {"seq": store.last_seq(output), "horizon": mark["horizon"], "whole": whole + reach}
            set_marks({_BEFORE + name: before})
    written = step.advance(store, definition, until, progress)
    if before is not None:
        with store.atomic():
            written -= _undo(store, definition, **before)
            set_marks({_BEFORE + name: None})
    return max(written, 0)


def _undo(store: Store, definition: Definition, seq: int, horizon: Instant, whole: Instant) -> int:
    output, bookmark = definition.output, bookmark_of(store, definition)
    if bookmark is None or store.last_seq(output) == seq or store.dropped_seq(output) > seq:
        return 0
    columns, old = list(store.tables[output].columns), Range("window_start", end=whole)
    lost = store.scan(output, Range(REMOVED_SEQ, seq + 1), Range(SEQ, end=seq + 1), old, columns=columns, removed=True)
    final = "NOT provisional" if definition.options.early else "true"
    with store.scratch(f"FROM {lost} WHERE {final}") as kept:
        # A window that has lost its first rows comes back with a later start, and the same end.
        usurps = f"""(window_start < {timestamp(whole)} AND window_end <= {timestamp(horizon)})
            OR EXISTS (FROM {kept} kept WHERE {same([*bookmark.partition, "window_end"], "kept", "new")})"""
        new = store.scan(output, Range(SEQ, seq + 1))
        with store.scratch(f"FROM {new} new WHERE {usurps}") as wrong:
            undone = store.write(output, f"FROM {kept}", Range(SEQ, seq + 1), replacing=among(wrong, columns))
    replace(bookmark, output_seq=store.last_seq(output)).save(store, definition.name)
    return undone
