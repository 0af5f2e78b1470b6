BASELINES = {
    "gold": 'tasks = ["publish"]\ncommit = "09:00"\npriority = 5',
    "tight": 'tasks = ["export"]\ncommit = "04:00"',
    "loose": 'tasks = ["archive"]\ncommit = "12:00"',
}


def configure(pipeline, **baselines):
    pipeline.configure("".join(f"[baselines.{name}]\n{keys}\n" for name, keys in baselines.items()))


def priorities(pipeline, at):
    pipeline.advance(at)
    return pipeline.rows("task_priority", "task priority slack_s baseline", order="weight DESC")


def test_priority_flows_upstream_from_the_evening_before_until_the_baseline_goes(pipeline):
    configure(pipeline, **BASELINES)
    pipeline.depends("extract > publish", "extract > export", "extract > archive")
    pipeline.usually("extract", "01:00", "02:00", days=[-2, -1])
    for task in ("publish", "export", "archive"):
        pipeline.usually(task, "02:00", "03:00", days=[-2, -1])
    assert priorities(pipeline, "-1d 22:00") == [
        ("extract", 5, 3600, "gold"),
        ("publish", 5, 6 * 3600, "gold"),
        ("export", 1, 3600, "tight"),
        ("archive", 1, 9 * 3600, "loose"),
    ]
    pipeline.run("extract", "01:00", "02:00")
    pipeline.run("export", "02:00", "02:30")
    pipeline.run("publish", "02:00")
    pipeline.run("archive", "02:00")
    assert priorities(pipeline, "02:31") == [
        ("extract", 5, 6 * 3600, "gold"),
        ("publish", 5, 6 * 3600, "gold"),
        ("archive", 1, 9 * 3600, "loose"),
        ("export", 1, None, "tight"),
    ]
    configure(pipeline, gold=BASELINES["gold"] + "\nenabled = false", tight=BASELINES["tight"] + "\npriority = 99999")
    assert priorities(pipeline, "02:31") == [("extract", 99999, None, "tight"), ("export", 99999, None, "tight")]
    assert max(pipeline.rows("task_priority", "weight")) < 2**31
    configure(pipeline)
    assert priorities(pipeline, "02:32") == []
