"""Exact inference on a tree of discrete states: samples, and the best assignment through any one state (eq. 1)."""

from dataclasses import dataclass

import numpy as np

from kinpose._utils.kernels import kernel
from kinpose.core.geometry import Floats, Ints


@dataclass(frozen=True)
class Tree:
    """Log potentials. A state that a node lacks has a unary of minus infinity."""

    parents: Ints  # (nodes,), with -1 for the root.
    order: Ints  # The root first, and each parent before its children.
    unaries: Floats  # (nodes, states)
    links: Floats  # (nodes, the parent's states, states). The root's are not read.

    def sample(self, count: int, rng: np.random.Generator, temperature: float = 1) -> Ints:
        """Draw (count, nodes) states from the exact distribution, with all potentials divided by `temperature`."""
        links = self.links / temperature
        below = _gather(self.parents, self.order, self.unaries / temperature, links, False)
        return _draw(self.parents, self.order, below, links, rng.random((count, len(self.parents))))

    def best(self) -> Ints:
        """Return the best (nodes,) assignment."""
        root = self.order[:1]
        below = _gather(self.parents, self.order, self.unaries, self.links, True)
        return np.asarray(self.best_through(root, below[root].argmax(axis=1))[0])

    def best_through(self, nodes: Ints, states: Ints) -> Ints:
        """Return, for each node and state given, the best assignment in which that node has that state."""
        return _best_through(self.parents, self.order, self.unaries, self.links, nodes, states)


@kernel
def _gather(parents: Ints, order: Ints, unaries: Floats, links: Floats, best: bool) -> Floats:
    """Run the upward pass: max-sum if `best`, or else sum-product in logs."""
    below = unaries.copy()
    for node in order[:0:-1]:
        parent = parents[node]
        for above in range(below.shape[1]):
            if below[parent, above] > -np.inf:
                top, total = -np.inf, 0.0
                for state in range(below.shape[1]):
                    top = max(top, links[node, above, state] + below[node, state])
                if not best and top > -np.inf:
                    for state in range(below.shape[1]):
                        total += np.exp(links[node, above, state] + below[node, state] - top)
                    top += np.log(total)
                below[parent, above] += top
    return below


@kernel
def _draw(parents: Ints, order: Ints, below: Floats, links: Floats, uniforms: Floats) -> Ints:
    drawn, states = np.zeros(uniforms.shape, np.int64), below.shape[1]
    for node in order:
        root = parents[node] < 0
        shares = np.zeros((states, states))  # Summed along a row when its parent state first comes up.
        for sample in range(len(drawn)):
            above = 0 if root else drawn[sample, parents[node]]
            if shares[above, -1] == 0:
                top, total = -np.inf, 0.0
                for state in range(states):
                    shares[above, state] = below[node, state] + (0.0 if root else links[node, above, state])
                    top = max(top, shares[above, state])
                for state in range(states):
                    total += np.exp(shares[above, state] - top)
                    shares[above, state] = total
            while shares[above, drawn[sample, node]] <= uniforms[sample, node] * shares[above, -1]:
                drawn[sample, node] += 1
    return drawn


@kernel
def _best_through(parents: Ints, order: Ints, unaries: Floats, links: Floats, nodes: Ints, states: Ints) -> Ints:
    found = np.zeros((len(nodes), len(parents)), np.int64)
    for row in range(len(nodes)):
        held = unaries.copy()
        for state in range(held.shape[1]):
            if state != states[row]:
                held[nodes[row], state] = -np.inf
        below = _gather(parents, order, held, links, True)
        for node in order:
            top = -np.inf
            for state in range(held.shape[1]):
                link = 0.0 if parents[node] < 0 else links[node, found[row, parents[node]], state]
                if below[node, state] + link > top:
                    found[row, node], top = state, below[node, state] + link
    return found
