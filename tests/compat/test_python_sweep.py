import ast
import shlex
import shutil
import sys
import textwrap

import pytest

from isaac_tune import ConfigError
from isaac_tune.cli.main import build_parser
from isaac_tune.compat.python_sweep import load_python_sweep
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from isaac_tune.model import RunPlan
from isaac_tune.store.journal import read_journal
from isaac_tune.sweep.resume import resolved_for
from tests.report.recorded import record
from tests.support.dialects import through_hydra, through_isaac_lab_3
from tests.support.helpers import FAKE_TRAINER, ROOT, cli, status
from tests.support.plans import plans_of

HEAD = "import numpy as np\nfrom ray import tune\nimport tuner, util\n"
TRAINER = ("--python_cmd", FAKE_TRAINER[0], "--workflow", FAKE_TRAINER[1])


@pytest.fixture(autouse=True)
def clean_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield
    for name in ("tuner", "util", "sweep", "sibling", "my", "my.base", "camera_cartpole"):
        sys.modules.pop(name, None)


def write(project, body="", runner="{}", hydra="{}", head=HEAD):
    source = (
        f"class C:\n    def __init__(self):\n        self.cfg = {{'runner_args': {runner}, 'hydra_args': {hydra}}}\n"
    )
    (project / "sweep.py").write_text(head + source + textwrap.dedent(body))


def load(*flags, file="sweep.py", name="C", trainer=TRAINER):
    return load_python_sweep(
        build_parser("run").parse_all(["--cfg_file", str(file), "--cfg_class", name, *trainer, *flags])
    )


def commands(loaded):
    sweep = loaded.sweep
    calls = [call for _, call in plans_of(sweep, runs=1000, seed=0, score=lambda params: 1)]
    return [call.arguments.words[len(sweep.command) :] for call in calls]


def test_old_defaults_are_kept_and_a_hint_says_so(project):
    write(project, hydra="{'x': tune.uniform(0, 1)}")
    loaded = load("--process_response_timeout", "200", "--max_lines_to_search_experiment_logs", "1e3")
    sweep = loaded.sweep
    assert (sweep.strategy, sweep.num_samples, sweep.repeat_run_count, sweep.score, sweep.metric) == (
        "tpe",
        100,
        3,
        "last",
        "rewards/time",
    )
    assert (sweep.data_freeze_threshold, sweep.max_lines_to_search_experiment_logs) == (200, 1000)
    assert "--strategy auto" in loaded.notes[-1]
    assert (load("--strategy", "auto").sweep.repeat_run_count, load("--strategy", "auto").notes) == (1, [])


def test_seeds_take_the_place_of_the_old_repeats(project):
    write(project, hydra="{'x': tune.grid_search([1])}")
    assert [words[words.index("--seed") + 1] for words in commands(load("--seeds", "7", "9"))] == ["7", "9"]


def test_seeds_among_the_arguments_bring_no_warning_about_repeats_that_nobody_asked_for(project):
    write(project, runner="{'--seed': tune.choice([7, 9])}", hydra="{'x': tune.grid_search([1, 2])}")
    sweep = load().sweep
    assert (resolved(sweep).seeds, resolved(sweep).repeat_run_count) == ([7, 9], 2)
    assert "repeat_run_count" not in " ".join(advice_on(resolved(sweep), project))
    assert "repeat_run_count" in " ".join(advice_on(resolved(load("--repeat_run_count", "5").sweep), project))


def test_folder_in_which_seeds_were_searched_keeps_the_old_repeats(project, monkeypatch):
    write(project, runner="{'--seed': tune.choice([7, 9])}", hydra="{'x': tune.uniform(0, 1)}")
    with monkeypatch.context() as patch:
        patch.setattr("isaac_tune.config.resolve._with_listed_seeds", lambda sweep, searched: sweep)  # as 0.1 did
        old = load("--repeat_run_count", "3").sweep
    folder = record(project / "out", old, [(RunPlan({"--seed": 7, "x": 0.5}), {"score": 1.0})])
    resumed = resolved_for(load("--output_dir", str(folder)).sweep, read_journal(folder / "journal.jsonl"))
    assert (resumed.seeds, resumed.repeat_run_count) == ([], 3)


def test_runner_args_are_spelt_as_before(project):
    write(
        project,
        runner="{'--task': 'T', 'a_singleton': '--video', 'label': 'bare', '--n': 0, '--f': False, '--s': '1 \"b c\"'}",
    )
    assert commands(load())[0][:-2] == [
        "--task",
        "T",
        "--video",
        "bare",
        "--n",
        "0",
        "--f",
        "False",
        "--s",
        "1",
        "b c",
    ]


@pytest.mark.parametrize("dialect", [through_hydra, through_isaac_lab_3])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("{name:default}", {"name": "default"}),
        ("[32,32]", [32, 32]),
        ("'[elu, relu]'", ["elu", "relu"]),
        ("\"'12'\"", "12"),
        ("1e-4", 1e-4),
        ("(1, 2)", [1, 2]),
        ("a b; c", "a b; c"),
        ([{"filters": "8", "padding": 0}], [{"filters": 8, "padding": 0}]),
        ("${agent.y}", 5),
    ],
)
def test_hydra_text_means_what_it_meant(project, dialect, written, meant):
    write(project, hydra=repr({"agent.x": written}))
    assert dialect({"agent": {"x": 0, "y": 5}}, commands(load())[0][-1])["agent"]["x"] == meant


def test_sample_from_sees_the_other_entries_and_is_drawn_once_for_a_group(project):
    hydra = """{
        'twice': tune.sample_from(lambda spec: 2 * spec.config.hydra_args.drawn),
        'drawn': tune.sample_from(lambda _: np.int64(np.random.default_rng().integers(10**9))),
        'shape': tune.sample_from(lambda config: [config['runner_args']['--n']] * 2),
        'nested': [tune.randint(1, 3), tune.quniform(0.1, 0.3, 0.1)],
    }"""
    write(project, runner="{'--n': tune.choice([4, 8])}", hydra=hydra)
    runs = commands(load("--num_samples", "12"))
    for group in (runs[start : start + 3] for start in range(0, 12, 3)):
        assert len({run[3] for run in group}) == 3  # the seeds
        assert len({(run[1], *run[4:]) for run in group}) == 1
        twice, drawn, shape, nested = (ast.literal_eval(word.partition("=")[2]) for word in group[0][4:])
        assert (twice, shape) == (2 * drawn, [int(group[0][1])] * 2)
        assert nested[0] in (1, 2)
        assert nested[1] in (0.1, 0.2, 0.3)
    assert len({run[5] for run in runs}) == 4


def test_grid_search_covers_its_values_alone_or_beside_a_distribution(project):
    write(project, hydra="{'a': tune.grid_search([1, 2]), 'b': tune.grid_search(['x', 'y'])}")
    assert [run[2:] for run in commands(load("--repeat_run_count", "1"))] == [
        [f"a={a}", f"b={b}"] for a in (1, 2) for b in "xy"
    ]
    write(project, hydra="{'a': tune.grid_search([1, 2, 3]), 'b': tune.loguniform(1, 9), 'c': tune.randn()}")
    assert [run[2] for run in commands(load("--repeat_run_count", "1", "--num_samples", "6"))] == [
        "a=1",
        "a=2",
        "a=3",
    ] * 2


def test_bare_and_sibling_imports_work_even_beside_the_old_scripts(project):
    folder = project / "scripts"
    folder.mkdir()
    (project / "my").mkdir()
    (project / "my" / "base.py").write_text("TASK = 'T'")
    (folder / "tuner.py").write_text("raise SystemExit  # class JobCfg")
    (folder / "sibling.py").write_text("import util\ncfg = util.populate_isaac_ray_cfg_args({})")
    source = """
        import sys; sys.path.insert(0, "scripts")
        import sibling, tuner
        from my.base import TASK
        class C(tuner.JobCfg):
            def __init__(self):
                sibling.cfg["runner_args"]["--task"] = TASK
                super().__init__(sibling.cfg)
    """
    (folder / "sweep.py").write_text(textwrap.dedent(source))
    assert commands(load(file="scripts/sweep.py"))[0][:2] == ["--task", "T"]


def test_users_own_util_stays_theirs(project):
    (project / "util.py").write_text("RATE = 0.5")
    write(project, hydra="{'x': util.RATE}")
    assert commands(load())[0][-1] == "x=0.5"


@pytest.mark.parametrize(
    ("hydra", "flags", "message"),
    [
        ("{'x': 1 / 0}", (), "sweep.py:6: ZeroDivisionError"),
        ("{'x': (}", (), "sweep.py:6: SyntaxError"),
        ("{'x': tune.sample_from(lambda c: c['nope'])}", (), "sweep.py:6: KeyError: 'nope'"),
        ("{'x': object()}", (), "cfg['hydra_args']['x']"),
        ("{}", ("--stopper", "Missing"), "has no Stopper 'Missing'"),
        ("{}", ("--cfg_class", "CC"), "Did you mean 'C'?"),
    ],
)
def test_mistake_in_the_file_is_refused_with_its_place(project, hydra, flags, message):
    write(project, hydra=hydra)
    with pytest.raises(ConfigError) as refusal:
        load(*flags)
    assert message in str(refusal.value)


def test_trainer_is_started_by_what_is_at_hand(project, monkeypatch):
    write(project, runner="{'--task': 'Isaac-Cartpole-v0', 'h_singleton': '--headless'}")
    monkeypatch.setenv("PATH", str(project / "bin"))
    with pytest.raises(ConfigError, match="--workflow"):
        load(trainer=())
    (project / "bin").mkdir()
    shutil.copy("/bin/true", project / "bin" / "isaaclab")
    loaded = load(trainer=())
    assert loaded.sweep.command == ["isaaclab", "train", "--rl_library", "rl_games"]
    assert "--headless" not in commands(loaded)[0]
    assert "rejects --headless" in loaded.notes[0]
    assert "may now be Isaac-Cartpole." in advice_on(resolved(loaded.sweep), project)[0]
    (project / "train.py").touch()
    assert load(trainer=("--workflow", "train.py")).sweep.command == [sys.executable, "train.py"]
    (project / "isaaclab.sh").touch()
    loaded = load(trainer=("--workflow", "train.py"))
    assert (loaded.sweep.command, "--headless" in commands(loaded)[0]) == (["./isaaclab.sh", "-p", "train.py"], True)
    remote = load("--run_mode", "remote", trainer=("--workflow", "train.py")).sweep.command
    assert remote == ["/workspace/isaaclab/isaaclab.sh", "-p", "/workspace/isaaclab/train.py"]


@pytest.mark.parametrize("name", ["NetworkSweep", "BatchSweep", "FeatureSweep"])
def test_bundled_sweep_loads_with_its_stopper_and_reporter(project, name):
    flags = ("--num_samples", "6", "--stopper", "FallingPoleStopper", "--progress_reporter", "RewardReporter")
    loaded = load(*flags, file=ROOT / "configs/python/camera_cartpole.py", name=name)
    assert len(commands(loaded)) == 6
    assert [note for note in loaded.notes if not note.startswith("hint")] == []
    assert loaded.stopper("1", {"training_iteration": 60, "episode_lengths/iter": 10})


@pytest.mark.slow
def test_old_file_runs_with_its_hooks_and_resumes_though_it_samples_as_it_loads(project):
    hooks = """
        class Slow(tune.Stopper):
            def __call__(self, trial_id, result):
                return result["rewards/time"] == 1 and result["training_iteration"] >= 2
            def stop_all(self):
                return False
        class Table(tune.CLIReporter):
            def __init__(self):
                super().__init__(metric_columns={"rewards/time": "my column"})
    """
    hydra = "{'x': tune.grid_search([1, 2, 3]), 'frozen': tune.uniform(0, 1).sample(), 'tag': 'rewards/time', 'steps': 50, 'delay': 0.1, 'freeze_below': 2}"
    write(project, hooks, hydra=hydra)
    command = [
        "run",
        "--cfg_file",
        "sweep.py",
        "--cfg_class",
        "C",
        *TRAINER,
        "--repeat_run_count",
        "1",
        "--stopper",
        "Slow",
    ]
    first = cli(*command, "--progress_reporter", "Table", "--num_workers_per_node", "2", "--num_samples", "2")
    assert (first.returncode, first.stderr) == (0, "")
    assert all(
        text in first.stdout
        for text in ("my column", "TERMINATED", "loaded, at sweep.py:6", "a private Ray", "2 runs at a time")
    )
    assert "failed" not in first.stdout
    assert cli(*command).returncode == 0
    runs = status("sweeps/C")["runs"]
    assert [(run["outcome"], run["score"]) for run in runs] == [("stopped", 1), ("completed", 2), ("completed", 3)]
    assert runs[0]["last_step"] >= 10  # two seconds after the first result, not two polls


def test_package_beside_the_old_tuner_can_be_imported(project):
    (project / "ray_scripts/my").mkdir(parents=True)
    (project / "ray_scripts/sweeps").mkdir()
    (project / "ray_scripts/tuner.py").write_text("class JobCfg: ...")
    (project / "ray_scripts/my/base.py").write_text("GAMMA = 0.9")
    write(project / "ray_scripts/sweeps", hydra="{'gamma': GAMMA}", head="from my.base import GAMMA\n")
    assert resolved(load(file="ray_scripts/sweeps/sweep.py").sweep).arguments({}).words[-1] == "gamma=0.9"


def test_dict_that_was_quoted_for_the_old_shell_arrives_as_a_dict(project):
    write(project, hydra=repr({"net": shlex.quote('"{act:elu,sizes:[8,8]}"')}))
    assert resolved(load().sweep).space.fixed["net"] == {"act": "elu", "sizes": [8, 8]}
