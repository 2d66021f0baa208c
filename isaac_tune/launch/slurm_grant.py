"""What Slurm granted on each node, and the address at which the job's other nodes reach it."""

from __future__ import annotations

import contextlib
import ipaddress
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Grant:
    cpus: int
    gpus: int
    memory: int | None
    """In bytes. None if the job has all of the node's memory."""


def read_grant(environment: Mapping[str, str], position: int) -> Grant:
    """`position` is this node's place in the job's list of nodes."""
    cpus = _cpus_of_each_node(environment["SLURM_JOB_CPUS_PER_NODE"])[position]
    gpus = _gpus_on_node(environment)
    return Grant(cpus, gpus, _memory_on_node(environment, cpus, gpus))


def gpus_by_node_list(job_details: str) -> dict[str, int]:
    """From `scontrol --details show job`, which has a line for each run of nodes that got the same."""
    lines = re.findall(r"^\s+Nodes=(\S+) .*\bGRES\w*=(.*)$", job_details, re.MULTILINE)
    return {
        nodes: sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:(,]+)?[:(](?:CNT:)?(\d+)(?=[(),]|$)", granted.strip())))
        for nodes, granted in lines
    }


def own_address(names: list[str]) -> str:
    """The first of this machine's addresses that its names resolve to, IPv4 before IPv6; else any that it has.

    A name often resolves to the loopback, to IPv6 first, or to an address that a router holds.
    """
    named = []
    for name in names:
        with contextlib.suppress(OSError):
            named += [str(entry[4][0]) for entry in socket.getaddrinfo(name, None)]
    return min(_usable_addresses(), key=lambda address: (address not in named, ":" in address), default="127.0.0.1")


def address_toward(host: str) -> str:
    """This machine's end of the route to a host. Nothing is sent."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return str(probe.getsockname()[0])


def free_port(host: str) -> int:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def _cpus_of_each_node(listing: str) -> list[int]:
    """Slurm writes 8, 8, 4 as `8(x2),4`."""
    cpus = []
    for count, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", listing):
        cpus += [int(count)] * int(times or 1)
    return cpus


def _gpus_on_node(environment: Mapping[str, str]) -> int:
    if count := environment.get("SLURM_GPUS_ON_NODE"):
        return int(count)
    listed = environment.get("SLURM_STEP_GPUS") or environment.get("SLURM_JOB_GPUS", "")
    return len([gpu for gpu in listed.split(",") if gpu])


def _memory_on_node(environment: Mapping[str, str], cpus: int, gpus: int) -> int | None:
    per_node, per_cpu, per_gpu = (int(environment.get(f"SLURM_MEM_PER_{unit}") or 0) for unit in ("NODE", "CPU", "GPU"))
    mebibytes = per_node or per_cpu * cpus or per_gpu * gpus
    return mebibytes * 2**20 if mebibytes else None


def _usable_addresses() -> list[str]:
    """This machine's IP addresses, without those that no other node can reach."""
    usable = []
    for entries in psutil.net_if_addrs().values():
        for entry in entries:
            if entry.family not in (socket.AF_INET, socket.AF_INET6):
                continue
            address = ipaddress.ip_address(entry.address)
            if not address.is_loopback and not address.is_link_local:
                usable.append(entry.address)
    return usable
