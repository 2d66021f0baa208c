"""A KubeRay RayJob with the ConfigMap that ships its file, applied with the user's own kubectl."""

from __future__ import annotations

import json
import re
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.inputs.typed_text import read_text
from isaac_tune.launch.remote_command import RemoteCommand
from isaac_tune.process.own_variables import OWN_RAY_SETTINGS
from isaac_tune.resources import JOB_VARIABLE, NODE_TYPES_VARIABLE

LONGEST_NAME = 47

_SHIPPED_AT = PurePosixPath("/etc/isaac-tune")
_MOST_SHIPPED_BYTES = 200_000  # `kubectl apply` keeps a copy in an annotation, which may have 256 KiB
_ARGUMENTS_FILE = "isaac-tune-arguments.json"

Manifest = dict[str, Any]


@dataclass(frozen=True)
class WorkerGroup:
    workers: int
    cpus: float
    gpus: int
    ram_gb: float


@dataclass(frozen=True)
class KubeJob:
    name: str
    image: str
    volume_claim: str
    groups: Sequence[WorkerGroup]
    head: WorkerGroup
    ray_version: str
    """The version of Ray in the image. KubeRay picks its health probes by it."""
    namespace: str | None = None
    mount_path: str = "/mnt/results"
    workdir: str | None = None
    python: str = "python"
    retries: int = 3
    autoscale: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Sequence[str] = ()
    """Secrets whose keys become variables of every pod."""
    node_selector: Mapping[str, str] = field(default_factory=dict)

    @property
    def config_map(self) -> str:
        return f"{self.name}-files"


def output_dir(job: KubeJob, remote_command: RemoteCommand) -> str:
    """Each retry gets a new cluster, so only the volume keeps anything."""
    given = remote_command.output_dir or f"{remote_command.usual_parent_dir}/{job.name}"
    path = PurePosixPath(job.mount_path, given)
    if ".." in path.parts or not path.is_relative_to(job.mount_path):
        raise ConfigError(
            f"--output_dir {given} is not on the volume, so it would be lost. Use a path under {job.mount_path}."
        )
    return str(path)


def manifests(job: KubeJob, remote_command: RemoteCommand) -> list[Manifest]:
    files = {}
    if remote_command.is_ours:
        remote_command = remote_command.in_cluster(output_dir(job, remote_command))
    if path := remote_command.file:
        files = _shipped_files(Path(path).expanduser())
        remote_command = remote_command.with_file(str(_SHIPPED_AT / next(iter(files))))
    argv = remote_command.argv(job.python)
    if shlex.join(argv) != " ".join(argv):  # KubeRay and Ray each hand the entry point to a shell
        if not remote_command.is_ours or shlex.quote(job.python) != job.python:
            raise ConfigError("KubeRay cannot carry spaces or quotes in this command. Put it in a script in the image.")
        files[_ARGUMENTS_FILE] = json.dumps({"arguments": remote_command.words})
        argv = [job.python, "-m", "isaac_tune", f"@{_SHIPPED_AT / _ARGUMENTS_FILE}"]
    spec = {
        "entrypoint": " ".join(argv),
        "backoffLimit": job.retries if remote_command.resumes else 0,
        "shutdownAfterJobFinishes": True,
        "rayClusterSpec": _cluster(job),
    }
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": _metadata(job, job.config_map), "data": files},
        {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": _metadata(job, job.name), "spec": spec},
    ]


def apply_job(job: KubeJob, documents: list[Manifest]) -> None:
    """A job of that name that is over is replaced, so that the same command resumes its sweep."""
    if not shutil.which("kubectl"):
        raise ConfigError("kubectl is not on the PATH. Install it, or add --dry-run and apply the output elsewhere.")
    phase = _kubectl(
        job, "get", "rayjob", job.name, "--ignore-not-found", "--output=jsonpath={.status.jobDeploymentStatus}"
    )
    if phase in ("Complete", "Failed", "ValidationFailed"):
        _kubectl(job, "delete", "rayjob", job.name)
    elif phase:
        raise ConfigError(
            f"the RayJob {job.name} is still {phase.lower()}. Wait for it, delete it, or give another --name."
        )
    _kubectl(job, "apply", "--filename=-", text=json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))


def kubectl_words(job: KubeJob) -> list[str]:
    return ["kubectl", *(["--namespace", job.namespace] if job.namespace else [])]


def _shipped_files(path: Path) -> dict[str, str]:
    """Texts by file name: the file itself first, then every file that it needs, directly or through another."""
    files = {re.sub(r"[^\w.-]", "_", path.name, flags=re.ASCII): read_text(path)}
    waiting = [path]
    for source in waiting:
        for needed in _imported_siblings(source) if path.suffix == ".py" else _named_profiles(source):
            if needed.is_file() and needed.name not in files:
                files[needed.name] = read_text(needed)
                waiting.append(needed)
    if len(json.dumps(files)) > _MOST_SHIPPED_BYTES:
        raise ConfigError(
            f"{', '.join(files)} exceed the {_MOST_SHIPPED_BYTES:,} bytes that can be shipped. Put some in the image."
        )
    return files


def _imported_siblings(source: Path) -> list[Path]:
    lines = re.findall(r"^\s*(?:from|import)\s+([\w, ]+)", read_text(source), re.MULTILINE)
    names = re.findall(r"\w+", " ".join(lines))
    return [source.with_name(f"{name}.py") for name in names if name != "tuner"]


def _named_profiles(source: Path) -> list[Path]:
    """A ConfigMap has no folders, so a profile in a subfolder must be in the image."""
    names = re.findall(
        r"""\b(?:trainer|extends)["']?:\s*["']?([\w.-]+\.(?:ya?ml|json))\b""", read_text(source), re.ASCII
    )
    return [folder / name for name in names for folder in (Path(), source.parent)]


def _metadata(job: KubeJob, name: str) -> Manifest:
    labels = {"app.kubernetes.io/managed-by": "isaac-tune", "app.kubernetes.io/instance": job.name}
    return {"name": name, "labels": labels} | ({"namespace": job.namespace} if job.namespace else {})


def _cluster(job: KubeJob) -> Manifest:
    groups = {f"workers-{number}": group for number, group in enumerate(job.groups)}
    growable = {name: {"CPU": group.cpus, "GPU": group.gpus} for name, group in groups.items() if job.autoscale}
    head = _pod(job, "ray-head", job.head, {NODE_TYPES_VARIABLE: json.dumps(growable), JOB_VARIABLE: uuid.uuid4().hex})
    head["spec"]["volumes"].append({"name": "files", "configMap": {"name": job.config_map}})
    head["spec"]["containers"][0]["volumeMounts"].append({"name": "files", "mountPath": str(_SHIPPED_AT)})
    return {
        "rayVersion": job.ray_version,
        "authOptions": {"mode": "token"},
        "enableInTreeAutoscaling": job.autoscale,
        "headGroupSpec": {
            "serviceType": "ClusterIP",
            "rayStartParams": {"num-cpus": "0", "num-gpus": "0"},
            "template": head,
        },
        "workerGroupSpecs": [_worker_group(job, name, group) for name, group in groups.items()],
    }


def _worker_group(job: KubeJob, name: str, group: WorkerGroup) -> Manifest:
    fewest = 0 if job.autoscale else group.workers
    return {
        "groupName": name,
        "replicas": fewest,
        "minReplicas": fewest,
        "maxReplicas": group.workers,
        "rayStartParams": {},
        "template": _worker_pod(job, group),
    }


def _worker_pod(job: KubeJob, group: WorkerGroup) -> Manifest:
    pod = _pod(job, "ray-worker", group, {"NVIDIA_DRIVER_CAPABILITIES": "all"} if group.gpus else {})
    if group.gpus:
        pod["spec"]["tolerations"] = [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]
    if job.node_selector:
        pod["spec"]["nodeSelector"] = dict(job.node_selector)
    return pod


def _pod(job: KubeJob, name: str, size: WorkerGroup, env: Mapping[str, str]) -> Manifest:
    amounts = {"cpu": f"{size.cpus:g}", "memory": f"{round(size.ram_gb * 1024)}Mi"}
    amounts |= {"nvidia.com/gpu": str(size.gpus)} if size.gpus else {}
    # An image made for GPUs shows all of the node's to a pod that asked for none.
    env = {
        "RAY_USAGE_STATS_ENABLED": "0",
        **OWN_RAY_SETTINGS,
        **({} if size.gpus else {"NVIDIA_VISIBLE_DEVICES": "void"}),
        **env,
        **job.env,
    }
    container = {
        "name": name,
        "image": job.image,
        "env": [{"name": key, "value": value.replace("$", "$$")} for key, value in env.items()],  # or $(X) would expand
        "resources": {"requests": dict(amounts), "limits": dict(amounts)},
        "volumeMounts": [{"name": "results", "mountPath": job.mount_path}],
    }
    if job.secrets:
        container["envFrom"] = [{"secretRef": {"name": secret}} for secret in job.secrets]
    if job.workdir:
        container["workingDir"] = job.workdir
    volumes = [{"name": "results", "persistentVolumeClaim": {"claimName": job.volume_claim}}]
    return {"spec": {"containers": [container], "volumes": volumes}}


def _kubectl(job: KubeJob, *words: str, text: str = "") -> str:
    done = subprocess.run(
        [*kubectl_words(job), "--request-timeout=60s", *words], input=text, capture_output=True, text=True
    )
    if done.returncode:
        problem = (done.stderr.strip().splitlines() or ["it failed"])[-1]
        fix = (
            "Install the KubeRay operator, 1.6 or later."
            if "resource type" in problem
            else "Check `kubectl config current-context`."
        )
        raise IsaacTuneError(f"kubectl {words[0]}: {problem}\n{fix}")
    return done.stdout.strip()
