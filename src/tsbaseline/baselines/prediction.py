"""A task's usual runtime and wait: medians over its last 7 scheduled instances, a skip counting as 0."""

from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np

from tsbaseline.baselines.arrays import Flags, Ints, row_medians
from tsbaseline.baselines.cadence import utc_offsets
from tsbaseline.baselines.history import History, pick
from tsbaseline.schedule.instants import HOUR, MINUTE, SECOND

SAMPLES = 7
MILLISECOND = 1000


@dataclass(frozen=True)
class Prediction:
    """A task starts `wait` after its upstreams end, but never before `earliest_start`. In whole milliseconds.

    `zone_shift` is how far, on average, the samples' business times lie after the stored ones that statistics use.
    """

    known: Flags
    runtime: Ints
    wait: Ints
    earliest_start: Ints
    zone_shift: Ints
    samples: Ints
    fixed_hour: Flags
    start_offset: Ints


def predict(
    history: History, task: Ints, due: Ints, before: Ints, as_of: Ints, has_upstreams: Flags, zone: ZoneInfo
) -> Prediction:
    sample, present = history.samples.latest(SAMPLES, task, before, as_of)
    waits, offsets = pick(history.wait, sample), pick(history.start_offset, sample)
    runtime, wait, offset = (row_medians(values, present) for values in (pick(history.runtime, sample), waits, offsets))

    # Whichever account of the past starts errs less: a queue after the upstreams, or a fixed hour.
    queue_error = (np.abs(waits - wait[:, None]) * present).sum(axis=1)
    hour_error = (np.abs(offsets - np.maximum(offsets - waits, offset[:, None])) * present).sum(axis=1)
    # When the upstreams are punctual too, both fit. Then a long wait that ends on the quarter hour is a schedule.
    looks_scheduled = (wait >= 15 * MINUTE) & ((due + offset) % (15 * MINUTE) <= MINUTE)
    both_fit = hour_error <= queue_error * 3 // 2 + 30 * SECOND
    fixed_hour = ~has_upstreams | ((wait > 0) & (2 * hour_error < queue_error)) | (looks_scheduled & both_fit)

    hour = due + offset
    # A job set for 06:00 still starts at 06:00 on a day that is an hour short.
    hour -= np.where(offset >= 2 * HOUR, utc_offsets(hour, zone) - utc_offsets(due, zone), 0)
    earliest_start = np.where(fixed_hour, hour, due + np.where(offset < 0, offset, wait))
    wait = np.where(fixed_hour, 0, wait)
    runtime, wait, earliest_start = (values // MILLISECOND * MILLISECOND for values in (runtime, wait, earliest_start))
    zone_shift = pick(history.zone_shift, sample).sum(axis=1) // np.maximum(present.sum(axis=1), 1)
    return Prediction(present[:, 0], runtime, wait, earliest_start, zone_shift, present.sum(axis=1), fixed_hour, offset)


def with_expected(prediction: Prediction, expected: Ints) -> Prediction:
    """A configured runtime (0 for none) counts as one more sample until there are two real ones."""
    helps = (expected > 0) & (prediction.samples < 2)
    runtime = (expected + prediction.runtime) // (prediction.samples + 1) // MILLISECOND * MILLISECOND
    return replace(prediction, known=prediction.known | helps, runtime=np.where(helps, runtime, prediction.runtime))
