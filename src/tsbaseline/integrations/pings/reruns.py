"""Whether a start that follows a failure is a rerun, or the job's next regular run."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high

from tsbaseline.schedule.instants import HOUR, MINUTE, Instant

# A daily job moves by an hour when the clocks change.
_MOST_DRIFT = HOUR + 5 * MINUTE


def is_rerun(start: Instant, business_times: Sequence[Instant], period: tuple[Instant, Instant]) -> bool:
    """`business_times` are the task's latest, rising. The last has not succeeded, and lies in `period`."""
    *earlier, failed = business_times
    gaps = [later - sooner for sooner, later in pairwise(business_times)]
    beat = median_high(gaps) if len(gaps) > 1 else min([*gaps, period[1] - period[0]])
    drift = min(beat // 10, _MOST_DRIFT)

    def beats_shared(time: Instant) -> int:
        return sum(abs((time - other + beat // 2) % beat - beat // 2) <= drift for other in earlier)

    if start >= failed + beat - drift:
        return False
    if beats_shared(failed) >= max(2, len(earlier) / 2):
        return True
    # The failure may be of a try by hand, which must not swallow the next regular run.
    return start < period[1] and beats_shared(start) < max(1, len(earlier) / 2)
