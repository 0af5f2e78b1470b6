import threading
from concurrent.futures import ThreadPoolExecutor

from tests.pipelines.test_committing import Numbers, segment_of
from tests.receivers import HttpReceiver
from tests.service.conftest import Clock, eventually, run_of, watching
from tsbaseline.pipelines.running.segments import run_segment
from tsbaseline.service import Service
from tsbaseline.service.pipelines import destination_of


def test_the_engine_alerts_while_a_pipeline_writes_without_pause(tmp_path, monkeypatch):
    monkeypatch.setattr("tsbaseline.pipelines.running.segments._GATHER_S", 0)
    clock, endless, stopping = Clock("2026-03-10T06:00"), Numbers(10**12, 2), threading.Event()
    with HttpReceiver() as hook:
        (config := tmp_path / "tsbaseline.toml").write_text(watching(hook))
        with Service(config, clock=clock) as service, ThreadPoolExecutor() as pool:
            service.project.ingest([run_of(9)])
            service.settle()
            reading = pool.submit(run_segment, segment_of(endless, "plain"), destination_of(service), stopping)
            try:
                eventually(lambda: endless.acknowledged)
                clock.set("2026-03-10T09:01")
                eventually(lambda: any(b"commit_time_missed" in each.body for each in hook.requests))
                assert not reading.done()
            finally:
                stopping.set()
