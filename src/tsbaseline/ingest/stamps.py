"""Which posted task runs are news, and so get the service's clock as their `recorded_at`."""

import polars as pl

from tsbaseline.ingest.bundles import POST
from tsbaseline.ingest.merging import KEY, ROUND
from tsbaseline.ingest.times import INSTANT
from tsbaseline.schedule.instants import DAY, MINUTE, Instant

NEWS_WITHIN = 10 * MINUTE
# Yesterday's work is still under way today.
UNDATED_NEWS_WITHIN = 3 * DAY
LIVE = "_live"

_latest = pl.max_horizontal("queued_at", "started_at", "ended_at").cast(pl.Int64)
# An outcome without an end does not say when it came, and a clear carries the times of what it cleared.
_is_undated = (
    _latest.is_null()
    | (pl.col("ended_at").is_null() & ~pl.col("status").is_in(["queued", "running"]))
    | (pl.col("status") == "cleared")
).fill_null(False)


def stamped(versions: pl.DataFrame, new: pl.DataFrame, now: Instant) -> pl.DataFrame:
    """Stamps come after merging, so that a row which tells nothing new leaves no version to stamp.

    `new` has the rows in order, with their post and what it says of being `LIVE`.
    """
    is_recent = _latest >= now - NEWS_WITHIN
    among_history = (~_is_undated & ~is_recent).any().over(POST)
    is_current = pl.col("business_time").cast(pl.Int64) >= now - UNDATED_NEWS_WITHIN
    by_times = is_recent.fill_null(False) | (_is_undated & is_current & ~among_history)
    is_news = pl.col("recorded_at").is_null() & pl.col(LIVE).fill_null(by_times)
    news = new.select(is_news).to_series()
    if not news.any():
        return versions
    chosen = pl.col(ROUND) == 0
    if not news.all():
        rows = new[[*KEY, "recorded_at"]].with_columns(_news=news)
        runs = rows.group_by(KEY).agg(pl.col("_news").any() & pl.col("recorded_at").last().is_null())
        chosen &= pl.lit(versions[KEY].join(runs, KEY, "left", nulls_equal=True, maintain_order="left")["_news"])
    stamp = pl.when(chosen).then(pl.lit(now, pl.Int64).cast(INSTANT))
    return versions.with_columns(recorded_at=pl.max_horizontal("recorded_at", stamp))
