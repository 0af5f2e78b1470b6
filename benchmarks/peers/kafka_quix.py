"""A filter, then count and mean per host and minute, in Quix Streams: SERVERS, TOPIC, the CSV, how many messages."""

import sys
from datetime import datetime, timedelta
from itertools import count
from uuid import uuid4

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Mean
from quixstreams.models import TopicAdmin, TopicConfig
from quixstreams.sinks import BatchingSink

servers, name, target, messages = sys.argv[1:]
processed, last = count(1), int(messages)


class Lines(BatchingSink):
    def write(self, batch):
        with open(target, "a") as file:
            file.writelines(f"{w.key},{w.value['start']},{w.value['n']},{w.value['mean']}\n" for w in batch)


def inspect_topics(admin, topic_names, timeout=30):
    """The mock cluster has no DescribeConfigs request, which Quix Streams sends once as it starts."""
    topics, retention = admin.list_topics(timeout=timeout), {"retention.ms": "-1", "retention.bytes": "-1"}
    return {one: TopicConfig(len(topics[one].partitions), 1, retention) for one in topic_names}


TopicAdmin.inspect_topics = inspect_topics


def stop_at_the_end(*_):
    if next(processed) == last:
        app.stop()


# Without changelog topics it does less than it would in production. Messages are keyed by host, so none is regrouped.
app = Application(
    servers,
    consumer_group=uuid4().hex,
    auto_offset_reset="earliest",
    auto_create_topics=False,
    use_changelog_topics=False,
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    on_message_processed=stop_at_the_end,
    loglevel="ERROR",
)
topic = app.topic(
    name,
    key_deserializer="str",
    timestamp_extractor=lambda row, *_: round(datetime.fromisoformat(row["ts"]).timestamp() * 1000),
)
rows = app.dataframe(topic).filter(lambda row: row["metric"] == "heap")
rows.tumbling_window(timedelta(minutes=1)).agg(n=Count(), mean=Mean("value")).final().sink(Lines())
app.run()
