from tests.integrations.lineage.senders import Dag, event, ran, time

WEEK = range(3, 10)


def go_live(site, task, history, **keys):
    site.baseline(tasks=[task], **keys)
    site.send([history(day) for day in WEEK])
    site.go_live()


def test_200_shards_with_one_straggler_are_one_task_and_one_alert(site):
    def history(day):
        dag = Dag("d", ["part > end"], day, silent=["end"])
        return [dag.start("00:59"), [dag.ran("part", "01:00", "02:00", shard=n) for n in range(3)], dag.end("02:01")]

    go_live(site, "d.end", history, margin="0s")
    dag = Dag("d", ["part > end"], silent=["end"])
    site.send(dag.start("00:59"), [dag.task("START", "part", "01:00", shard=n) for n in range(200)], at="01:00")
    site.send([dag.task("COMPLETE", "part", "02:00", shard=n) for n in range(199)], at="02:00")
    site.advance("09:30")
    assert site.points("task") == ["d.end", "d.part"]
    assert site.current("status blocking_task") == ("breached", "d.part")
    assert site.events("kind", where="alert AND kind LIKE 'baseline%'") == ["baseline_breached"]
    assert len(site.events("kind", where="kind = 'slowdown'")) == 1


def test_a_task_mapped_over_nothing_is_skipped(site):
    go_live(site, "d.part", lambda day: Dag("d", ["part"], day).ran("part", "01:00", "02:00", shard=0))
    site.send(Dag("d", ["part"]).end("01:00", part="skipped"), at="01:00")
    site.advance("10:00")
    assert (site.current(), site.alerts()) == ("safe", [])


def test_a_wait_of_three_hours_is_not_learnt_as_its_last_poke(site):
    def history(day):
        dag = Dag("d", ["wait"], day)
        return [
            [dag.task("START", "wait", at) for at in ("01:00", "02:30", "03:59:58")],
            dag.task("COMPLETE", "wait", "04:00"),
        ]

    site.baseline(tasks=["d.wait"])
    site.send([history(day)[0][0] for day in WEEK])
    site.restart()
    go_live(site, "d.wait", lambda day: [history(day)[0][1:], history(day)[1]])
    site.advance("00:30")
    assert site.points("predicted_runtime_s") == [3 * 3600]


def test_an_ending_without_a_start_is_no_sample(site):
    def history(day):
        return Dag("d", ["a"], day).ran("a", "01:00", "02:00")[day > 4 :]

    go_live(site, "d.a", history)
    site.advance("00:30")
    assert site.points("predicted_runtime_s") == [3600]


def test_a_skipped_arm_is_not_reported_as_never_started_before_the_dag_ends(site):
    def dag_of(day):
        return Dag("d", ["pick > full > out", "pick > quick > out"], day, branches=["pick"])

    def history(day):
        dag = dag_of(day)
        ran = dag.ran("pick", "01:00", "01:01"), dag.ran("full", "01:01", "08:00"), dag.ran("out", "08:00", "08:10")
        return [dag.start("00:59"), *ran, dag.end("08:11", quick="skipped")]

    go_live(site, "d.out", history)
    dag = dag_of(10)
    site.send(dag.start("00:59"), dag.ran("pick", "01:00", "01:01"), dag.task("START", "quick", "01:01"), at="01:01")
    site.advance("03:00")
    site.send(dag.task("COMPLETE", "quick", "03:00"), dag.task("START", "out", "03:00"), at="03:00")
    site.send(dag.task("COMPLETE", "out", "03:10"), dag.end("03:10", full="skipped"), at="03:10")
    site.advance("10:00")
    assert ({status for _, status in site.turns()}, site.alerts()) == ({"safe"}, [])
    assert site.rows("task_runs", "status", "task = 'd.full' AND day(business_time) = 10") == ["skipped"]


def test_a_rerun_after_a_success_reopens_the_deadline(site):
    go_live(site, "d.a", lambda day: Dag("d", ["a"], day).ran("a", "04:00", "05:00"))
    dag = Dag("d", ["a"])
    site.send(dag.ran("a", "04:00", "05:00"), at="05:00")
    site.advance("08:00")
    site.send(dag.task("START", "a", "08:20", attempt=2), at="08:20")
    site.advance("08:30")
    assert site.current() == "breached"
    site.send(dag.task("COMPLETE", "a", "08:40", attempt=2), at="08:40")
    site.advance("10:00")
    assert site.current() == "warning"


def test_an_ending_that_overtakes_its_start_does_not_meet_another_days_deadline(site):
    go_live(site, "job", lambda day: ran("job", "04:00", "05:00", day=day))
    site.send(event("COMPLETE", "job", "02:00"), at="02:00")
    site.send(event("START", "job", "01:00", nominalTime={"nominalStartTime": time("00:00", 1)}), at="02:00")
    site.advance("10:00")
    assert site.current() == "breached"
