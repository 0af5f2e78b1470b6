import pytest

from tests.baselines.test_properties import Replay, assert_same, in_one_go
from tests.baselines.worlds import World, seeds
from tsbaseline.engine import Live, advance
from tsbaseline.schedule.instants import DAY, HOUR, SECOND


def last_said(said):
    """Status and finish of each instance's last row."""
    return {(row[1], row[2]): (row[3], row[10]) for row in sorted(said["baseline_status"], key=lambda row: row[0])}


@pytest.mark.parametrize("seed", seeds(2))
def test_what_a_live_engine_remembers_changes_nothing_that_it_says(store_url, tmp_path, seed):
    world = World(seed + 30_000, mixed=seed % 2, revisions=seed % 3 == 0)
    remembering, forgetting = Replay(store_url, tmp_path), Replay("duckdb:///:memory:", tmp_path)
    times = sorted({time for row in world.rows for time in (row.started_at, row.ended_at) if time})
    start = world.random.randrange(world.start + 2 * DAY, world.end - DAY)
    arrivals = [time for time in times if start < time < world.end - HOUR][:5]
    cuts = sorted({start, *(time + later for time in arrivals for later in (-SECOND, 1000)), world.end})
    live, fed = Live(), set()
    for replay in (remembering, forgetting):
        world.set_up(replay)
    for until in cuts:
        rows = [row for row in world.reported_by(until) if row not in fed]
        fed.update(rows)
        for replay, kept in ((remembering, live), (forgetting, Live())):
            replay.load([row.record() for row in rows])
            assert advance(replay.store, replay.settings, until, live=kept).failures == {}
    said = remembering.everything()
    assert_same(said, forgetting.everything())
    assert remembering.alerts() == forgetting.alerts()
    assert last_said(said) == last_said(in_one_go(world, tmp_path))
    remembering.store.close()
