import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isaac_tune.resources import NodeInfo
from isaac_tune.tasks.placement import Demand, arrange, matching_nodes, why_impossible
from isaac_tune.tasks.spec import Node

NODES = [NodeInfo("aa", "head", 4, 0, 2**33), NodeInfo("bb", "gpu-1.lab.example", 8, 2, 2**34)]


def demand(cpus=0, gpus=0, memory=0, **node):
    return Demand(cpus, gpus, memory, Node(**node), "it")


@pytest.mark.parametrize(
    ("demands", "reason"),
    [
        ([demand(cpus=9)], "it asks for 9 CPUs, more than any node has"),
        ([demand(memory=2**35)], "with 32 GiB, more than any node has"),
        ([demand(gpus=1e18)], "more than any node has"),
        ([demand(gpus=1, hostname="head")], "1 GPU on head, more than that node has"),
        ([demand(hostname="haed")], "the host 'haed', which the cluster does not have. Did you mean 'head'?"),
        ([demand(cpus=5)] * 2, "the gang can never run all at once"),
        ([demand(gpus=0.6)] * 3, "the gang can never run all at once"),
    ],
)
def test_what_can_never_fit_is_refused_unless_the_cluster_can_grow(demands, reason):
    assert reason in why_impossible(demands, NODES, growing=False)
    assert why_impossible(demands, NODES, growing=True) is None


def test_growth_cannot_bring_back_a_node_id():
    assert "unknown or dead" in why_impossible([demand(node_id="cc")], NODES, growing=True)


def test_cluster_without_a_gpu_says_so():
    assert "the cluster has no GPU" in why_impossible([demand(gpus=1)], NODES[:1], growing=False)


@pytest.mark.parametrize(
    ("name", "ids"), [("GPU-1", ["bb"]), ("head.lab.example", ["aa"]), ("gpu", []), ("gpu-1.other.example", [])]
)
def test_hostname_matches_with_or_without_its_domain(name, ids):
    assert [node.id for node in matching_nodes(Node(hostname=name), NODES)] == ids


def test_large_gangs_are_decided():
    nodes = [NodeInfo(str(number), "host", 7, 0) for number in range(8)]
    assert arrange([demand(cpus=2)] * 25, nodes) is None
    assert len(arrange([demand(cpus=0.01)] * 2000, nodes)) == 2000


@given(
    st.lists(st.integers(0, 6), min_size=3, max_size=3),
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from([None, None, "0", "1"])), min_size=1, max_size=5),
)
def test_arrangement_is_found_exactly_when_one_exists(sizes, wishes):
    def fits(ids):
        pairs = list(zip(wishes, ids, strict=True))
        loads = [sum(cpus for (cpus, _), chosen in pairs if chosen == node) for node in "012"]
        return all(pin in (None, chosen) for (_, pin), chosen in pairs) and all(map(int.__le__, loads, sizes))

    nodes = [NodeInfo(str(number), "host", size, 0) for number, size in enumerate(sizes)]
    found = arrange([demand(cpus, node_id=pin) for cpus, pin in wishes], nodes)
    assert fits(found) if found else not any(map(fits, itertools.product("012", repeat=len(wishes))))
