from dataclasses import replace

from tsbaseline.channels.message import Item, Message
from tsbaseline.channels.values import values_of
from tsbaseline.channels.wording import worded
from tsbaseline.config.loading import settings_from
from tsbaseline.schedule.instants import HOUR


def test_text_and_body_carry_the_forecast_while_the_baseline_is_unfinished():
    event = {"id": "e", "ts": HOUR, "source": "revenue", "kind": "baseline_warning", "severity": "warning"}
    item = Item(**event, message="late", commit_at=9 * HOUR, slack_s=60, finish_p90=10 * HOUR, miss_probability=0.4)
    message, settings = Message(channel="c", key="k", items=(item,)), settings_from({})
    assert "Forecast for revenue: 90% by 10:00; chance of a miss 40%." in worded(message, settings).body()
    assert [values_of(message)[key] for key in ("finish_p90", "miss_probability")] == ["1970-01-01T10:00:00Z", 0.4]
    finished = replace(message, items=(replace(item, finished_at=8 * HOUR),))
    assert "Forecast" not in worded(finished, settings).body()
