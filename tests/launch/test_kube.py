import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from isaac_tune.cli.main import main
from tests.support.features import assert_changed_sweep_is_whole, each_launched_set, sweep_with
from tests.support.helpers import cli, write_sweep

KUBE = ["kube", "--image", "lab:1", "--volume_claim", "results"]
RUN = ["--", "run", "--cfg_file", "sweep.yaml"]
needs_api_server = pytest.mark.skipif(
    not os.environ.get("WITH_KUBE_API_ISOLATED"), reason="needs a Kubernetes API server with KubeRay's types"
)
VARIANTS = [
    "",
    "--num_workers 2 3 --gpu_per_worker 1 0 --cpu_per_worker 0.5 --ram_gb_per_worker 1.5 --autoscale --workdir /lab",
    "--env 'A=$(B) c' --node_selector cloud.example/gpu=l4 --namespace default --retries 0 --secret wandb",
]


@pytest.fixture
def manifests(project, capsys):
    write_sweep(project, {"x": {"choice": [1, 2]}}, name="My_Sweep " + "x" * 60)

    def manifests(options="", command=RUN):
        assert main([*KUBE, "--dry-run", *shlex.split(options), *command]) == 0
        return list(yaml.safe_load_all(capsys.readouterr().out))

    return manifests


def test_job_is_private_shuts_down_and_puts_gpus_and_the_volume_on_its_workers(manifests):
    _, job = manifests(VARIANTS[1])
    cluster = job["spec"]["rayClusterSpec"]
    assert (job["apiVersion"], job["metadata"]["name"]) == ("ray.io/v1", "my-sweep-" + "x" * 38)
    assert (job["spec"]["shutdownAfterJobFinishes"], job["spec"]["backoffLimit"]) == (True, 3)
    assert (cluster["authOptions"], cluster["headGroupSpec"]["serviceType"]) == ({"mode": "token"}, "ClusterIP")
    assert cluster["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    pods = [group["template"]["spec"] for group in cluster["workerGroupSpecs"]]
    assert [(group["replicas"], group["maxReplicas"]) for group in cluster["workerGroupSpecs"]] == [(0, 2), (0, 3)]
    assert [pod["containers"][0]["resources"]["limits"] for pod in pods] == [
        {"cpu": "0.5", "memory": "1536Mi", "nvidia.com/gpu": "1"},
        {"cpu": "0.5", "memory": "1536Mi"},
    ]
    assert all(pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "results"} for pod in pods)


def test_python_sweep_brings_the_siblings_that_it_imports(manifests, project):
    for name, source in {
        "s": "import tuner, base",
        "base": "from deep import x",
        "deep": "x = 1",
        "unrelated": "",
    }.items():
        (project / f"{name}.py").write_text(source)
    assert list(manifests("", ["--", "run", "--cfg_file", "s.py", "--cfg_class", "C"])[0]["data"]) == [
        "s.py",
        "base.py",
        "deep.py",
    ]


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (["--name", "My_Job", *RUN], "Use 'my-job'"),
        ([*RUN, "--output-dir=/tmp/out"], "not on the volume"),
        (["--gpu_per_worker", "0.5", *RUN], "whole number"),
        (["--num_workers", "1", "2", "--gpu_per_worker", "1", "2", "3", *RUN], "either one, or 3"),
    ],
)
def test_mistake_is_refused(manifests, capsys, options, fix):
    assert main([*KUBE, *options]) == 2
    assert fix in capsys.readouterr().err


@each_launched_set
@pytest.mark.slow
def test_entry_point_runs_with_its_volumes_and_a_changed_retry_resumes(
    manifests, project, tmp_path, ray_cluster, ledger, features
):
    """The pod's mounts become folders here. The sweep file is then gone from the project, as it is from the pod's."""
    volume, files = tmp_path / "volume", tmp_path / "files"
    options = f"--mount_path {volume} --python {sys.executable} --name job"
    tries = []
    for xs, flags in (([1], []), ([1, 2], ["--keep_checkpoints", "best 1"])):
        settings = sweep_with(ledger, *features, xs=xs)
        (project / "profile.yaml").write_text(yaml.safe_dump(settings["trainer"]))
        (project / "sweep.yaml").write_text(yaml.safe_dump(settings | {"trainer": "profile.yaml"}))
        tries.append(manifests(options, [*RUN, *flags]))
    (project / "sweep.yaml").unlink()
    (project / "profile.yaml").unlink()
    files.mkdir()
    for config_map, job in tries:
        head = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
        mounts = {mount["name"]: mount["mountPath"] for mount in head["containers"][0]["volumeMounts"]}
        shipped_at = next(
            mounts[entry["name"]]
            for entry in head["volumes"]
            if entry.get("configMap") == {"name": config_map["metadata"]["name"]}
        )
        for name, text in config_map["data"].items():
            (files / name).write_text(text.replace(shipped_at, str(files)))
        variables = {entry["name"]: entry["value"] for entry in head["containers"][0]["env"]} | {
            "RAY_ADDRESS": ray_cluster.address
        }
        entry_point = job["spec"]["entrypoint"].replace(shipped_at, str(files))
        assert shlex.split(entry_point) == entry_point.split()
        subprocess.run(entry_point, shell=True, check=True, env=os.environ | variables)
    assert_changed_sweep_is_whole(volume / "sweeps" / "job")


def kubectl(*words, **options):
    return subprocess.run(["kubectl", *words], capture_output=True, text=True, check=True, **options).stdout


@needs_api_server
@pytest.mark.parametrize("options", VARIANTS)
def test_api_server_accepts_every_manifest_and_the_pods_in_it(manifests, options):
    config_map, job = manifests(options)
    cluster = job["spec"]["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    pods = [
        {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": f"pod{n}"}, "template": group["template"]}
        for n, group in enumerate(groups)
    ]
    answer = kubectl(
        "apply", "--dry-run=server", "--validate=strict", "-f", "-", input=yaml.safe_dump_all([config_map, job, *pods])
    )
    assert answer.count("created") == 2 + len(pods)


@needs_api_server
def test_job_is_applied_refused_while_it_runs_and_replaced_once_it_is_over(manifests):
    def set_phase(phase):
        kubectl(
            "patch",
            "rayjob",
            "job",
            "--subresource=status",
            "--type=merge",
            "-p",
            json.dumps({"status": {"jobDeploymentStatus": phase}}),
        )

    command = [*KUBE, "--name", "job", *RUN]
    assert cli(*command).returncode == 0
    set_phase("Running")
    assert "still running" in cli(*command).stderr
    set_phase("Failed")
    printed = cli(*command).stdout
    assert "status" not in json.loads(kubectl("get", "rayjob", "job", "-o", "json"))
    subprocess.run(printed.partition("delete:")[2].splitlines()[0], shell=True, check=True)
    assert kubectl("get", "rayjobs,configmaps", "-l", "app.kubernetes.io/instance=job") == ""


def test_rays_version_is_the_images_and_a_worker_has_the_memory_that_isaac_lab_asks_for(manifests):
    cluster = manifests("--ray_version 2.59")[1]["spec"]["rayClusterSpec"]
    limits = cluster["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert (cluster["rayVersion"], limits["memory"]) == ("2.59.0", "32768Mi")


def test_ray_whose_probes_need_wget_gets_a_warning(manifests, capsys):
    assert main([*KUBE, "--dry-run", "--ray_version", "2.52.1", *RUN]) == 0
    assert "wget" in capsys.readouterr().err


def test_continue_gets_the_sweeps_folder_on_the_volume_and_no_output_dir(manifests, capsys):
    _, job = manifests("--mount_path /data", ["--", "continue", "/data/sweeps/a"])
    assert job["spec"]["entrypoint"].endswith("isaac_tune continue --ray_address auto /data/sweeps/a")
    assert main([*KUBE, "--dry-run", "--", "continue", "sweeps/a"]) == 2
    assert "not a full path" in capsys.readouterr().err


def test_secret_is_referred_to_by_every_pod_and_one_in_the_sweep_file_is_warned_of(manifests, project, capsys):
    cluster = manifests("--secret wandb --secret chat.v2")[1]["spec"]["rayClusterSpec"]
    for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]:
        (container,) = group["template"]["spec"]["containers"]
        assert container["envFrom"] == [{"secretRef": {"name": "wandb"}}, {"secretRef": {"name": "chat.v2"}}]

    write_sweep(project, {}, env={"LICENCE": "a9Xk-22mq", "THREADS": 8})
    command = ["kube", "--image", "lab", "--volume_claim", "c", "--dry-run"]
    assert main([*command, "--", "run", "--cfg_file", "sweep.yaml"]) == 0
    assert "the values of LICENCE in clear" in capsys.readouterr().err
    assert main([*command, "--secret", "KEY=a9Xk-22mq", "--", "run", "--cfg_file", "sweep.yaml"]) == 2
    assert "a9Xk" not in capsys.readouterr().err
