"""Front-to-back orders that differ for people who interact (section 4.1), and the best of them.

Two orders are the same if they agree on every edge of the graph, so the distinct ones are its acyclic orientations.
Eq. 3 counts those rightly only where cliques share single nodes and form no ring.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kinpose.assembly.order import Pair, front_to_back

MOST_ORDERS = 5040  # All those of seven people who each touch the rest.

Reach = tuple[int, ...]  # For each person, a bit for themselves and for everybody known to stand behind them.


def groups(count: int, edges: Collection[Pair], *, cyclic: bool = False) -> list[list[int]]:
    """The connected sets of people or, if `cyclic`, the sets within which directed edges lead from each to all."""
    graph = coo_array((np.ones(len(edges)), np.array(list(edges), int).reshape(-1, 2).T), (count, count))
    members: dict[int, list[int]] = {}
    for person, label in enumerate(connected_components(graph, connection="strong" if cyclic else "weak")[1]):
        members.setdefault(label, []).append(person)
    return list(members.values())


def distinct_orders(count: int, edges: Sequence[Pair], forced: Collection[Pair] = ()) -> Iterator[tuple[Pair, ...]]:
    """Each distinct order, as its edges turned to run from front to back. It keeps to the `forced` ones."""
    stack: list[tuple[Reach, tuple[Pair, ...]]] = [(_start(count, forced), ())]
    while stack:
        reach, turned = stack.pop()
        if len(turned) == len(edges):
            yield turned
        else:
            stack += [(further, (*turned, way)) for way, further in _ways(reach, edges[len(turned)])]


def count_orders(count: int, edges: Sequence[Pair], forced: Collection[Pair] = (), limit: int = 10**6) -> int:
    """How many `distinct_orders` there are, or `limit` if more. It is quick where edges come in a sweep."""
    last_edge = {person: index for index, edge in enumerate(edges) for person in edge}
    ways = Counter([_start(count, forced)])
    for index, edge in enumerate(edges):
        # Once all of somebody's edges are turned, orders that differ only in that person have the same future.
        open_ended = sum(1 << person for person, last in last_edge.items() if last > index)
        earlier, ways = ways, Counter()
        for reach, times in earlier.items():
            for _, further in _ways(reach, edge):
                ways[tuple(bits & open_ended if open_ended >> p & 1 else 0 for p, bits in enumerate(further))] += times
        if ways.total() >= limit:
            return limit
    return ways.total()


def _start(count: int, forced: Collection[Pair]) -> Reach:
    """A forced edge that would close a cycle is left free."""
    reach = tuple(1 << person for person in range(count))
    for edge in forced:
        reach = dict(_ways(reach, edge)).get(edge, reach)
    return reach


def _ways(reach: Reach, edge: Pair) -> Iterator[tuple[Pair, Reach]]:
    """The one or two ways to turn an edge without closing a cycle."""
    for front, back in (edge, edge[::-1]):
        if not reach[back] >> front & 1:
            yield (front, back), tuple(bits | reach[back] if bits >> front & 1 else bits for bits in reach)


def best_order(nearness: Sequence[float], leads: Mapping[Pair, float]) -> list[int]:
    """Like `front_to_back`, but the order gives up the least sum of leads. Only pairs on a cycle need any search."""
    wishes = {(pair if lead >= 0 else pair[::-1]): abs(lead) for pair, lead in leads.items()}
    tangles = groups(len(nearness), wishes, cyclic=True)
    place = {person: (number, index) for number, tangle in enumerate(tangles) for index, person in enumerate(tangle)}
    within: list[dict[Pair, float]] = [{} for _ in tangles]
    settled = {}
    for (front, back), strength in wishes.items():
        if place[front][0] == place[back][0]:
            within[place[front][0]][place[front][1], place[back][1]] = strength
        else:
            settled[front, back] = 1.0
    for tangle, local in zip(tangles, within, strict=True):
        settled |= {(tangle[front], tangle[back]): 1.0 for front, back in _untangled(len(tangle), local)}
    return front_to_back(nearness, settled)


def _untangled(count: int, wishes: Mapping[Pair, float]) -> Sequence[Pair]:
    if 2 ** (count - 1) <= MOST_ORDERS:  # Even a tree has this many.
        orders = list(islice(distinct_orders(count, list(wishes)), MOST_ORDERS + 1))
        if len(orders) <= MOST_ORDERS:
            return max(orders, key=lambda order: sum(wishes.get(edge, 0) for edge in order))
    place = _improved(front_to_back([0] * count, wishes), wishes)
    return [(a, b) if place[a] < place[b] else (b, a) for a, b in wishes]


def _improved(order: list[int], wishes: Mapping[Pair, float]) -> dict[int, float]:
    """The bounded search: each person in turn moves to their best place among their neighbours, for a few rounds."""
    place = {person: float(index) for index, person in enumerate(order)}
    gains: dict[int, dict[int, float]] = {person: {} for person in order}  # Of stepping behind each neighbour.
    for (front, back), strength in wishes.items():
        gains[front][back], gains[back][front] = -strength, strength
    for _ in range(4):
        for person in order:
            others = sorted(gains[person], key=place.__getitem__)
            worth = np.cumsum([0, *(gains[person][other] for other in others)])
            marks = [place[others[0]] - 2, *(place[other] for other in others), place[others[-1]] + 2]
            if worth.max() > worth[sum(place[other] < place[person] for other in others)] + 1e-9:
                place[person] = (marks[worth.argmax()] + marks[worth.argmax() + 1]) / 2
        order = sorted(order, key=place.__getitem__)
        place = {person: float(index) for index, person in enumerate(order)}
    return place
