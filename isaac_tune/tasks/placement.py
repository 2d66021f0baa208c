"""Which nodes tasks fit on, and in words why they do not. Nothing here asks the cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isaac_tune.resources import SMALLEST_AMOUNT, NodeInfo, Resources
from isaac_tune.tasks.spec import Node, Task
from isaac_tune.text import did_you_mean

_MOST_STEPS = 20_000
_MOST_LISTED = 20
_SLACK = SMALLEST_AMOUNT / 10


@dataclass(frozen=True)
class Demand:
    cpus: float
    gpus: float
    memory: int
    node: Node
    name: str = field(default="", compare=False)

    @classmethod
    def of(cls, task: Task, in_gang: bool) -> Demand:
        """Unless it says otherwise, a queued task waits for one CPU. A gang runs at once anyway, so it needs none."""
        usual_cpus = 0.0 if in_gang else 1.0
        cpus = usual_cpus if task.num_cpus is None else task.num_cpus
        return cls(cpus, task.num_gpus, task.memory, task.node, task.name)

    @property
    def is_pinned(self) -> bool:
        return bool(self.node.wanted_host or self.node.wanted_id)

    def __str__(self) -> str:
        memory = f", with {self.memory / 2**30:.3g} GiB" if self.memory else ""
        amounts = f"{Resources(self.cpus, self.gpus)}{memory}"
        if self.node.wanted_host:
            return f"{amounts} on {self.node.wanted_host}"
        if self.node.wanted_id:
            return f"{amounts} on node {self.node.wanted_id}"
        return amounts


def matching_nodes(wanted: Node, nodes: Sequence[NodeInfo]) -> list[NodeInfo]:
    """One host may run several nodes. Either the wanted name or the node's name may lack the domain."""
    if wanted.wanted_id:
        return [node for node in nodes if node.id == wanted.wanted_id]
    if not wanted.wanted_host:
        return list(nodes)
    host = wanted.wanted_host.lower()
    exact = [node for node in nodes if node.hostname.lower() == host]
    if exact:
        return exact
    return [node for node in nodes if _differ_only_in_domain(node.hostname.lower(), host)]


def _differ_only_in_domain(first: str, second: str) -> bool:
    """Whether one host name is the other without its domain."""
    return first.partition(".")[0] == second or second.partition(".")[0] == first


class _Room(NamedTuple):
    cpus: float
    memory: float
    gpus: tuple[float, ...]
    """What is left of each GPU, least first: a share is never taken from two."""

    @classmethod
    def of(cls, node: NodeInfo) -> _Room:
        return cls(node.cpus, node.memory, (node.gpus % 1, *[1.0] * int(node.gpus)))

    def without(self, demand: Demand) -> _Room | None:
        if demand.cpus > self.cpus + _SLACK or demand.memory > self.memory or demand.gpus > len(self.gpus):
            return None
        gpus = list(self.gpus)
        for part in [1.0] * int(demand.gpus) or [demand.gpus]:
            with_room = [gpu for gpu, left in enumerate(gpus) if part <= left + _SLACK]
            if not with_room:
                return None
            tightest = with_room[0]
            gpus[tightest] = round(gpus[tightest] - part, 4)
        return _Room(round(self.cpus - demand.cpus, 4), self.memory - demand.memory, tuple(sorted(gpus)))


class Undecided(Exception):
    """There are too many arrangements to try them all."""


def arrange(demands: Sequence[Demand], nodes: Sequence[NodeInfo]) -> list[str] | None:
    """A node id for each demand, such that all fit at once, or None if there is no such choice. Raises `Undecided`."""
    places = {node.id: place for place, node in enumerate(nodes)}
    pins = {demand.node for demand in demands}
    allowed = {pin: {places[node.id] for node in matching_nodes(pin, nodes)} for pin in pins}
    kinds = [tuple(place in group for group in allowed.values()) for place in range(len(nodes))]
    hardest_first = sorted(
        enumerate(demands),
        key=lambda entry: (len(allowed[entry[1].node]), -entry[1].gpus, -entry[1].cpus, -entry[1].memory),
    )

    def moves(rooms: tuple[_Room, ...], demand: Demand) -> Iterator[tuple[int, tuple[_Room, ...]]]:
        # Of nodes that nothing tells apart, one is enough to try.
        unlike = {(kinds[place], rooms[place]): place for place in sorted(allowed[demand.node], reverse=True)}
        for place in sorted(unlike.values()):
            if (left := rooms[place].without(demand)) is not None:
                yield place, (*rooms[:place], left, *rooms[place + 1 :])

    path = [moves(tuple(map(_Room.of, nodes)), hardest_first[0][1])]
    chosen = [""] * len(demands)
    seen = set()
    for _ in range(_MOST_STEPS + len(demands)):
        if (move := next(path[-1], None)) is None:
            path.pop()
            if not path:
                return None
            continue
        place, rooms = move
        chosen[hardest_first[len(path) - 1][0]] = nodes[place].id
        if len(path) == len(demands):
            return chosen
        state = (len(path), frozenset(Counter(zip(kinds, rooms, strict=True)).items()))
        if state not in seen:
            seen.add(state)
            path.append(moves(rooms, hardest_first[len(path)][1]))
    raise Undecided


def why_impossible(demands: Sequence[Demand], nodes: Sequence[NodeInfo], growing: bool) -> str | None:
    """Why these can never run together. A cluster that grows may get any host, but never a node id known before."""
    for demand in demands:
        reason = _why_alone_impossible(demand, nodes)
        growth_may_help = growing and not demand.node.wanted_id
        if reason and not growth_may_help:
            return reason
    try:
        if growing or len(demands) == 1 or arrange(demands, nodes):
            return None
    except Undecided:
        return None
    return (
        f"the gang can never run all at once: {describe_demands(demands)}. "
        "Ask for less, add nodes, or set `concurrent: false` to queue the tasks."
    )


def _why_alone_impossible(demand: Demand, nodes: Sequence[NodeInfo]) -> str | None:
    candidates = matching_nodes(demand.node, nodes)
    if not candidates and (host := demand.node.wanted_host):
        hint = did_you_mean(host, [node.hostname for node in nodes]) or " Name one that it has."
        return f"{demand.name} asks for the host {host!r}, which the cluster does not have.{hint}"
    if not candidates:
        return f"{demand.name} asks for the node {demand.node.wanted_id}, which is unknown or dead. Name a live one."
    if any(_Room.of(node).without(demand) for node in candidates):
        return None
    if demand.gpus and not any(node.gpus for node in nodes):
        return f"{demand.name} asks for {demand}, but the cluster has no GPU. Add a node with one, or ask for none."
    where = "that node" if demand.is_pinned else "any node"
    return f"{demand.name} asks for {demand}, more than {where} has. Ask for less, or use a larger node."


def describe_demands(demands: Sequence[Demand]) -> str:
    return "; ".join(_first([f"{demand.name} needs {demand}" for demand in demands]))


def describe_nodes(nodes: Sequence[NodeInfo]) -> str:
    return "\n".join(f"  {line}" for line in _first([f"{node}, node_id {node.id}" for node in nodes]))


def _first(items: list[str]) -> list[str]:
    return items if len(items) <= _MOST_LISTED else [*items[:_MOST_LISTED], f"and {len(items) - _MOST_LISTED} more"]
