import contextlib
import textwrap

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from isaac_tune import ConfigError, Sweep, load_sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.config.written_files import write_files
from isaac_tune.inputs.typed_text import plain_yaml
from isaac_tune.inputs.units import parse_duration
from isaac_tune.inputs.yaml_file import read_yaml
from isaac_tune.store.records import encode_sweep
from tests.support.helpers import ROOT
from tests.support.plans import plans_of

CLEAN = """\
name: café
command: isaaclab train --rl_library rsl_rl
runner_args:
  --task: "Isaac-Cartpole"
hydra_args:
  agent.lr: {loguniform: [0.00001, 0.01]}
  env.scale: -1.5
mode: max
num_samples: 1000
"""


@pytest.fixture
def load(project):
    def load(content, **settings):
        (project / "sweep.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_sweep("sweep.yaml", **settings)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(CLEAN.encode("utf-16-le"), id="utf-16-without-bom"),
        pytest.param(CLEAN.encode("cp1252"), id="windows-1252"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(CLEAN.replace("\n", "\r"), id="cr"),
        pytest.param(f"```yaml\n{CLEAN}```\n", id="pasted-with-its-fence"),
        pytest.param(CLEAN.replace("  env.scale", "\tenv.scale"), id="one-tab-among-spaces"),
        pytest.param(CLEAN.replace("  ", "\t").replace(": ", ":\t"), id="tabs"),
        pytest.param(CLEAN.replace("  ", "\u00a0\u00a0").replace(": ", ":\u00a0"), id="no-break-spaces"),
        pytest.param(
            CLEAN.replace('"Isaac-Cartpole"', "“Isaac-Cartpole”").replace("--", "—").replace("-1.5", "−1.5"), id="word"
        ),
        pytest.param(CLEAN.replace("0.00001", "1e-5").replace("1000", "1e3"), id="exponents"),
        pytest.param(CLEAN.replace("0.00001", "'1e-5'").replace("1000", "1_000"), id="quoted-number"),
        pytest.param(
            CLEAN.replace("max", "MAX").replace("num_samples", "Num-Samples").replace("logu", "log_u"), id="case"
        ),
        pytest.param(f"---\n{CLEAN}metric:\n---\n", id="empty-extras"),
        pytest.param(CLEAN.replace("agent.lr:", "agent:\n    lr:"), id="nested-keys"),
    ],
)
def test_file_reads_the_same_however_it_was_saved_or_typed(load, saved):
    assert encode_sweep(resolved(load(saved))) == encode_sweep(resolved(load(CLEAN)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("word", ["caféмодель", "Größeλ", "实验🙂"])
def test_text_in_mixed_scripts_is_never_taken_for_another_encoding(load, word, encoding):
    assert load(f"command: {word}".encode(encoding)).command == [word]


@pytest.mark.parametrize(
    ("old", "new", "line", "fix"),
    [
        ("num_samples", "num_sample", 9, "Did you mean 'num_samples'?"),
        ("mode: max", "self: 1", 8, "unknown key 'self'"),
        ("command", "comand", 2, "Did you mean 'command'?"),
        ("mode: max", "mode: max\nmode: min", 9, "already set on line 8"),
        ("mode: max", "mode: best", 8, "'max' or 'min'"),
        ("1000", "0", 9, "at least 1"),
        ("1000", "2.5", 9, "whole number"),
        ("[0.00001, 0.01]", "[0.01, 0.00001]", 6, "Write {loguniform: [1e-05, 0.01]}"),
        ("0.00001", "0", 6, "above 0"),
        ("0.00001", "0,00001", 6, "two numbers"),
        ("loguniform", "logunifrom", 6, "Did you mean 'loguniform'?"),
        ("{loguniform: [0.00001, 0.01]}", "{min: 1, max: 2}", 6, "{uniform: [low, high]}"),
        ("{loguniform: [0.00001, 0.01]}", "{choice: []}", 6, "at least one value"),
        ("0.01]}", "0.01}", 6, "Close every ["),
        ("-1.5", "{expr: 2 * agent.lrr}", 7, "Did you mean 'agent.lr'?"),
        ("-1.5", "{expr: env.scale + 1}", 7, "derived from each other"),
        ("-1.5", "{expr: 9**9**9}", 7, "too large"),
        ("-1.5", "!!python/object/apply:os.system [ls]", 7, "not supported"),
        ("env.scale", "--device", 7, "Flags belong in runner_args"),
        ("isaaclab train", "source a.sh && isaaclab train", 2, "needs a shell"),
        ("isaaclab train", "A=1 isaaclab train", 2, "under `env`"),
        ("mode: max", "strategy: grid", 6, "continuous range"),
        ("mode: max", "constraints: [agent.lr > 1]", 8, "no configuration is possible"),
        ("mode: max", "time_budget: soon", 8, "1h30m"),
        ("mode: max", "cpus_per_trial: 9**9**9", 8, "too large"),
        (
            "hydra_args:",
            "  --num_envs: 64\nhydra_args:\n  env.scene.num_envs: {choice: [1, 2]}",
            7,
            "--num_envs is given too",
        ),
    ],
)
def test_mistake_is_refused_with_file_line_and_fix(load, old, new, line, fix):
    with pytest.raises(ConfigError) as refusal:
        load(CLEAN.replace(old, new))
    assert str(refusal.value).startswith(f"sweep.yaml:{line}: ")
    assert fix in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "50,000 values"),
        ("a: &a [*a]", "20 levels"),
        ("a: " + "[" * 50_000, "20 levels"),
        ("# padding\n" * 100_000, "256 KiB"),
        ("command: t\nstrategy: grid\nhydra_args: {a: {int: [1, 1000]}, b: {int: [1, 1e6]}}", "100,000"),
    ],
    ids=["alias-bomb", "alias-loop", "nesting", "size", "grid"],
)
def test_input_past_a_limit_is_refused_with_that_limit(load, content, limit):
    with pytest.raises(ConfigError, match=limit):
        load(content)


@settings(max_examples=300)
@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("{}[]:,-&*!'\"\n\t #?|>%@.0e\0é", max_size=5))
def test_any_damage_gives_a_sweep_or_our_error(load, place, removed, inserted):
    with contextlib.suppress(ConfigError):
        assert load(CLEAN[:place] + inserted + CLEAN[place + removed :]).command


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(2**63), 2**63)
        | st.floats(allow_nan=False)
        | st.text("ab: #'\"\t,[é", max_size=8),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", min_size=1), inner, max_size=3),
        max_leaves=10,
    )
)
def test_what_pyyaml_writes_reads_back(tmp_path, value):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump({"key": value}, width=10_000))
    assert read_yaml(tmp_path / "a.yaml").content == {"key": value}


def test_flag_beats_the_file_and_a_bad_flag_is_not_blamed_on_it(load):
    assert load(CLEAN, num_samples="7").num_samples == 7
    with pytest.raises(ConfigError, match=r"^num_samples: 'many' is not a number"):
        load(CLEAN, num_samples="many")


@pytest.mark.parametrize(
    ("text", "seconds"), [("8h", 28800), ("1.5 hours", 5400), ("2d 1m", 172860), ("1-00:00:01", 86401), ("1e2", 100)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


def test_derived_values_and_variables_reach_the_command():
    sweep = Sweep(
        command="train",
        runner_args={"--num_envs": {"choice": [64, 128]}},
        variables={"gap": {"loguniform": [1e-3, 1e-1]}},
        hydra_args={"batch": {"expr": "num_envs * horizon // 4"}, "horizon": 16, "gamma": {"expr": "1 - gap"}},
    )
    params = resolved(sweep).space.configure({"--num_envs": 128, "gap": 0.25})
    assert resolved(sweep).arguments(params).words == [
        "train",
        "--num_envs",
        "128",
        "batch=512",
        "horizon=16",
        "gamma=0.75",
    ]
    assert resolved(sweep).arguments({}).words == ["train", "horizon=16"]


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        ({"uniform": [0.1, 0.45], "step": 0.1}, [0.1, 0.2, 0.3, 0.4]),
        ({"int": [2, 8], "step": 3}, [2, 5, 8]),
        ({"logint": [1, 3]}, [1, 2, 3]),
        ({"choice": [0, 0.5]}, [0.0, 0.5]),
    ],
)
def test_stepped_values_are_exact_and_typed(entry, values):
    dimension = resolved(Sweep(command="t", hydra_args={"x": entry})).space.dimensions["x"]
    assert repr(sorted({dimension.from_unit(share / 100) for share in range(101)})) == repr(values)


@pytest.mark.parametrize(
    ("settings", "argv"),
    [
        ({"command": "isaaclab train"}, "isaaclab train --seed 7"),
        ({"command": "./isaaclab.sh -p rl/skrl/train.py"}, "./isaaclab.sh -p rl/skrl/train.py --seed 7"),
        ({"command": "t"}, "t"),
        ({"command": "t", "seed_arg": "seed="}, "t seed=7"),
        ({"command": "isaaclab train", "seed_arg": "none"}, "isaaclab train"),
    ],
)
def test_seed_is_passed_only_where_the_way_is_known(settings, argv):
    assert resolved(Sweep(**settings)).arguments({}, seed=7).words == argv.split()


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_bundled_sweep_loads_and_names_its_library(path):
    assert resolved(load_sweep(path)).profile.name == path.stem


@pytest.mark.parametrize("text", ["实验：一", "a “quoted” word", "x —y − z", "no\u00a0break", "note：x", "1−2"])
@pytest.mark.parametrize(
    "form",
    [
        "  note: {}",
        "  note: {}  # why",
        "  note: |-\n    {}",
        "  note: >-\n\n    {}\n",
        "  note: {{choice: [{}]}}",
        "  note:\n    choice:\n    - {}",
    ],
)
def test_value_arrives_as_it_was_typed(load, form, text):
    entry = load(f"command: t\nhydra_args:\n{form.format(text)}\n  next: “y”\n").hydra_args
    assert (entry["note"] in (text, f"\n{text}", {"choice": [text]}), entry["next"]) == (True, "y"), entry


def test_block_of_text_keeps_what_would_be_syntax_elsewhere(load):
    block = "key： “a”\n—flag\ttab\n\t[−1]\n"
    assert load("command: t\nenv:\n  TEXT: |\n" + textwrap.indent(block, "    ")).env["TEXT"] == block


def test_syntax_is_repaired_inside_brackets_and_around_keys(load):
    sweep = load("command： t “a b”\u00a0—x\nrunner_args: {—task:\u00a0“A, B”,\u00a0--y: [−1.5,\n  ‘c’]}\n")
    assert (sweep.command, sweep.runner_args) == (["t", "a b", "--x"], {"--task": "A, B", "--y": [-1.5, "c"]})


@given(
    st.recursive(
        st.text("ab :#-'\"[]{},\n|>é：“”—−", max_size=8) | st.integers(),
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.text("abc-_.", min_size=1, max_size=3), inner, max_size=3)
        ),
    ),
    st.sampled_from([True, False, None]),
    st.sampled_from(['"', "'"]),
)
@example(["", -100, '::",'], True, '"')
@example({"_": [-100, ": ["]}, True, '"')
def test_repair_changes_no_quoted_value_that_a_program_wrote(value, flow, style):
    text = yaml.safe_dump({"key": value}, default_flow_style=flow, default_style=style, allow_unicode=True, width=30)
    assert yaml.safe_load(plain_yaml(text)) == yaml.safe_load(text)


@pytest.mark.parametrize("path", ["~/.cache/warp", "/cache", "..", "cache/../..", "."])
def test_shared_folder_outside_of_the_project_is_refused(path):
    with pytest.raises(ConfigError, match="is not inside the project"):
        Sweep(command="train", shared_dirs=[path])


def test_stray_method_does_not_make_our_file_one_of_wandb(load):
    with pytest.raises(ConfigError, match="method"):
        load(CLEAN + "method: grid\n")


def test_starting_points_go_with_repeats():
    sweep = Sweep(
        command="train",
        hydra_args={"x": {"uniform": [0, 1]}},
        seed_arg="--seed",
        repeat_run_count=2,
        starting_points=[{"x": 0.25}],
    )
    assert [params for params, _ in plans_of(sweep, 2)] == [{"x": 0.25}] * 2


@pytest.mark.parametrize("line", ["{checkpoint} --episodes 10", "[a] --b", "{a}, {b} - c"])
def test_continued_line_that_starts_with_a_bracket_is_read_as_yaml_reads_it(project, line):
    text = f"evaluate:\n  command: python evaluate.py\n    {line}\n  metric: success\n"
    (project / "s.yaml").write_text(text)
    assert read_yaml(project / "s.yaml").content == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repeat_run_count": 10**9}, "limit of 10,000"),
        ({"seed_arg": "--seed", "confirm_runs": 5, "num_samples": 10}, "Raise the budget to 12"),
        ({"container": "docker exec lab"}, "passes no signal on"),
        ({"mask_gpus": False, "runner_args": {"--distributed": None, "--device": "cuda"}}, "the first GPUs"),
    ],
)
def test_sweep_that_cannot_work_is_refused_at_once(settings, message):
    with pytest.raises(ConfigError, match=message):
        Sweep(command="train", hydra_args={"x": {"uniform": [0, 1]}}, **settings)


@pytest.mark.parametrize("text", ["a: " + "[" * 3000 + "]" * 3000, "a: " + "{a: " * 80 + "1" + "}" * 80])
def test_deeply_nested_file_of_values_is_refused_with_the_limit(project, text):
    (project / "deep.yaml").write_text(text)
    with pytest.raises(OSError, match="limits of 50 levels"):
        write_files(project, {"deep.yaml": {"x": 1}})


@pytest.mark.parametrize("settings", [{"env": {"": 1}}, {"hydra_args": {"x": {"uniform": [0, 1], "": 3}}}])
def test_empty_key_is_refused(settings):
    with pytest.raises(ConfigError):
        Sweep(command="train", **settings)
