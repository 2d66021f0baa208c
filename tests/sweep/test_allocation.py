import pytest

from isaac_tune import ConfigError
from isaac_tune.resources import NodeInfo, Resources
from isaac_tune.sweep.allocation import choose_resources


def nodes(*sizes):
    return [NodeInfo(str(number), f"node{number}", cpus, gpus) for number, (cpus, gpus) in enumerate(sizes)]


@pytest.mark.parametrize(
    ("cluster", "at_once", "resources", "slots"),
    [
        (nodes((2, 0)), None, Resources(1, 0), 2),
        (nodes((128, 0)), None, Resources(32, 0), 4),
        (nodes((2, 0)), 3, Resources(0.6666, 0), 3),
        (nodes((8, 0), (8, 0)), 3, Resources(4, 0), 4),
        (nodes((30, 4)), None, Resources(7, 1), 4),
        (nodes((0, 0), (64, 2), (16, 8)), None, Resources(2, 1), 10),
        (nodes((16, 1)), 3, Resources(5, 0.3333), 3),
    ],
)
def test_default_share_uses_every_gpu_and_allows_the_runs_asked_for(cluster, at_once, resources, slots):
    assert choose_resources(cluster, None, None, at_once, growing=False) == resources
    assert sum(resources.fits_on(node) for node in cluster) == slots


def test_run_larger_than_any_node_is_refused_unless_the_cluster_can_grow():
    with pytest.raises(ConfigError, match=r"more than any node has: node0 \(8 CPUs, 0 GPUs"):
        choose_resources(nodes((8, 0)), None, 1, None, growing=False)
    assert choose_resources(nodes((8, 0)), None, 1, None, growing=True) == Resources(1, 1)
