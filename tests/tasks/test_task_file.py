import pytest

from isaac_tune import ConfigError
from isaac_tune.tasks.spec import load_tasks
from tests.support.helpers import ROOT, cli

OVER_INDENTED = """\
concurrent: true
tasks:
  - name: "first"
      py_args: "-m torch.distributed.run --nnodes=2 train.py"

      # a comment
      num_gpus: 2
      node:
        specific: "hostname"
        hostname: "host-a"
  - name: second
      py_args: train.py
    memory: 10*1024*1024*1024
"""


@pytest.fixture
def load(project):
    def load(text):
        (project / "tasks.yaml").write_bytes(text.encode())
        return load_tasks("tasks.yaml")

    return load


def one_task(*lines):
    return "tasks:\n  - py_args: train.py\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("text", [OVER_INDENTED, "\ufeff" + OVER_INDENTED.replace("\n", "\r\n")])
def test_keys_indented_too_far_after_the_name_are_read_as_meant(load, text):
    listed = load(text)
    first, second = listed.tasks
    assert listed.concurrent
    assert first.py_args == ["-m", "torch.distributed.run", "--nnodes=2", "train.py"]
    assert (first.num_gpus, first.node.wanted_host) == (2, "host-a")
    assert (second.name, second.memory, second.num_cpus) == ("second", 10737418240, None)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('num_gpus: "2*2"', 4),
        ("num_gpus: 1/3", 0.3333),
        ("num_gpus: 0.29", 0.29),
        ("num_cpus: 1.5", 1.5),
        ("memory: 10GiB", 10737418240),
        ("memory: 2 * 1.5 GB", 3_000_000_000),
        ("memory: 1e9", 1_000_000_000),
    ],
)
def test_resources_take_fractions_arithmetic_and_units(load, line, value):
    assert getattr(load(one_task(line)).tasks[0], line.partition(":")[0]) == value


@pytest.mark.parametrize(
    ("node", "host", "node_id"),
    [
        ("any", None, None),
        ("{specific: any, hostname: a}", None, None),
        ("{hostname: a}", "a", None),
        ("{specific: node_id, hostname: a, node_id: AB12}", None, "ab12"),
        ("{specific: Hostname, hostname: a, node_id: ab12}", "a", None),
    ],
)
def test_specific_chooses_between_hostname_and_node_id(load, node, host, node_id):
    wanted = load(one_task(f"node: {node}")).tasks[0].node
    assert (wanted.wanted_host, wanted.wanted_id) == (host, node_id)


def test_arguments_stay_text_and_a_likely_slip_is_pointed_out(load):
    listed = load("""tasks: [{py_args: "a.py 'x; y' $HOME é", memory: 8}]""")
    assert listed.tasks[0].py_args == ["a.py", "x; y", "$HOME", "é"]
    assert listed.warnings() == [
        "task-1 reserves 8 bytes of memory. Did you mean 8GiB?",
        "task-1 gets $HOME as it is written: no shell expands it.",
    ]


def test_every_task_gets_a_name_of_its_own_and_may_share_an_anchor(load):
    listed = load("x-usual: &usual {py_args: a.py}\ntasks: [{name: a, <<: *usual}, {name: a, <<: *usual}, *usual]")
    assert [task.name for task in listed.tasks] == ["a", "a-2", "task-3"]


def test_packages_no_longer_depend_on_the_current_folder(load, project):
    (project / "mine").mkdir()
    (project / "a b.whl").touch()
    (project / "needs.txt").write_text("# ours\ngymnasium>=1\n\n")
    listed = load("pip: [-r needs.txt, a b.whl, mine]\npy_modules: mine\n" + one_task())
    assert listed.pip == ["gymnasium>=1", f"file://{project}/a%20b.whl", "mine"]
    assert listed.py_modules == [str(project / "mine")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: a task file holds"),
        ("tasks: []", "1: give a list with at least one task"),
        ("task: []", "1: unknown key 'task'. Did you mean 'tasks'?"),
        ("tasks:\n  - train.py", "2: a task holds `key: value` entries"),
        ("tasks:\n  - name: a", "2: this task has nothing to run"),
        ("tasks:\n  - py_args: python a.py", "2: py_args: this is what follows `python`"),
        ("tasks:\n  - py_args: a.py && b.py", "2: py_args: '&&' needs a shell"),
        (one_task("command: ls"), "3: this task has both"),
        (one_task("num_gpu: 1"), "3: unknown key 'num_gpu'. Did you mean 'num_gpus'?"),
        (one_task("Num-GPUs: 1.5"), "3: num_gpus: 1.5 cannot be reserved"),
        (one_task("num_cpus: -1"), "3: num_cpus: -1 is too small"),
        (one_task("num_cpus: 1e-6"), "3: num_cpus: 1e-06 is finer than Ray counts"),
        (one_task("memory: 9**9**9"), "3: memory: "),
        (one_task("memory: open('x1', 'w')"), "3: memory: "),
        (one_task("node:", "  specific: hostname"), "3: node: specific is hostname, but hostname is missing"),
        (one_task("node:", "  host: a"), "4: node: unknown key 'host'. Did you mean 'hostname'?"),
        (one_task("node: {hostname: a, node_id: b}"), "3: node: both hostname and node_id"),
        (one_task() + "concurrent: maybe", "3: concurrent: 'maybe' is not allowed"),
        (one_task() + "py_modules:\n  - absent", "4: py_modules: 'absent' is not in"),
        (one_task() + "pip: absent.txt", "3: pip: there is no file 'absent.txt'"),
        (OVER_INDENTED.replace("num_gpus: 2", "num_gpus: two"), "7: num_gpus: 'two' is not a number"),
    ],
)
def test_mistake_is_refused_with_its_line(load, text, message):
    with pytest.raises(ConfigError) as caught:
        load(text)
    assert str(caught.value).startswith(f"tasks.yaml:{message}")


def test_missing_file_is_bad_input(project):
    done = cli("tasks", "--task-cfg", "absent.yaml")
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot read absent.yaml")


def test_bundled_task_files_load():
    lengths = {path.name: len(load_tasks(path).tasks) for path in (ROOT / "configs" / "tasks").iterdir()}
    assert lengths == {"queue.yaml": 3, "two_nodes.yaml": 2}
