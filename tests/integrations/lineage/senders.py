"""Events as Airflow, Spark, dbt and plain clients send them. Times are UTC clock times on a day of March 2026."""

from dataclasses import dataclass, field
from uuid import NAMESPACE_URL, uuid5


def time(clock, day=10):
    return f"2026-03-{day:02}T{clock}+00:00"


def event(
    word, name, at, *, run=None, day=10, namespace="site", job_type=None, parent=None, reads=(), writes=(), **facets
):
    """`parent` is an event, and `job_type` such as "SPARK SQL_JOB BATCH"."""
    job = {"namespace": namespace, "name": name, "facets": {}}
    if job_type:
        job["facets"]["jobType"] = dict(
            zip(("integration", "jobType", "processingType"), job_type.split(), strict=False)
        )
    if parent:
        above = {key: parent["job"][key] for key in ("namespace", "name")}
        facets["parent"] = {"run": {"runId": parent["run"]["runId"]}, "job": above}
    return {
        "eventType": word,
        "eventTime": time(at, day),
        "run": {"runId": str(uuid5(NAMESPACE_URL, repr((namespace, name, run, day)))), "facets": facets},
        "job": job,
        "inputs": [dataset(each) for each in reads],
        "outputs": [dataset(each) for each in writes],
    }


def dataset(name, **facets):
    return {"namespace": "warehouse", "name": name, "facets": facets} if isinstance(name, str) else name


def ran(name, start, end, **options):
    return [event("START", name, start, **options), event("COMPLETE", name, end, **options)]


@dataclass
class Dag:
    """`chains` are such as "a > b > c". An `old` provider sends its run facets on START only."""

    name: str
    chains: list
    day: int = 10
    silent: tuple = ()
    branches: tuple = ()
    namespace: str = "site"
    old: bool = False
    clears: int = 0
    run: dict = field(default_factory=dict)

    def _facet(self):
        due = time("00:00", self.day)
        run = {"run_id": f"scheduled__{due}", "run_type": "scheduled", "logical_date": due, "conf": {"key": "s3cret"}}
        return {"dag": {"dag_id": self.name}, "dagRun": run | self.run}

    def _own(self, word, at, **facets):
        if word == "START" or not self.old:
            facets["airflowDagRun"] = self._facet()
        return event(
            word,
            self.name,
            at,
            run=self.clears,
            day=self.day,
            namespace=self.namespace,
            job_type="AIRFLOW DAG",
            **facets,
        )

    def _downstreams(self):
        found = {}
        for chain in self.chains:
            names = chain.split(" > ")
            for place, name in enumerate(names):
                found.setdefault(name, []).extend(names[place + 1 : place + 2])
        return found

    def start(self, at, **facets):
        sent = self._own("START", at, **facets)
        tasks = {
            name: {
                "downstream_task_ids": below,
                "emits_ol_events": name not in self.silent,
                "operator": "airflow.operators."
                + ("BranchPythonOperator" if name in self.branches else "BashOperator"),
                "task_group": name.rpartition(".")[0] or None,
            }
            for name, below in self._downstreams().items()
        }
        sent["job"]["facets"]["airflow"] = {"tasks": tasks}
        return sent

    def end(self, at, word="COMPLETE", durations=None, **states):
        states = dict.fromkeys(self._downstreams(), "success") | states
        return self._own(word, at, airflowState={"tasksState": states, "tasksDuration": durations or {}})

    def task(self, word, name, at, attempt=1, shard=None, reads=(), writes=(), **fields):
        graph = self._downstreams()
        above = [other for other, below in graph.items() if name in below]
        task = {
            "task_id": name,
            "retries": 0,
            "upstream_task_ids": repr(above),
            "downstream_task_ids": repr(graph[name]),
        }
        facet = self._facet() | {"task": task | fields, "taskInstance": {"try_number": attempt, "map_index": shard}}
        return event(
            word, f"{self.name}.{name}", at, run=(attempt, shard), day=self.day, namespace=self.namespace,
            job_type="AIRFLOW TASK", parent=self._own("START", at), reads=reads, writes=writes,
            **({"airflow": facet} if word == "START" or not self.old else {}),
        )  # fmt: skip

    def ran(self, name, start, end, word="COMPLETE", **options):
        return [self.task("START", name, start, **options), self.task(word, name, end, **options)]
