"""Sequential tree-reweighted message passing (Kolmogorov, PAMI 2006), for section 6."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinpose._utils.kernels import kernel
from kinpose.core.geometry import Floats, Ints

MAX_ROUNDS = 40
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Solution:
    """A label for each node, with its energy and the dual bound."""

    labels: list[int]
    energy: float
    bound: float  # No labelling has less energy.


def minimise(unaries: Sequence[Floats], tables: Mapping[tuple[int, int], Floats]) -> Solution:
    """Minimise a pairwise energy. `tables[a, b]`, where a < b, has a row for each label of a."""
    sizes = np.array([len(unary) for unary in unaries], np.int64)
    ends = np.array(list(tables), np.int64).reshape(-1, 2)
    beliefs = np.concatenate([np.empty(0), *unaries])
    costs = np.concatenate([np.empty(0, np.float32), *(table.ravel() for table in tables.values())], dtype=np.float32)
    degrees = np.bincount(ends.ravel(), minlength=len(sizes))
    chains = np.maximum(*(np.bincount(side, minlength=len(sizes)) for side in ends.T)).clip(1)
    # Port 2 e + s is edge e as its end s sees it. Messages are stored by the port at which they arrive.
    ports, at_node = np.argsort(ends.ravel(), kind="stable"), ends.ravel()
    layout = _starts(sizes), _starts(degrees), _starts(sizes[at_node]), _starts(sizes[ends].prod(axis=1))
    labels, energy, bound = _run(beliefs, costs, ports, at_node, chains, *layout)
    return Solution(labels.tolist(), energy, bound)


def _starts(sizes: Ints) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), sizes.cumsum()])


@kernel
def _run(
    unaries: Floats,
    costs: Floats,
    ports: Ints,
    at_node: Ints,
    chains: Ints,
    label_starts: Ints,
    port_starts: Ints,
    message_starts: Ints,
    cost_starts: Ints,
) -> tuple[Ints, float, float]:
    count, messages = len(chains), np.zeros(message_starts[-1])
    labels, best_labels = np.zeros(count, np.int64), np.zeros(count, np.int64)
    best_energy, best_bound = np.inf, -np.inf
    for sweep in range(2 * MAX_ROUNDS):
        sending_side, energy, bound = sweep % 2, 0.0, 0.0
        for step in range(count):
            node = count - 1 - step if sending_side else step
            size = label_starts[node + 1] - label_starts[node]
            own_ports = ports[port_starts[node] : port_starts[node + 1]]
            belief, settled, choice = np.empty(size), np.empty(size), 0
            choice_cost = least = np.inf
            for label in range(size):
                belief[label] = settled[label] = unaries[label_starts[node] + label]
                ahead = 0.0
                for port in own_ports:
                    belief[label] += messages[message_starts[port] + label]
                    if port % 2 == sending_side:
                        ahead += messages[message_starts[port] + label]
                    else:  # That neighbour has its label by now.
                        other_size = message_starts[(port ^ 1) + 1] - message_starts[port ^ 1]
                        stride, other_stride = (1, size) if port % 2 else (other_size, 1)
                        settled[label] += costs[
                            cost_starts[port // 2] + label * stride + labels[at_node[port ^ 1]] * other_stride
                        ]
                if settled[label] + ahead < choice_cost:
                    choice, choice_cost = label, settled[label] + ahead
                least = min(least, belief[label])
            labels[node], energy, bound = choice, energy + settled[choice], bound + least
            for port in own_ports:
                if port % 2 == sending_side:
                    received = messages[message_starts[port] : message_starts[port + 1]]
                    sent = messages[message_starts[port ^ 1] : message_starts[(port ^ 1) + 1]]
                    for label in range(size):
                        settled[label] = (belief[label] - least) / chains[node] - received[label]
                    bound += _send(settled, costs[cost_starts[port // 2] :], sending_side == 1, sent)
        if energy < best_energy:
            best_labels, best_energy = labels.copy(), energy
        best_bound = max(best_bound, bound)
        if best_energy - best_bound < TOLERANCE:
            break
    return best_labels, best_energy, best_bound


@kernel
def _send(share: Floats, table: Floats, transposed: bool, message: Floats) -> float:
    """Write one message, shifted so that its minimum is 0. Returns that shift."""
    stride, other_stride = (1, len(share)) if transposed else (len(message), 1)
    lowest = np.inf
    for other in range(len(message)):
        least = np.inf
        for label in range(len(share)):
            least = min(least, share[label] + table[label * stride + other * other_stride])
        message[other], lowest = least, min(lowest, least)
    for other in range(len(message)):
        message[other] -= lowest
    return lowest
