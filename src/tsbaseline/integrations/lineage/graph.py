"""Edges and uses of datasets, from all that is known of the jobs."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tsbaseline.integrations.airflow.terms import task_name
from tsbaseline.integrations.lineage.events import DAG, LAUNCHER, NODE, OPERATOR, STATEMENT, STREAM
from tsbaseline.integrations.lineage.facts import SEPARATOR, Job, JobId
from tsbaseline.integrations.lineage.naming import Naming
from tsbaseline.integrations.lineage.shapes import shape_of

MAX_DEPTH = 16
Field = tuple[str, str, str]
# Task, namespace, dataset, field, "reads" or "writes", and the fields that a written one is made from.
Use = tuple[str, str, str, str | None, str, tuple[Field, ...]]
Upstreams = dict[str, set[str]]
# Each job's uses, after the job and task that they were made from. They are most of the work of a graph.
KnownUses = dict[JobId, tuple[Job, str, frozenset[Use]]]


class Graph(NamedTuple):
    within_dags: Upstreams
    # From sensors, triggers and `jobDependencies`.
    between_jobs: Upstreams
    uses: dict[str, frozenset[Use]]
    # The tasks that are dbt's nodes.
    nodes: set[str]

    def since(self, before: "Graph", *, whole: bool) -> "Graph":
        """The entries that differ, or with `whole` all of them. Those that are gone are empty."""

        def news(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
            differing = (
                new
                if whole
                else [task for task, now in new.items() if (was := old.get(task)) is not now and was != now]
            )
            return {task: new.get(task, frozenset()) for task in (*differing, *old.keys() - new.keys())}

        lists = news(before.within_dags, self.within_dags), news(before.between_jobs, self.between_jobs)
        return Graph(*lists, news(before.uses, self.uses), self.nodes)


def said(job: Job, subject: str) -> Any:
    return job[subject][1] if subject in job else None


def graph_of(jobs: Mapping[JobId, Job], naming: Naming, uses: KnownUses) -> Graph:
    for forgotten in uses.keys() - jobs.keys():
        del uses[forgotten]
    return _Builder(jobs, naming, uses).graph


_parsed = lru_cache(1 << 16)(json.loads)


def _job_id(names: str) -> JobId:
    namespace, _, name = names.partition(SEPARATOR)
    return namespace, name


class _Builder:
    def __init__(self, jobs: Mapping[JobId, Job], naming: Naming, uses: KnownUses) -> None:
        self._jobs, self._naming, self._uses = jobs, naming, uses
        # Each DAG's task ids, with their upstreams.
        self._dags: dict[JobId, Upstreams] = defaultdict(dict)
        wirings = {name: _parsed(said(job, "wiring")) for name, job in jobs.items() if "wiring" in job}
        wirings = {name: wiring for name, wiring in wirings.items() if {"dag_id", "node"} <= jobs[name].keys()}
        self._read_dags(wirings)
        self._operators: dict[JobId, str] = {}
        self.graph = Graph({}, {}, {}, set())
        for dag, tasks in self._dags.items():
            dag_name = naming(*dag)
            for task_id, upstreams in tasks.items():
                task = self._operators[dag[0], task_name(dag[1], task_id)] = task_name(dag_name, task_id)
                self.graph.within_dags[task] = {task_name(dag_name, upstream) for upstream in upstreams}
        for name, wiring in wirings.items():
            if "dag" in wiring or "triggers" in wiring:
                self._link_dags(name, wiring)
        for name, job in jobs.items():
            self._read_links(name, job)

    def _read_dags(self, wirings: Mapping[JobId, Any]) -> None:
        """A DAG's START has its whole graph. Without one, each task's events name its neighbours."""
        for name, job in self._jobs.items():
            if "shape" in job:
                self._dags[name] = {task: set(ups) for task, ups in shape_of(said(job, "shape")).upstreams.items()}
        whole = set(self._dags)
        for name, wiring in wirings.items():
            dag, task_id = (name[0], said(self._jobs[name], "dag_id")), said(self._jobs[name], "node")
            if dag not in whole:
                tasks = self._dags[dag]
                tasks.setdefault(task_id, set()).update(wiring.get("upstreams", ()))
                for other in wiring.get("upstreams", ()):
                    tasks.setdefault(other, set())
                for other in wiring.get("downstreams", ()):
                    tasks.setdefault(other, set()).add(task_id)

    def _operator(self, dag: JobId, task_id: str) -> str:
        return task_name(self._naming(*dag), task_id)

    def _task(self, name: JobId) -> str | None:
        """The task that does a job's work: its own, or that of the job which contains it."""
        for _ in range(MAX_DEPTH):
            if name in self._operators:
                return self._operators[name]
            job = self._jobs.get(name, {})
            role, parent = said(job, "role"), said(job, "parent")
            # An operator that its DAG does not list has been taken out of it.
            if role in (STREAM, OPERATOR) or (role == STATEMENT and not parent):
                return None
            if role == NODE:
                return self._naming.settings.prefixes.get(name[0], "") + said(job, "node") if "node" in job else None
            if role not in (STATEMENT, LAUNCHER) or not parent:
                return self._naming(*name)
            name = _job_id(parent)
        return None

    def _first_tasks(self, name: JobId) -> list[str]:
        if name in self._dags:
            return [self._operator(name, task) for task, upstreams in self._dags[name].items() if not upstreams]
        return [] if said(self._jobs.get(name, {}), "role") == DAG else list(filter(None, [self._task(name)]))

    def _last_tasks(self, name: JobId) -> list[str]:
        if name in self._dags:
            tasks = self._dags[name]
            return [self._operator(name, task) for task in tasks.keys() - set().union(*tasks.values())]
        return list(filter(None, [self._task(name)]))

    def _link(self, upstreams: Iterable[str], tasks: Iterable[str]) -> None:
        for task in tasks:
            if others := set(upstreams) - {task}:
                self.graph.between_jobs.setdefault(task, set()).update(others)

    def _link_dags(self, name: JobId, wiring: Mapping[str, Any]) -> None:
        own = self._last_tasks(name)
        if (triggered := (name[0], wiring.get("triggers", ""))) in self._dags:
            self._link(own, self._first_tasks(triggered))
        if "dag" not in wiring or "{{" in wiring["dag"]:
            return
        dag, task_ids = (name[0], wiring["dag"]), wiring.get("tasks", [])
        if group := wiring.get("group"):
            groups = shape_of(said(self._jobs.get(dag, {}), "shape")).groups
            task_ids = [task for task, its in groups.items() if f"{its}.".startswith(f"{group}.")]
        if task_ids or group:
            self._link([self._operator(dag, task_id) for task_id in task_ids], own)
        else:
            self._link(self._last_tasks(dag), own)

    def _read_links(self, name: JobId, job: Job) -> None:
        task = self._task(name)
        if task and said(job, "role") == NODE:
            self.graph.nodes.add(task)
        for subject in [subject for subject in job if subject.startswith(("upstream", "downstream"))]:
            if subject.startswith("upstream"):
                self._link(self._last_tasks(_job_id(subject.partition(SEPARATOR)[2])), self._first_tasks(name))
            else:
                self._link(self._last_tasks(name), self._first_tasks(_job_id(subject.partition(SEPARATOR)[2])))
        if task:
            known = self._uses.get(name)
            if not known or known[0] is not job or known[1] != task:
                known = self._uses[name] = job, task, frozenset(_uses_of(task, job))
            if known[2]:
                others = self.graph.uses.get(task)
                self.graph.uses[task] = others | known[2] if others else known[2]


def _uses_of(task: str, job: Job) -> Iterator[Use]:
    for subject in job:
        word, _, names = subject.partition(SEPARATOR)
        if word in ("reads", "writes"):
            dataset = _job_id(names)
            yield task, *dataset, None, word, ()
            for source in ("schema", "lineage") if word == "writes" else ():
                for field, inputs in json.loads(said(job, source + SEPARATOR + names) or "{}").items():
                    yield task, *dataset, field, word, tuple(sorted(set(map(tuple, inputs))))
