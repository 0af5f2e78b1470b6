import copy
import random

import pytest

from tests.integrations.lineage.conftest import Heard, flat
from tests.integrations.lineage.senders import Dag, dataset, event, ran, time
from tsbaseline.errors import InputError
from tsbaseline.integrations.lineage.events import read_event

BRANCHING = {"chains": ["pick > full > check > join > out", "pick > quick > join", "pick > side"], "branches": ["pick"]}


def test_ids_with_dots_come_from_the_facet():
    heard = Heard(Dag("a.b", ["g.c > d"]).ran("g.c", "01:00", "02:00"))
    assert heard.of("a.b.g.c", "business_time run_id kind status") == [
        f"10 00:00 scheduled__{time('00:00')} scheduled success"
    ]
    assert heard.edges == {"a.b.g.c > a.b.d"}


def test_a_run_without_a_logical_date_goes_by_when_it_became_due():
    dag = Dag("d", ["a"], run={"logical_date": None, "run_after": time("03:07"), "run_type": "backfill"})
    assert Heard(dag.ran("a", "04:00", "05:00")).of("d.a", "business_time kind") == ["10 03:07 backfill"]


def test_retries_are_granted_anew_by_a_clear():
    dag, words = Dag("d", ["a"]), ["FAIL", "FAIL", "COMPLETE", "FAIL"]
    tries = [dag.ran("a", f"0{n}:00", f"0{n}:30", word, attempt=n, retries=1) for n, word in enumerate(words, 1)]
    assert Heard(tries).of("d.a", "attempt max_attempts status follows_clear") == [
        "1 2 failed False",
        "2 2 failed False",
        "3 4 success False",
        "4 5 failed True",
    ]


def test_max_tries_counts_for_more_than_retries():
    sent = Dag("d", ["a"]).task("FAIL", "a", "01:00", retries=1)
    sent["run"]["facets"]["airflow"]["taskInstance"] |= {"max_tries": 4, "queued_dttm": time("00:30"), "log_url": "u"}
    sent["job"]["facets"]["ownership"] = {"owners": [{"name": "data"}, {"name": "airflow"}]}
    assert Heard(sent).of("d.a", "status started_at queued_at max_attempts owner log_url") == [
        "failed None 00:30 5 data u"
    ]


def test_a_success_marked_by_hand_or_before_its_start_has_no_start():
    dag = Dag("d", ["a", "b"])
    heard = Heard(
        dag.ran("a", "01:00", "02:00", "FAIL"), dag.task("COMPLETE", "a", "07:00"), dag.ran("b", "02:00", "01:00")
    )
    assert heard.of("d.a") + heard.of("d.b") == ["success None 07:00", "success None 01:00"]


def test_an_old_providers_ending_is_placed_by_its_parent_until_its_start_comes():
    dag = Dag("d", ["a"], old=True)
    start, end = dag.ran("a", "01:00", "02:00", "FAIL", attempt=2)
    assert Heard(end).tasks == set()
    heard = Heard(end, dag.start("00:10"))
    assert heard.of("d.a", "attempt status") == ["1 failed"]
    assert heard.hear(start).of("d.a", "attempt status started_at") == ["2 failed 01:00"]


def test_tasks_that_emit_nothing_finish_with_their_upstreams():
    dag = Dag("d", ["begin > a > gate > end", "begin > b > gate"], silent=["begin", "gate", "end"])
    heard = Heard(dag.start("00:10"), dag.ran("a", "01:00", "02:00"), dag.task("START", "b", "01:00"))
    assert (heard.of("d.begin"), heard.of("d.end")) == (["success 00:10 00:10"], [])
    assert heard.hear(dag.task("COMPLETE", "b", "03:00")).of("d.end") == ["success 03:00 03:00"]
    assert heard.hear(dag.end("03:01")).of("d.end") == ["success 03:00 03:00"]
    dag.clears = 1
    heard.hear(dag.start("05:00"), dag.task("START", "a", "05:01", attempt=2))
    assert heard.of("d.end") + heard.of("d") == ["cleared None None", "running 05:00 None"]
    assert heard.hear(dag.task("COMPLETE", "a", "06:00", attempt=2)).of("d.end") == ["success 06:00 06:00"]


@pytest.mark.parametrize("options", [{"shard": 0}, {"word": "FAIL"}])
def test_a_silent_task_is_not_guessed_finished_after_shards_or_a_failure(options):
    dag = Dag("d", ["a > end"], silent=["end"])
    assert Heard(dag.start("00:10"), dag.ran("a", "01:00", "02:00", **options)).of("d.end") == []


def test_a_silent_task_has_finished_once_a_later_one_starts():
    dag = Dag("d", ["a > gate > b"], silent=["gate"])
    heard = Heard(dag.start("00:10"), dag.ran("a", "01:00", "02:00", shard=0), dag.task("START", "b", "02:01"))
    assert heard.of("d.gate") == ["success 02:00 02:00"]


def test_the_dags_end_settles_what_no_event_told():
    dag = Dag("d", ["lost", "itself", "retried", "never", "blocked", "odd", "unheard"])
    heard = Heard(
        dag.task("START", "lost", "01:00"),
        dag.ran("itself", "01:00", "01:01"),
        dag.ran("retried", "01:00", "01:01", "FAIL"),
        dag.end(
            "04:00", "FAIL", {"lost": 600.0}, itself="skipped", never="skipped", blocked="upstream_failed", odd="new"
        ),
    )
    assert {task: heard.of(task) for task in heard.tasks} == {
        "d": ["failed None 04:00"],
        "d.lost": ["success 01:00 01:10"],
        "d.itself": ["skipped 01:00 01:01"],
        "d.retried": ["failed 01:00 01:01", "success None 04:00"],
        "d.never": ["skipped None None"],
        "d.blocked": ["cancelled None None"],
        "d.unheard": ["success None 04:00"],
    }


@pytest.mark.parametrize(("word", "second"), [("COMPLETE", "1 success 04:00"), ("FAIL", "1 running None")])
def test_the_one_state_of_a_mapped_task_speaks_for_its_shards_only_if_the_dag_succeeded(word, second):
    dag = Dag("d", ["a"])
    heard = Heard(
        dag.end("04:00", word), dag.ran("a", "01:00", "02:00", shard=0), dag.task("START", "a", "01:00", shard=1)
    )
    assert heard.of("d.a", "shard status ended_at") == ["0 success 02:00", second]


def test_arms_that_were_not_taken_are_skipped_as_far_as_the_join():
    dag = Dag("d", **BRANCHING)
    heard = Heard(dag.start("00:10"), dag.ran("pick", "01:00", "01:01"))
    assert heard.tasks == {"d", "d.pick"}
    heard.hear(dag.task("START", "quick", "01:02"))
    assert {row.task for row in heard.rows.values() if row.status == "skipped"} == {"d.full", "d.check"}
    heard.hear(dag.task("START", "full", "01:03"))
    assert (heard.of("d.full"), heard.of("d.check")) == (["running 01:03 None"], [])


def test_a_silent_arm_is_known_as_taken_by_what_follows_it():
    dag = Dag("d", **BRANCHING, silent=["full"])
    heard = Heard(dag.start("00:10"), dag.ran("pick", "01:00", "01:01"))
    assert heard.of("d.full") == []
    heard.hear(dag.task("START", "check", "01:02"))
    assert heard.of("d.full", "status") + heard.of("d.quick", "status") == ["success", "skipped"]


@pytest.mark.parametrize(
    ("fields", "edges"),
    [
        ({"external_dag_id": "up", "external_task_id": "g.a"}, {"up.g.a > d.t"}),
        ({"external_dag_id": "up", "external_task_ids": "['g.a', 'b']"}, {"up.g.a > d.t", "up.b > d.t"}),
        ({"external_dag_id": "up", "external_task_group_id": "g"}, {"up.g.a > d.t"}),
        ({"external_dag_id": "up"}, {"up.b > d.t"}),
        ({"external_dag_id": "up", "external_task_id": "b", "operator_class": "ExternalTaskMarker"}, set()),
        ({"external_dag_id": "{{ params.dag }}", "external_task_id": "b"}, set()),
        ({"trigger_dag_id": "up"}, {"d.t > up.g.a"}),
    ],
)
def test_sensors_and_triggers_link_dags(fields, edges):
    heard = Heard(Dag("d", ["t"]).task("START", "t", "01:00", **fields), Dag("up", ["g.a > b"]).start("02:00"))
    assert heard.edges == edges | {"up.g.a > up.b"}


def test_job_dependencies_lead_to_a_dags_first_tasks():
    producer, after = ({"job": {"namespace": "site", "name": name}} for name in ("up.b", "mail"))
    heard = Heard(Dag("d", ["a > z"]).start("01:00", jobDependencies={"upstream": [producer], "downstream": [after]}))
    assert heard.edges == {"up.b > d.a", "d.a > d.z", "d.z > mail"}


def test_the_newest_start_of_a_dag_gives_its_graph():
    old, new = Dag("d", ["a > b > c"], day=9), Dag("d", ["a > c"])
    events = [old.start("01:00"), *old.ran("b", "01:00", "02:00", writes=["t"]), new.start("01:00")]
    for heard in (Heard(events), Heard(events[::-1])):
        assert (heard.edges, heard.datasets) == ({"d.a > d.c"}, set())


def children():
    dag = Dag("d", ["spark", "dbt"], day=9, run={"run_type": "manual"})
    spark, dbt = dag.task("START", "spark", "23:00"), dag.task("START", "dbt", "23:00")
    app = ran("app", "01:00", "02:00", job_type="SPARK APPLICATION", parent=spark, namespace="cluster")
    files = dataset("/x", symlinks={"identifiers": [{"namespace": "warehouse", "name": "raw"}]})
    command = ran("dbt-run-shop", "02:00", "03:00", job_type="DBT JOB", parent=dbt)
    return [
        [spark, dbt, app, command],
        ran("app.insert", "01:10", "01:20", job_type="SPARK SQL_JOB", parent=app[0], writes=[files]),
        ran("db.shop.orders.build.run", "02:10", "02:20", job_type="DBT MODEL", parent=command[0], reads=["raw"]),
        ran("flow", "00:00", "09:00", job_type="FLINK JOB STREAMING", writes=["raw"]),
        ran("select", "00:00", "00:01", job_type="TRINO QUERY", writes=["raw"]),
    ]


def test_children_give_their_datasets_to_their_task_and_take_its_business_time():
    for heard in (Heard(children()), Heard(flat(children())[::-1])):
        assert heard.tasks == {"d.spark", "d.dbt", "model.shop.orders"}
        assert heard.datasets == {"d.spark writes /x", "d.spark writes raw", "model.shop.orders reads raw"}
        assert heard.of("model.shop.orders", "business_time kind is_date") == ["09 00:00 manual False"]


def test_fields_come_from_the_schema_and_the_column_lineage():
    def field(name):
        return {"namespace": "warehouse", "name": "raw", "field": name}

    lineage = {"fields": {"total": {"inputFields": [field("price")]}}, "dataset": [field("paid")]}
    first = event("START", "j", "01:00", writes=[dataset("t", schema={"fields": [{"name": "id"}]})])
    heard = Heard(first, event("COMPLETE", "j", "02:00", writes=[dataset("t", columnLineage=lineage)]))
    sources = (("warehouse", "raw", "paid"), ("warehouse", "raw", "price"))
    assert {use[3]: use[5] for use in heard.uses["j"]} == {None: (), "id": (), "total": sources}


def test_dated_paths_do_not_pile_up():
    heard = Heard(event("START", "j", "01:00", day=1, reads=["in"]))
    heard.hear([event("COMPLETE", "j", "01:00", day=day, writes=[f"day={day}"]) for day in range(1, 21)])
    assert heard.datasets == {"j reads in", *(f"j writes day={day}" for day in range(17, 21))}


def test_other_jobs_go_by_their_nominal_time_their_schedule_or_their_date():
    heard = Heard(
        event("START", "nominal", "03:20", nominalTime={"nominalStartTime": time("00:00", 9)}),
        event("ABORT", "nominal", "04:00"),
        [event("RUNNING", name, "03:20") for name in ("hourly", "plain")],
        [event(word, "unsaid", "03:20") for word in (None, "OTHER", "PAUSED")],
        timezone="America/New_York",
        tasks={"hourly": {"schedule": "0 * * * *"}},
    )
    assert {task: heard.of(task, "business_time is_date status") for task in heard.tasks} == {
        "nominal": ["09 00:00 False cancelled"],
        "hourly": ["10 03:00 False running"],
        "plain": ["09 04:00 True running"],
    }


def test_two_sites_with_one_dag_stay_apart():
    events = [Dag("d", ["a > b"], namespace=name).ran("a", "01:00", "02:00") for name in ("prod", "staging", "dev")]
    heard = Heard(events, lineage={"ignore": "dev"})
    assert (heard.tasks, heard.edges) == ({"d.a", "staging/d.a"}, {"d.a > d.b", "staging/d.a > staging/d.b"})
    assert ["'staging/d'" in note for note in heard.notes] == [True]
    assert Heard(events, lineage={"prefixes": {"prod": "", "dev": "x."}}).tasks == {"d.a", "staging/d.a", "x.d.a"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"eventTime": None}, "eventTime is missing"),
        ({"eventTime": "0001-01-01"}, "eventTime is '0001-01-01', not an ISO 8601 time"),
        ({"job": {"namespace": "n", "name": "\ud800"}}, "job.name is '.ud800', not text"),
        ({"run": {}}, "run.runId is missing"),
    ],
)
def test_refusals_name_the_field(change, reason):
    with pytest.raises(InputError, match=reason):
        read_event(event("START", "j", "01:00") | change)


def test_any_value_anywhere_is_read_or_refused():
    dag, chance = Dag("d", **BRANCHING, silent=["join"]), random.Random(1)
    events = flat(
        [dag.start("00:10"), dag.ran("pick", "01:00", "01:01", external_dag_id="d"), dag.end("02:00"), children()]
    )
    heard, refused = Heard(), 0
    for _ in range(1500):
        holder = changed = copy.deepcopy(chance.choice(events))
        key = chance.choice(["run", "job", *holder])
        while holder[key] and isinstance(holder[key], dict | list) and chance.random() < 0.85:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice(
            [None, -1, 2**70, float("nan"), True, "", "pick", "\0", [], [None], [{}], {"a": []}]
        )
        try:
            heard.hear(changed)
        except InputError:
            refused += 1
    assert 0 < refused < 750
    assert "d.pick" in heard.tasks


def test_only_waiting_for_an_end_is_an_edge():
    rules = {"a": None, "b": "FINISH_TO_START", "c": "START_TO_START"}
    above = [{"job": {"namespace": "site", "name": job}, "sequence_trigger_rule": rule} for job, rule in rules.items()]
    assert Heard(event("START", "j", "01:00", jobDependencies={"upstream": above})).edges == {"a > j", "b > j"}


def test_a_time_may_be_in_lower_case():
    sent = event("START", "j", "01:00")
    assert read_event(sent | {"eventTime": "2026-03-10t01:00:00z"}) == read_event(sent)
