"""Whatever a parser is given, it gives a usable value or its own kind of error. FUZZ=50 does 50 times as much."""

import json
import os
import random
from zoneinfo import ZoneInfo

import pytest

from tests.integrations.dbt_targets import write_target
from tsbaseline.config.fields import clock_micros
from tsbaseline.config.flow import groups_in, parse_flow
from tsbaseline.config.pipelines import NodeError, Pipeline
from tsbaseline.errors import InputError
from tsbaseline.integrations.dbt.reading import read_target
from tsbaseline.schedule.cron import Cron
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import MINUTE, SECOND, parse_instant

SCALE = int(os.environ.get("FUZZ", "1"))
ZONE = ZoneInfo("Europe/Berlin")
NOW = parse_instant("2026-03-28T12:00", ZONE)
PIECES = [*"0123456789 -+.,:*/#?|LWHhmsdy\n\0", "", "", "", "->", "mon", "31", "9" * 30, "\N{SUPERSCRIPT TWO}"]


def accepted(parse, error, samples, count):
    """Each damaged sample that `parse` takes, with its value."""
    chance, found = random.Random(1), []
    for _ in range(count * SCALE):
        text = chance.choice(samples)
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randrange(2) :]
        try:
            found.append((text, parse(text)))
        except error as refusal:
            assert str(refusal)
    assert 0 < len(found) < count * SCALE
    return found


def test_durations():
    for text, duration in accepted(Duration.parse, ValueError, ["1h30m", "-1d", "2.5 hours", "1y2mo", "15ms"], 2000):
        assert Duration.parse(str(duration)) == duration, text
        assert (duration.after(NOW, ZONE) > NOW) == (duration.about > 0), text


def test_clock_times():
    for text, micros in accepted(clock_micros, ValueError, ["09:30", "33:00:15"], 2000):
        hours, minutes, seconds = map(int, [*text.split(":"), 0][:3])
        assert micros == (hours * 60 + minutes) * MINUTE + seconds * SECOND


def test_cron_texts():
    samples = ["0 9 * * *", "*/15 2-4 1,15 * *", "30 2 L * *", "0 0 * 2 mon#1", "5 4 29 2 *", "0 6 15W * 1-5"]
    for text, cron in accepted(Cron, ValueError, samples, 400):
        fire = cron.next_after(NOW, ZONE)
        assert cron.last_at_or_before(NOW, ZONE) <= NOW < fire, text
        assert cron.last_at_or_before(fire, ZONE) == fire, text
        assert cron.between(NOW + 1, fire + 1, ZONE) == [fire], text


def test_flows():
    def parse(text):
        return parse_flow("p", Pipeline(flow=text, nodes={name: {"type": "any"} for name in "hmsd"}))

    for text, feeds in accepted(parse, NodeError, ["h | m -> s -> d", "h -> m\nm -> s | d"], 2000):
        order = list(feeds)
        assert set(order) == {word for line in text.splitlines() for group in groups_in(line) for word in group} - {""}
        assert all(order.index(giver) < order.index(node) for node in feeds for giver in feeds[node]), text


@pytest.mark.parametrize("name", ["manifest.json", "run_results.json"])
def test_dbt_artifacts(tmp_path, name):
    chance, file, refused = random.Random(1), write_target(tmp_path) / name, 0
    whole = file.read_text()
    values = [None, -1, 2**70, True, "", "\0", "\ud800", "model.", "9999-12-31T23:00-05:00", [], [None], [{}], {}]
    for _ in range(40 * SCALE):
        holder = damaged = json.loads(whole)
        key = chance.choice(list(holder))
        while holder[key] and isinstance(holder[key], dict | list) and chance.random() < 0.85:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice(values)
        file.write_text(json.dumps(damaged))
        try:
            runs = read_target(tmp_path).runs
        except InputError as refusal:
            assert str(tmp_path) in str(refusal)
            refused += 1
        else:
            assert not (runs["ended_at"] < runs["started_at"]).any()
    assert 0 < refused < 40 * SCALE
