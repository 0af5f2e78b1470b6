"""The order in which dbt works, among the nodes that do run."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from graphlib import CycleError, TopologicalSorter

from tsbaseline.errors import InputError
from tsbaseline.integrations.dbt import terms


class NodeGraph:
    def __init__(self, file: str, parents: Mapping[str, Sequence[str]]) -> None:
        self._parents = {node: [each for each in above if each in parents] for node, above in parents.items()}
        # A unit test names its model as its parent, but runs before it.
        self._unit_tested = {node: above for node, above in self._parents.items() if node.startswith("unit_test.")}
        for test, models in self._unit_tested.items():
            self._parents[test] = [each for model in models for each in self._parents[model]]
        try:
            self._order = list(TopologicalSorter(self._parents).static_order())
        except CycleError as error:
            raise InputError(f"{file}: its manifest has a cycle: {' -> '.join(error.args[1][:10])}") from None

    def nearest(self, kept: Set[str]) -> dict[str, set[str]]:
        """For every node, the kept nodes that it reaches upstream without passing through another kept one."""
        found: dict[str, set[str]] = {}
        for node in self._order:
            found[node] = set().union(*((each,) if each in kept else found[each] for each in self._parents[node]))
        return found

    def gates(self, built: Set[str]) -> dict[str, set[str]]:
        """The tests that each node waits for under `dbt build`, leaving out most that an upstream waits for already.

        A test holds back the nodes that lie below all of its parents.
        """
        gates: dict[str, set[str]] = defaultdict(set)
        tests: dict[frozenset[str], list[str]] = defaultdict(list)
        for test in filter(terms.is_test, built):
            if test in self._unit_tested:
                for model in self._unit_tested[test]:
                    gates[model].add(test)
            elif self._parents[test]:
                tests[frozenset(self._parents[test])].append(test)
        descent = _Descent(self._parents, [node for node in self._order if not terms.is_test(node)], built)
        for tested, alike in tests.items():
            for node in descent.first_below(tested):
                gates[node].update(alike)
        return gates


class _Descent:
    """Each node's built descendants as the bits of a number; the higher the bit, the further upstream."""

    def __init__(self, parents: Mapping[str, Sequence[str]], order: Sequence[str], built: Set[str]) -> None:
        self._by_bit: list[str] = []
        self._below: dict[str, int] = defaultdict(int)
        for node in reversed(order):
            bits = self._below[node]
            if node in built:
                bits |= 1 << len(self._by_bit)
                self._by_bit.append(node)
            for parent in parents[node]:
                self._below[parent] |= bits

    def first_below(self, nodes: Collection[str]) -> list[str]:
        """The built nodes below all of `nodes`, but not below one another."""
        left, first = -1, []
        for node in nodes:
            left &= self._below[node]
        while left:
            bit = left.bit_length() - 1
            first.append(self._by_bit[bit])
            left &= ~(self._below[first[-1]] | 1 << bit)
        return first
