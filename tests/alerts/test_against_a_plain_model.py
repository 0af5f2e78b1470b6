"""Random events, outages, restarts and crashes: nothing is lost, and nothing comes twice without a crash."""

import random
from collections import Counter

import pytest

from tests.alerts.desk import ANALYSIS
from tsbaseline.channels.message import Attempt

HOLD = 10
CHANNELS = ("oncall", "team")


def clock(minute):
    return f"{minute // 60:02}:{minute % 60:02}"


def news_among(episodes):
    """An episode is news unless the last of its source ended less than the hold before."""
    ends, news = {}, set()
    for name, source, start, end in episodes:
        if start >= ends.get(source, -HOLD) + HOLD:
            news.add(name)
        ends[source] = end
    return news


@pytest.mark.parametrize("seed", range(4))
def test_every_channel_hears_of_each_alert_and_its_end_once(desk, seed):
    chance, crashes, episodes = random.Random(seed), seed % 2, []
    for source in "abc":
        end = 0
        while end < 120:
            start = end + chance.choice([1, 5, 10, 45])
            end = start + chance.choice([1, 8, 40])
            episodes.append((f"{source}{start}", source, start, end))
    pipeline, received, stored, lost_records = desk.pipeline, [], {}, Counter()
    minutes = [*sorted(chance.sample(range(220), 25)), *range(400, 440, 10)]
    for minute in minutes:
        for name, source, start, end in episodes:
            if start <= minute and stored.get(name) != (over := end <= minute):
                desk.event(
                    name, clock(start), clock(end) if over else None, notify=CHANNELS, **ANALYSIS | {"source": source}
                )
                stored[name] = over
        down = {name for name in CHANNELS if minute < 400 and chance.random() < 0.3}
        while taken := desk.take(clock(minute)):
            arrived = [each for each in taken if each.channel not in down]
            received += arrived
            if crashes and minute < 400 and chance.random() < 0.2:
                lost_records.update(each.key for each in arrived)
                desk.outbox = type(desk.outbox)()
                break
            attempts = [Attempt(each, "down" if each.channel in down else None) for each in taken]
            desk.outbox.record(pipeline.store, pipeline.settings, attempts, pipeline.instant(clock(minute)))
        if chance.random() < 0.3:
            desk.outbox = type(desk.outbox)()

    assert Counter(each.key for each in received) - Counter({each.key for each in received}) == lost_records
    told = {each.key: [(item.id, item.recovery) for item in each.items] for each in received}
    assert all(sorted(told[each.key]) == sorted((item.id, item.recovery) for item in each.items) for each in received)
    for channel in CHANNELS:
        messages = {each.key: each for each in received if each.channel == channel}.values()
        heard = [(item.id, item.recovery, each.purpose) for each in messages for item in each.items]
        assert {name for name, _, _ in heard} == news_among(episodes)
        for name in news_among(episodes):
            story = [(over, purpose) for each, over, purpose in heard if each == name]
            assert story == [(True, "digest")] or [over for over, _ in story] == [False, True]
    assert list(pipeline.store.marks("outbox:")) == [":head"]
