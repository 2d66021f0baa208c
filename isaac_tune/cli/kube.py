"""`isaac-tune kube`"""

from __future__ import annotations

import argparse
import importlib.metadata
import re
import shlex
import sys

import yaml

from isaac_tune.cli.remote_command import accept_remote_command, read_remote_command
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.launch.kube import LONGEST_NAME, KubeJob, WorkerGroup, apply_job, kubectl_words, manifests, output_dir
from isaac_tune.launch.remote_command import plain_name
from isaac_tune.text import listing

_GROUP_FLAGS = {"num_workers": "1", "cpu_per_worker": "8", "gpu_per_worker": "1", "ram_gb_per_worker": "32"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    accept_remote_command(parser)
    parser.add_argument("--image", metavar="I", required=True, help="an image with the trainer and isaac_tune")
    parser.add_argument("--volume_claim", metavar="C", required=True, help="a ReadWriteMany claim for the results")
    parser.add_argument("--dry-run", action="store_true", help="print the manifests, and apply nothing")
    parser.add_argument("--name", help="of the RayJob (default: the sweep's)")
    parser.add_argument("--namespace", help="(default: kubectl's current one)")
    parser.add_argument(
        "--mount_path", metavar="DIR", default=KubeJob.mount_path, help="of the volume (default: %(default)s)"
    )
    parser.add_argument("--workdir", metavar="DIR", help="the project's folder in the pods (default: the image's)")
    parser.add_argument(
        "--python", metavar="PATH", default=KubeJob.python, help="the image's Python that has isaac_tune"
    )
    parser.add_argument(
        "--retries", metavar="N", default=KubeJob.retries, help="of a failed sweep (default: %(default)s)"
    )
    parser.add_argument("--ray_version", metavar="V", help="of the image's Ray (default: that of this machine)")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for every pod")
    parser.add_argument(
        "--secret",
        action="append",
        default=[],
        metavar="NAME",
        help="a Secret whose keys become variables of every pod",
    )
    workers = parser.add_argument_group("worker groups (one for each position; a single value serves all)")
    for name, default in _GROUP_FLAGS.items():
        workers.add_argument(f"--{name}", nargs="+", default=[default], metavar="N", help=f"(default: {default})")
    workers.add_argument("--node_selector", action="append", default=[], metavar="LABEL=VALUE", help="of their nodes")
    workers.add_argument("--autoscale", action="store_true", help="start with none, and add up to --num_workers")
    parser.add_argument("--num_head_cpu", metavar="N", default="2", help="(default: 2)")
    parser.add_argument("--head_ram_gb", metavar="N", default="8", help="(default: 8)")


def execute(options: argparse.Namespace) -> int:
    remote_command = read_remote_command(options)
    name = options.name or plain_name(remote_command.name, LONGEST_NAME)
    job = KubeJob(
        name=_checked_name(name),
        image=options.image,
        volume_claim=options.volume_claim,
        groups=_groups(options),
        head=_group("1", options.num_head_cpu, "0", options.head_ram_gb),
        ray_version=_checked_ray_version(options.ray_version or importlib.metadata.version("ray")),
        namespace=options.namespace,
        mount_path="/" + options.mount_path.strip("/"),
        workdir=options.workdir,
        python=options.python,
        retries=max(0, parse_count(options.retries)),
        autoscale=options.autoscale,
        env=_pairs("--env", options.env),
        secrets=[_checked_secret(secret) for secret in options.secret],
        node_selector=_pairs("--node_selector", options.node_selector),
    )
    documents = manifests(job, remote_command)
    if remote_command.secret_names:
        print(
            f"warning: the sweep file goes into a ConfigMap, with the values of {listing(remote_command.secret_names)} "
            "in clear. If one is a secret, take it out of the file, and pass it with --secret.",
            file=sys.stderr,
        )
    if options.dry_run:
        print(yaml.safe_dump_all(documents, sort_keys=False, width=1000), end="")
        return 0
    apply_job(job, documents)
    kubectl = shlex.join(kubectl_words(job))
    print(f"Applied the RayJob {job.name}.")
    print(f"  watch:   {kubectl} get rayjob {job.name} --watch")
    print(f"  follow:  {kubectl} logs --follow job/{job.name}   # once its pods are up")
    print(f"  delete:  {kubectl} delete rayjob/{job.name} configmap/{job.config_map}")
    if remote_command.is_ours:
        print(f"  results: {output_dir(job, remote_command)}, on the volume {job.volume_claim}")
    return 0


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name) or len(name) > LONGEST_NAME:
        raise ConfigError(f"KubeRay does not take the name {name!r}. Use {plain_name(name, LONGEST_NAME)!r}.")
    return name


def _checked_secret(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", name):  # not quoted: it may be the value itself
        raise ConfigError(
            "--secret takes the name of a Kubernetes Secret. Make one with "
            "`kubectl create secret generic NAME --from-literal=VARIABLE=VALUE`."
        )
    return name


def _checked_ray_version(version: str) -> str:
    match = re.fullmatch(r"(\d+)\.(\d+)(\.\w+)?", version)
    if not match or (int(match[1]), int(match[2])) < (2, 52):
        raise ConfigError(f"--ray_version {version}: give the image's version of Ray, 2.52.0 or later.")
    if (int(match[1]), int(match[2])) < (2, 53):
        print(f"warning: for Ray {version}, KubeRay's probes need `wget` in the image.", file=sys.stderr)
    return version if match[3] else f"{version}.0"


def _groups(options: argparse.Namespace) -> list[WorkerGroup]:
    lists = [getattr(options, name) for name in _GROUP_FLAGS]
    count = max(map(len, lists))
    if any(len(values) not in (1, count) for values in lists):
        raise ConfigError(f"the worker flags have different numbers of values. Give each either one, or {count}.")
    return [_group(*(values[number % len(values)] for values in lists)) for number in range(count)]


def _group(workers: str, cpus: str, gpus: str, ram_gb: str) -> WorkerGroup:
    group = WorkerGroup(parse_count(workers), parse_number(cpus), parse_count(gpus), parse_number(ram_gb))
    if min(group.workers, group.cpus, group.ram_gb) <= 0 or group.gpus < 0:
        raise ConfigError("the numbers of workers, CPUs and gigabytes must be above 0, and that of GPUs at least 0.")
    return group


def _pairs(flag: str, words: list[str]) -> dict[str, str]:
    odd = next((word for word in words if word.find("=") < 1), None)
    if odd is not None:
        raise ConfigError(f"{flag} {odd}: write it as NAME=VALUE.")
    return dict(word.partition("=")[::2] for word in words)
