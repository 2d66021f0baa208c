"""`isaac-tune doctor`"""

from __future__ import annotations

import argparse

from isaac_tune.text import printable

_MUST_MATCH = ("isaac_tune", "ray")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ray_address", metavar="A", help="the cluster to look at (default: the one from `ray start`)")


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.report.machine import machine_lines, versions

    print(printable("\n".join(machine_lines())), flush=True)
    from isaac_tune.cluster.connection import connect, started_cluster
    from isaac_tune.cluster.nodes import node_inventories

    if (address := options.ray_address or started_cluster()) is None:
        print("Cluster: none runs here, so a sweep would start a private Ray with this machine as its one node.")
        return 0
    ours, is_well = versions(), True
    with connect(address) as cluster:
        print(f"Nodes of {cluster.description}:")
        for node, inventory in node_inventories():
            theirs, gpus = inventory or ({}, [])
            odd = [
                f"{name} is {theirs.get(name, 'not there')}, here {ours.get(name)}"
                for name in _MUST_MATCH
                if theirs.get(name) != ours.get(name)
            ]
            is_well &= not odd
            problems = [f"problem: {text}. Install the same." for text in odd]
            print(printable("\n    ".join([f"  {node}, id {node.id}", *gpus, *problems])))
    return 0 if is_well else 1
