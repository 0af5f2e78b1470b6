"""The backward pass: how long before its instance's limit each task in scope must start."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsbaseline.baselines.arrays import Frontier, Ints, bounds_of, firsts, members
from tsbaseline.baselines.plan import Plan

_POINTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Points:
    """One entry for each node in the scope of each watch. `lead` is its runtime plus the longest way on."""

    watch: Ints
    node: Ints
    lead: Ints


def backward_pass(plan: Plan) -> Iterator[Points]:
    """In portions of whole watches, since overlapping scopes can add up to far more points than nodes."""
    count = len(plan.watches)
    goal_bounds = bounds_of(plan.goal_watch, count)
    start, size = 0, max(1, _POINTS_AT_ONCE // int(np.bincount(plan.nodes.cohort).max()))
    while start < count:
        end = min(start + size, count)
        goals = slice(goal_bounds[start], goal_bounds[end])
        points = _walk(plan, plan.goal_watch[goals], plan.goal_node[goals])
        yield points
        start, size = end, max(1, min(8 * size, size * _POINTS_AT_ONCE // len(points.node)))


def _walk(plan: Plan, watch: Ints, node: Ints) -> Points:
    nodes, count = plan.nodes, len(plan.watches)
    frontier, found = Frontier(), []
    frontier.push(nodes.level[node], node * count + watch, np.zeros(len(node), dtype=np.int64))
    for _, (key, lead) in frontier:
        order = np.argsort(key)
        first = np.flatnonzero(firsts(key[order]))
        node, watch = np.divmod(key[order[first]], count)
        lead = np.maximum.reduceat(lead[order], first) + plan.prediction.runtime[node]
        found.append((watch, node, lead))
        point, edge = members(nodes.bounds, node)
        upstream = nodes.upstream[edge]
        frontier.push(nodes.level[upstream], upstream * count + watch[point], lead[point])
    return Points(*np.concatenate(found, axis=1))


def one_per_task(plan: Plan, points: Points) -> Points:
    """A task that is reached twice counts at its latest business time, with its earliest limit."""
    nodes = plan.nodes
    _, which, counts = np.unique(nodes.cohort * len(plan.graph) + nodes.task, return_inverse=True, return_counts=True)
    keep = (counts == 1)[which][points.node]
    twice = np.flatnonzero(~keep)
    watch, node = points.watch[twice], points.node[twice]
    order = np.lexsort((-points.lead[twice], -nodes.due[node], nodes.task[node], watch))
    keep[twice[order][firsts(watch[order], nodes.task[node[order]])]] = True
    return Points(points.watch[keep], points.node[keep], points.lead[keep])
