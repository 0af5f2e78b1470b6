"""The analyses that `aggregate` and `alert` nodes stand for. Each follows from its own pipeline alone."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated

from pydantic import Field, ValidationError

from tsbaseline.config.analyses import Analysis
from tsbaseline.config.events import EventRule, Severity
from tsbaseline.config.fields import Names, PositiveSpan, Section, Span, Text
from tsbaseline.config.flow import Feeds, fed_by, parse_flow
from tsbaseline.config.pipelines import NodeError, Pipeline
from tsbaseline.config.triggers import DataTrigger, TriggerSettings
from tsbaseline.schedule.durations import Duration

_LOADED_TABLES = ("task_runs", "dependencies")
# Texts, quoted names and comments come first, so that nothing inside them is taken for the table.
_INPUT = re.compile(r"""'[^']*'|"[^"]*"|--.*|(\b(?:from|join)\s+)input\b|(?<!\.)\b(input)(?=\.)""", re.IGNORECASE)


class _Windowed(Section):
    time: Annotated[Text | None, Field(description="The time column; by default ts, or the only one")] = None
    keep: Annotated[PositiveSpan | None, Field(description="How long incoming rows are kept for late ones")] = None


class AggregateSettings(_Windowed):
    trigger: Annotated[TriggerSettings, Field(description="What a window is: any trigger of an analysis")]
    sql: Annotated[Text, Field(description="A SELECT over one window's rows, which are called input or window_rows")]
    partition_by: Annotated[Names, Field(description="Columns whose values each get their own windows")] = ()
    wait: Annotated[Span, Field(description="How long after its end a window is computed")] = Duration()
    empty: Annotated[bool, Field(description="Whether a period without rows is a window too")] = False

    def analysis(self) -> Analysis:
        sql = _INPUT.sub(lambda match: f"{match[1] or ''}window_rows" if match[1] or match[2] else match[0], self.sql)
        return Analysis(trigger=self.trigger, sql=sql, partition_by=self.partition_by, wait=self.wait, empty=self.empty)


class AlertSettings(_Windowed):
    when: Annotated[Text, Field(description="A SQL condition on one row that raises the event")]
    by: Annotated[Names, Field(description="Columns whose values each get their own event")] = ()
    clear: Annotated[Text | None, Field(description="What a row must also meet to recover the event")] = None
    severity: Annotated[Severity, Field(description="How serious the event is")] = "warning"
    message: Annotated[Text | None, Field(description="The event's text, with {column} fields")] = None
    notify: Annotated[Names, Field(description="The channels to tell")] = ()
    ack: Annotated[bool, Field(description="Whether the event needs acknowledging")] = False

    def analysis(self) -> Analysis:
        rule = EventRule(**{key: getattr(self, key) for key in EventRule.model_fields})
        return Analysis(
            trigger=DataTrigger(kind="data"), sql="SELECT * FROM window_rows", partition_by=self.by, event=rule
        )


_SETTINGS: dict[str, type[AggregateSettings | AlertSettings]] = {"aggregate": AggregateSettings, "alert": AlertSettings}


@dataclass(frozen=True)
class Generated:
    """`inbox` is the table for the node's rows; there is none if it reads the results of an `aggregate` in place.

    `sink` is the `table` node whose table holds the results. Without one they are working rows too.
    """

    analysis: Analysis
    inbox: str | None
    sink: str | None
    keep: Duration | None

    @property
    def output(self) -> str:
        return self.analysis.into or ""


def analysis_name(pipeline: str, node: str) -> str:
    return f"{pipeline}.{node}"


def _working_table(pipeline: str, node: str, purpose: str) -> str:
    name = analysis_name(pipeline, node)
    # The digest tells a_b.c from a.b_c, and long names apart.
    return f"pipe_{re.sub(r'[.-]', '_', name.lower())[:44]}_{purpose}_{sha256(name.encode()).hexdigest()[:8]}"


def generate(name: str, pipeline: Pipeline, input_tables: Collection[str]) -> Iterator[tuple[str, Generated]]:
    """By analysis name. What is at fault is left out, for building the pipeline to report: it must stop no other."""
    try:
        feeds = parse_flow(name, pipeline)
    except NodeError:
        return
    results: dict[str, str] = {}
    for node, givers in feeds.items():
        given = pipeline.nodes[node]
        if given.type not in _SETTINGS:
            continue
        try:
            settings = _SETTINGS[given.type](**given.options)
        except ValidationError:
            continue
        is_aggregate = isinstance(settings, AggregateSettings)
        sink = _own_sink(pipeline, feeds, node, input_tables) if is_aggregate else None
        into = pipeline.nodes[sink].options["table"] if sink else _working_table(name, node, "out")
        inbox = None if len(givers) == 1 and givers[0] in results else _working_table(name, node, "in")
        keys = {"source": inbox or results[givers[0]], "into": into, "time": settings.time, "enabled": pipeline.enabled}
        if is_aggregate:
            results[node] = into
        yield (
            analysis_name(name, node),
            Generated(settings.analysis().model_copy(update=keys), inbox, sink, settings.keep),
        )


def _own_sink(pipeline: Pipeline, feeds: Feeds, node: str, input_tables: Collection[str]) -> str | None:
    """A `table` sink that gets nothing but this node's results."""
    tables = {
        sink: table.lower()
        for sink, given in pipeline.nodes.items()
        if given.type == "table" and feeds[sink] and isinstance(table := given.options.get("table"), str)
    }
    shared = {*_LOADED_TABLES, *map(str.lower, input_tables), ""}
    for sink in sorted(tables.keys() & fed_by(feeds, node)):
        if len(feeds[sink]) == 1 and tables[sink] not in shared and list(tables.values()).count(tables[sink]) == 1:
            return sink
    return None
