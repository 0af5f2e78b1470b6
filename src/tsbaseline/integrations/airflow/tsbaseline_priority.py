"""An Airflow plug-in that gives the upstreams of tsbaseline's baselines their pool slots first.

Copy this file into Airflow's plugins folder. It needs only Airflow 2.9 or later and the standard library.
Give the scheduler TSBASELINE_URL and, if the service asks for one, TSBASELINE_TOKEN. For all tasks, put this in
airflow_local_settings.py:

    def task_policy(task):
        from tsbaseline_priority import prioritise

        prioritise(task)
"""

from __future__ import annotations

import json
import logging
import os
import threading
import time
from typing import Any
from urllib.request import Request, urlopen

from airflow.plugins_manager import AirflowPlugin
from airflow.task.priority_strategy import PriorityWeightStrategy

log = logging.getLogger(__name__)

REFRESH_S = 60.0
# The only wait, once per process. Without it the runs made just after a restart would go unweighted.
FIRST_WAIT_S = 0.5
_TIMEOUT_S = 10
_MOST_BYTES = 64 << 20
# Airflow's column has 32 bits.
_HEAVIEST = 2**31 - 1


class Weights:
    """The service's weights, renewed by a thread. While it cannot be reached, the last ones stay."""

    def __init__(self) -> None:
        self._by_task: dict[str, int] = {}
        self._process: int | None = None
        self._failing = False

    def of(self, task: str) -> int:
        # A forked process inherits the weights, but not the thread.
        if self._process != os.getpid():
            self._process, tried = os.getpid(), threading.Event()
            threading.Thread(target=self._follow, args=[tried], name="tsbaseline", daemon=True).start()
            tried.wait(0 if self._by_task else FIRST_WAIT_S)
        return self._by_task.get(task, 0)

    def _follow(self, tried: threading.Event) -> None:
        while True:
            self.refresh()
            tried.set()
            time.sleep(REFRESH_S)

    def refresh(self) -> None:
        try:
            request = Request(os.environ["TSBASELINE_URL"].rstrip("/") + "/api/v1/task-priority")
            if token := os.environ.get("TSBASELINE_TOKEN", "").strip():
                request.add_unredirected_header("Authorization", f"Bearer {token}")
            with urlopen(request, timeout=_TIMEOUT_S) as response:
                rows = json.loads(response.read(_MOST_BYTES))
            self._by_task, self._failing = {row["task"]: int(row["weight"]) for row in rows}, False
        except Exception as error:
            if not self._failing:
                # Not the error's text, which can quote the token.
                reason = getattr(error, "code", type(error).__name__)
                log.warning("No weights from tsbaseline (%s); check TSBASELINE_URL and TSBASELINE_TOKEN.", reason)
            self._failing = True


_weights = Weights()


class Absolute(PriorityWeightStrategy):  # type: ignore[misc]
    """Airflow's rule of the same name, with tsbaseline's weight on top."""

    upstream: bool | None = None

    def get_weight(self, ti: Any) -> int:
        task = ti.task
        relatives = () if self.upstream is None else task.get_flat_relatives(upstream=self.upstream)
        usual: int = sum(each.priority_weight for each in (task, *relatives))
        return min(usual + _weights.of(f"{ti.dag_id}.{ti.task_id}"), _HEAVIEST)


class Downstream(Absolute):
    upstream = False


class Upstream(Absolute):
    upstream = True


def prioritise(task: Any) -> None:
    """Swap a task's built-in rule for ours. A strategy of its own stays."""
    rule = task.weight_rule
    # A word, an enum, or in Airflow 2 an object such as _DownstreamPriorityWeightStrategy.
    name = getattr(rule, "value", rule) if isinstance(rule, str) else type(rule).__name__
    for ours in (Absolute, Downstream, Upstream):
        if name in (ours.__name__.lower(), f"_{ours.__name__}PriorityWeightStrategy"):
            # By name: Airflow 3 cannot read an object back from a mapped task.
            task.weight_rule = f"{__name__}.{ours.__name__}"


class TsbaselinePlugin(AirflowPlugin):  # type: ignore[misc]
    name = "tsbaseline"
    priority_weight_strategies = [Absolute, Downstream, Upstream]  # noqa: RUF012
