"""Applying a job with the user's own kubectl, and so with their context and credentials."""

from __future__ import annotations

import json
import shutil
import subprocess

from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.launch.kube_manifest import KubeJob, Manifest


def kubectl_words(job: KubeJob) -> list[str]:
    return ["kubectl", *(["--namespace", job.namespace] if job.namespace else [])]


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
