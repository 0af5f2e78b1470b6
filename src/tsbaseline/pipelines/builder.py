"""Check a pipeline along every edge and compile it. Nothing is written, and no server is asked."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property

from pydantic import ValidationError

from tsbaseline.config.flow import Feeds, fed_by, parse_flow
from tsbaseline.config.loading import problem_of
from tsbaseline.config.pipeline_analyses import analysis_name
from tsbaseline.config.pipelines import TYPE_WORDS, distinct_names
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, QueryError, did_you_mean
from tsbaseline.pipelines.api import Context, Module, NodeError, Schema, Sink, Source, Step
from tsbaseline.pipelines.compiled import Compiled, Node, Segment
from tsbaseline.pipelines.modules.table import TableSource
from tsbaseline.pipelines.modules.windows import Windowed
from tsbaseline.pipelines.registry import module_for, role_of
from tsbaseline.pipelines.schemas import joined
from tsbaseline.pipelines.table_checks import check_results_table, check_sink_table, refuse_loops
from tsbaseline.store import Store, open_store


def build(settings: Settings, name: str, store: Store | None = None) -> Compiled:
    """Raises NodeError. Without a store, only the built-in tables are known. The result does not hold on to it."""
    if name not in settings.pipelines:
        raise ConfigError(f"there is no pipeline {name!r}{did_you_mean(name, settings.pipelines)}")
    with ExitStack() as cleanup:
        return Builder(settings, name, store, cleanup, parse_flow(name, settings.pipelines[name])).compiled()


def check_pipelines(store: Store | None, settings: Settings) -> list[str]:
    """The first fault of each enabled pipeline."""
    problems = []
    for name in (name for name, pipeline in settings.pipelines.items() if pipeline.enabled):
        try:
            build(settings, name, store)
        except NodeError as error:
            problems.append(f"{settings.file or 'configuration'}: {error}")
    return problems


class Builder:
    def __init__(self, settings: Settings, name: str, store: Store | None, cleanup: ExitStack, feeds: Feeds) -> None:
        self.settings, self.name, self.store, self.cleanup = settings, name, store, cleanup
        self.pipeline = settings.pipelines[name]
        self.feeds = feeds
        self.nodes: dict[str, Node] = {}
        # The edges along which rows are moved. On the others, the engine reads or writes a table in place.
        self.moved = dict(self.feeds)

    @cached_property
    def binding_store(self) -> Store:
        if self.store:
            return self.store
        empty = open_store("duckdb:///:memory:", folder=self.settings.folder, timezone=self.settings.timezone)
        return self.cleanup.enter_context(closing(empty))

    def compiled(self) -> Compiled:
        for node in self.feeds:
            with self._blaming(node):
                module = self._module(node)
                self._check_place(node, module)
                self.nodes[node] = self._node(node, module)
        refuse_loops(self.settings, self.name)
        edges = [(giver, taker) for taker, givers in self.feeds.items() for giver in givers]
        starts = [node for node in self.nodes.values() if node.output and not isinstance(node.module, Step)]
        segments = [segment for node in starts if (segment := self._segment(node, self.moved)).nodes]
        return Compiled(self.name, self.nodes, edges, segments, self.pipeline.parallelism)

    @contextmanager
    def _blaming(self, node: str) -> Iterator[None]:
        try:
            yield
        except NodeError:
            raise
        except (ConfigError, QueryError, ValueError) as error:
            raise NodeError(str(error), self.name, node) from None

    def _module(self, node: str) -> Module:
        given = self.pipeline.nodes[node]
        context = Context(self.name, node, self.pipeline.schemas, self.settings.folder, self.settings.zone)
        try:
            kind = module_for(given.type, has_inputs=bool(self.feeds[node]))
        except ConfigError as error:
            raise context.mistake("type", str(error)) from None
        try:
            module = kind(kind.Settings.model_validate(given.options))
        except ValidationError as error:
            # A misspelt key explains a missing one.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            problem = problem_of(fault, kind.Settings, secret=True)
            raise context.mistake(".".join(map(str, fault["loc"])), problem) from None
        is_parallel = isinstance(module, Source) and module.parallel
        module.context = replace(context, parallelism=self.pipeline.parallelism if is_parallel else 1)
        self.cleanup.callback(module.close)
        return module

    def _node(self, name: str, module: Module) -> Node:
        node, store = Node(name, self.pipeline.nodes[name].type, role_of(type(module)), module), self.store
        if isinstance(module, Source):
            context = replace(module.context, reading=(lambda: nullcontext(store)) if store else None)
            return replace(node, output=_sound(module.schema(context)))
        given = joined({giver: self.nodes[giver].output or {} for giver in self.feeds[name]})
        node = replace(node, input=given)
        if isinstance(module, Step):
            return replace(node, output=_sound(module.schema(given)))
        assert isinstance(module, Sink)
        module.check(given)
        if isinstance(module, Windowed):
            return self._windowed(node, module)
        if module.table and self.moved[name]:
            check_sink_table(module, given, self.settings, store)
        return node

    def _windowed(self, node: Node, module: Windowed) -> Node:
        analysis = analysis_name(self.name, node.name)
        generated = self.settings.generated[analysis]
        if generated.inbox is None:
            self.moved[node.name] = []
        elif hidden := [column for column in node.input or () if column.startswith("_")]:
            raise ConfigError(f"its columns cannot start with '_'; rename {hidden[0]!r} in a sql step")
        if generated.sink:
            self.moved[generated.sink] = []
            check_results_table(self.name, node.name, self.settings, self.store)
        output = module.bind(self.binding_store, self.settings, node.input or {})
        return replace(node, output=output, analysis=analysis)

    def _check_place(self, node: str, module: Module) -> None:
        role, kind = role_of(type(module)), self.pipeline.nodes[node].type
        givers, takers = self.feeds[node], fed_by(self.feeds, node)
        if role == "source" and givers:
            raise ConfigError(f"{kind} is a source, so {givers[0]} cannot flow into it")
        if role != "source" and not givers:
            raise ConfigError(f"nothing flows into this {role}; put a source before it")
        if role == "sink" and takers:
            raise ConfigError(f"{kind} is a sink here, so it cannot flow on to {takers[0]}; join sinks with '|'")
        if role != "sink" and not takers:
            raise ConfigError(f"the rows of this {role} go nowhere; put a sink after it")

    def _segment(self, start: Node, feeds: Feeds) -> Segment:
        giving, reached = {start.name}, {}
        for name, givers in feeds.items():
            if within := [giver for giver in givers if giver in giving]:
                reached[name] = within
                if isinstance(self.nodes[name].module, Step):
                    giving.add(name)
        if start.analysis:
            reader = TableSource.of(self.settings.generated[start.analysis].output, start.output or {})
            reader.context = start.module.context
            start = replace(start, role="source", module=reader, input=None)
        return Segment(start, [self.nodes[name] for name in reached], reached)


def _sound(schema: Schema) -> Schema:
    if not schema:
        raise ConfigError("it gives no columns")
    for column, word in distinct_names(dict(schema)).items():
        if word not in TYPE_WORDS:
            raise ConfigError(f"column {column!r} has the type {word!r}, not one of {', '.join(TYPE_WORDS)}")
    return dict(schema)
