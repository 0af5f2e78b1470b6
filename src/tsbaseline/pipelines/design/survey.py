"""The nodes, edges, columns and faults of a pipeline that need not be valid. No file is read and no server is asked."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from tsbaseline.config.flow import Feeds, parse_flow
from tsbaseline.config.loading import problem_of, settings_from, variables_under
from tsbaseline.config.pipelines import MOST_NODES, NodeError, Pipeline
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError
from tsbaseline.pipelines.builder import Builder
from tsbaseline.pipelines.compiled import Role
from tsbaseline.pipelines.design.flow_edits import Edge, Flow, edges_of
from tsbaseline.pipelines.registry import module_for, role_of
from tsbaseline.pipelines.table_checks import refuse_loops
from tsbaseline.store import Store


@dataclass(frozen=True)
class Fault:
    """`key` is a key of the node, or without a node one of the pipeline."""

    node: str | None
    key: str | None
    message: str


@dataclass
class DrawnNode:
    """`role` is null for an unknown type, and the columns are null where a fault hides them."""

    name: str
    type: str | None
    role: Role | None = None
    input: dict[str, str] | None = None
    output: dict[str, str] | None = None


@dataclass
class Survey:
    nodes: list[DrawnNode]
    edges: list[Edge]
    problems: list[Fault] = field(default_factory=list)


def table_at(values: Mapping[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := values.get(key), dict) else {}


def flow_of(values: Mapping[str, Any]) -> Flow:
    flow = values.get("flow")
    return flow if isinstance(flow, str) else [str(text) for text in flow] if isinstance(flow, list | tuple) else []


def survey(
    settings: Settings, name: str, values: Mapping[str, Any], store: Store, environment: Mapping[str, str]
) -> Survey:
    """As if `values` were the section `[pipelines.NAME]` of these settings."""
    given = table_at(values, "nodes")
    if len(given) > MOST_NODES:
        raise InputError(f"a pipeline has at most {MOST_NODES} nodes")
    found = Survey([], edges_of(flow_of(values), given))
    takers = {taker for _, taker in found.edges}
    for node in given:
        kind = table_at(given, node).get("type")
        found.nodes.append(drawn := DrawnNode(node, kind if isinstance(kind, str) else None))
        with suppress(ConfigError):
            drawn.role = role_of(module_for(drawn.type or "", has_inputs=node in takers))
    if pipeline := _salvaged(name, values, environment, found.problems):
        feeds = _feeds(name, pipeline, found)
        with ExitStack() as cleanup:
            placed = _placed(settings, name, pipeline, feeds, found.problems)
            _Surveyor(placed, name, store, cleanup, feeds).fill(found, pipeline)
    found.problems = list(dict.fromkeys(found.problems))
    return found


def _salvaged(
    name: str, values: Mapping[str, Any], environment: Mapping[str, str], faults: list[Fault]
) -> Pipeline | None:
    """Without the keys, nodes and schemas that are at fault, and with what the environment adds."""
    kept = {**values, "flow": flow_of(values)} | {key: dict(table_at(values, key)) for key in ("nodes", "schema")}
    try:
        Pipeline.model_validate(values)
    except ValidationError as error:
        for fault in error.errors():
            path = [str(step) for step in fault["loc"] if step != "[key]"]
            node = path[1] if path[0] == "nodes" and path[1:] else None
            problem = problem_of(fault, Pipeline, secret=True)
            faults.append(Fault(node, ".".join(path[2:] if node else path) or None, problem))
            if path[0] in ("nodes", "schema") and path[1:]:
                kept[path[0]].pop(path[1], None)
            elif path[0] != "flow":
                kept.pop(path[0], None)
    if not kept.get("nodes"):
        return None
    own = {variable: environment[variable] for variable in variables_under(("pipelines", name), environment).values()}
    try:
        return settings_from({"pipelines": {name: kept}}, environment=own).pipelines[name]
    except ConfigError as error:
        faults.append(Fault(None, None, str(error).removeprefix("configuration: ")))
        return None


def _feeds(name: str, pipeline: Pipeline, found: Survey) -> Feeds:
    """Of every node that is neither in a cycle nor after one, in order."""
    feeds: dict[str, list[str]] = {node.name: [] for node in found.nodes}
    for giver, taker in found.edges:
        feeds[taker].append(giver)
    try:
        parse_flow(name, pipeline.model_copy(update={"nodes": dict.fromkeys(feeds)}))
    except NodeError as error:
        if error.node is None:
            found.problems.append(Fault(None, error.key, error.problem))
    sorter, ordered = TopologicalSorter(feeds), list[str]()
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        found.problems += [Fault(node, None, f"the flow has a cycle: {' -> '.join(cycle)}") for node in cycle]
    while ready := sorter.get_ready():
        ordered += ready
        sorter.done(*ready)
    return {node: feeds[node] for node in ordered}


def _placed(settings: Settings, name: str, pipeline: Pipeline, feeds: Feeds, faults: list[Fault]) -> Settings:
    """The settings with the connected part of the pipeline, from which its analyses follow."""
    known = pipeline.nodes
    edges = [(giver, taker) for taker in feeds if taker in known for giver in feeds[taker] if giver in known]
    nodes = {node: known[node] for edge in edges for node in edge}
    part = pipeline.model_copy(update={"nodes": nodes, "flow": tuple(map("->".join, edges))})
    others = {key: each for key, each in settings.pipelines.items() if key.lower() != name.lower()}
    values = {
        "timezone": settings.timezone,
        "tables": settings.tables,
        "analyses": {key: each for key, each in settings.analyses.items() if key not in settings.generated},
        "pipelines": others | {name: part},
    }
    try:
        return settings_from(values | {"channels": settings.channels})
    except ConfigError as error:
        key, _, problem = str(error).removeprefix("configuration: ").partition(": ")
        node = key.removeprefix(f"pipelines.{name}.nodes.").removesuffix(".notify")
        faults.append(Fault(node, "notify", problem) if node in nodes else Fault(None, None, f"{key}: {problem}"))
        return settings_from(values | {"analyses": {}})


class _Surveyor(Builder):
    """Goes on after a fault. A node whose input is unknown has only its own keys checked."""

    def fill(self, found: Survey, pipeline: Pipeline) -> None:
        self.pipeline, self._faults = pipeline, found.problems
        linked = {node for edge in found.edges for node in edge}
        for name in (name for name in self.feeds if name in pipeline.nodes):
            if name not in linked:
                self._faults.append(Fault(name, None, "this node is not in the flow; connect it or remove it"))
            with self._noting(name):
                self._try(name, found.edges if name in linked else None)
        with self._noting(""):
            refuse_loops(self.settings, self.name)
        for drawn in found.nodes:
            if node := self.nodes.get(drawn.name):
                drawn.input, drawn.output = (dict(each) if each else None for each in (node.input, node.output))

    def _try(self, name: str, edges: list[Edge] | None) -> None:
        module, givers = self._module(name), self.feeds[name]
        # What a node gives to a cycle does go somewhere.
        if edges and all(taker in self.feeds for giver, taker in edges if giver == name):
            with self._noting(name):
                self._check_place(name, module)
        is_source = role_of(type(module)) == "source"
        is_fed = givers and all(giver in self.nodes and self.nodes[giver].output for giver in givers)
        # A loose `table` may be meant as a sink, of a table that is yet to be made.
        with suppress(*(() if edges or self.pipeline.nodes[name].type != "table" else (NodeError,))):
            if is_source or is_fed:
                self.nodes[name] = self._node(name, module)

    @contextmanager
    def _noting(self, node: str) -> Iterator[None]:
        try:
            with self._blaming(node):
                yield
        except NodeError as error:
            self._faults.append(Fault(error.node or None, error.key or None, error.problem))
