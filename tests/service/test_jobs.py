import pytest

from tests.service.conftest import eventually
from tsbaseline import InputError
from tsbaseline.service import jobs
from tsbaseline.service.health import JobState
from tsbaseline.service.jobs import Job, Jobs


@pytest.fixture
def supervisor(monkeypatch):
    monkeypatch.setattr(jobs, "_FIRST_PAUSE_S", 0.001)
    yield (supervisor := Jobs(None))
    supervisor.stop(30)


def test_a_failing_job_is_shown_and_tried_again_and_stops_no_other(supervisor):
    faults, rounds = ["no route"], []

    def shaky(*_):
        if faults:
            raise InputError(faults[0])

    supervisor.follow({"shaky": Job(1, shaky, 0.001), "sound": Job(1, lambda *_: rounds.append(1), 0.001)})
    eventually(lambda: supervisor.states()["shaky"].failures > 1 and len(rounds) > 1)
    assert supervisor.states()["shaky"].error == "no route"
    assert supervisor.states()["sound"] == JobState("running", None, 0)
    faults.clear()
    eventually(lambda: supervisor.states()["shaky"].state == "running")


def test_only_changed_jobs_restart_and_never_beside_their_old_selves(supervisor):
    told = []

    def job(value):
        return Job(value, lambda _, stopping: (told.append(f"+{value}"), stopping.wait(), told.append(f"-{value}")))

    supervisor.follow({"kept": job("k"), "changed": job("old"), "removed": job("r")})
    eventually(lambda: len(told) == 3)
    supervisor.follow({"kept": job("k"), "changed": job("new")})
    eventually(lambda: len(told) == 6)
    assert sorted(told[3:]) == ["+new", "-old", "-r"]
    assert told.index("-old") < told.index("+new")
    supervisor.stop(30)
    assert sorted(told[6:]) == ["-k", "-new"]
