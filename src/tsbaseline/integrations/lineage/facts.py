"""What is kept of runs and jobs. Joining two tellings gives the same in any order and any number of times."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tsbaseline.schedule.instants import DAY, Instant

# A namespace and a name.
JobId = tuple[str, str]
# What was last said on each subject, and when. A subject is a word, or a word and names, joined by SEPARATOR.
Job = Mapping[str, tuple[Instant, Any]]
SEPARATOR = "\0"
# Counted back from the newest link of its kind, so that a monthly job keeps its own.
LINKS_LAST = 3 * DAY
MOST_LINKS = 1000


class Run(NamedTuple):
    """One `runId`. Where events disagree the least value wins, except in the fields before `namespace`."""

    id: str
    heard_at: Instant
    ended_at: Instant | None
    outcome: str | None
    # At a DAG run's end, as JSON: each task's state and duration.
    states: str | None
    has_failed: bool
    namespace: str
    job: str
    started_at: Instant | None = None
    role: str | None = None
    parent: str | None = None
    business_time: Instant | None = None
    # Airflow's or dbt's own id of the whole run.
    run_id: str | None = None
    kind: str | None = None
    # A dbt node's task, or Airflow's task id.
    node: str | None = None
    dag_id: str | None = None
    attempt: int | None = None
    shard: str | None = None
    retries: int | None = None
    max_attempts: int | None = None
    queued_at: Instant | None = None
    # At a DAG run's start, as JSON: see `shapes`.
    shape: str | None = None
    owner: str | None = None
    log_url: str | None = None


_LEAST_FROM = Run._fields.index("namespace")


def joined_runs(one: Run, other: Run) -> Run:
    ending = max(one, other, key=lambda run: (run.ended_at is not None, run.ended_at, run.outcome, run.states or ""))
    pairs: Any = zip(one[_LEAST_FROM:], other[_LEAST_FROM:], strict=True)
    least: Any = [a if b is None or (a is not None and a <= b) else b for a, b in pairs]
    heard_at, has_failed = max(one.heard_at, other.heard_at), one.has_failed or other.has_failed
    return Run(one.id, heard_at, ending.ended_at, ending.outcome, ending.states, has_failed, *least)


def joined_jobs(known: Job, told: Job) -> Job:
    """`known` itself if there is no news. Links that a job has stopped naming, such as dated paths, drop out."""
    news = {subject: said for subject, said in told.items() if subject not in known or said > known[subject]}
    if not news:
        return known
    job = {**known, **news}
    for kind in {subject[: subject.index(SEPARATOR) + 1] for subject in news if SEPARATOR in subject}:
        links = sorted(
            ((time, subject) for subject, (time, _) in job.items() if subject.startswith(kind)), reverse=True
        )
        for place, (time, subject) in enumerate(links):
            if place >= MOST_LINKS or time < links[0][0] - LINKS_LAST:
                del job[subject]
    return known if job == known else job
