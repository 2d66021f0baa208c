import csv
import io
import json
import math
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isaac_tune.errors import ConfigError
from isaac_tune.sources.arrivals import Arrivals
from isaac_tune.sources.console import CONSOLE_FILE, ConsoleRecorder
from isaac_tune.sources.files import open_source, own_source_files, source_files_under
from isaac_tune.sources.setting import Scalars
from isaac_tune.sources.source import ReadAgain
from isaac_tune.trainers.profile import Profile
from tests.support.helpers import write_files

CURVE = [("reward", 10, 1.5), ("reward", 20, -2.0)]


def points(source, final=False):
    return [(tag, step, value) for _, tag, step, value in source.read_new(final)]


def opened(folder, content, name="log.csv", **keys):
    write_files(folder, {name: content})
    return open_source(folder / name, Scalars(source=name, **keys))


@pytest.mark.parametrize(
    "text",
    [
        "step,reward\n10,1.5\n20,-2\n",
        "\ufeffStep, reward\r\n10, 1.5\r\n\r\n20, -2\r\n",
        "step,reward\r\r\n1e1,1.5\r\r\n20.0,-2\r\r\n",
        "step\treward\n10\t1.5\n20\t-2\n",
        "step;reward\n10;1.5\n20;-2\n",
        '#{"t_start": 1, "env_id": "Ant"}\nstep,reward\n10,1.5\n20,-2\n',
        "# step,reward\n1.0e+01,1.5e+00\n2.0e+01,-2.0e+00\n",
        "Training log\n\nstep;reward\n10;1.5\n20;-2\n",
        ",step,reward,\n0,10,1.5,\n1,20,-2,\n",
        "step,reward,loss\n10,1.5,\n15,N/A,None\n20,-2\n",
        "step,reward\n10,1.5\nreward,note,step\n-2,ok,20\n",
        'step,note,reward\n10,"two\nlines, and a comma",1.5\n20,5" disk,-2\n',
        "step,reward\n10,\"tensor(1.5000, device='cuda:0')\"\n20,[-2.]\n",
        "step,reward\n10,\x1b[32m1.5\x1b[0m\n20,np.float32(-2.0)\n",
    ],
)
def test_csv_gives_one_curve_however_it_is_written(tmp_path, text):
    source = opened(tmp_path, text)
    assert points(source, final=True) == CURVE
    assert not {"", "reward"} & set(source.flaws)


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("10,1.5\n20,-2\n", "log.csv has no header"),
        ("step,reward\n10,1,5\n", "more cells than its header were left out, such as '10,1,5'"),
        ("step;reward\n10;1,5\n", "log.csv has '1,5' for reward, which is no plain number"),
        ("step,reward\nlast,1\n", "has 'last' as a step"),
        ('step,reward\n10,"1\n20,2\n', "is never closed"),
        ("step,reward\n10,1", "has no line break"),
    ],
)
def test_what_cannot_be_read_is_named_and_never_guessed(tmp_path, text, flaw):
    source = opened(tmp_path, text)
    assert points(source, final=True) == []
    assert flaw in " ".join(source.flaws.values())


def test_rows_are_counted_without_a_step_and_a_named_step_must_exist(tmp_path):
    text = "frames,reward\n64,1\n128,2\n"
    assert points(opened(tmp_path, text))[1::2] == [("reward", 0, 1), ("reward", 1, 2)]
    assert points(opened(tmp_path, text, step="frames")) == [("reward", 64, 1), ("reward", 128, 2)]
    misspelt = opened(tmp_path, text, step="frame")
    assert points(misspelt) == []
    assert "Did you mean 'frames'?" in misspelt.flaws["frame"]


def test_commas_between_thousands_are_read_only_where_they_can_be_nothing_else(tmp_path):
    source = opened(tmp_path, 'step,reward\n"2,048","-1,250.5"\n"4,096","1,250"\n')
    assert (points(source), list(source.flaws)) == ([("reward", 2048, -1250.5)], ["reward"])


def test_json_lines_join_nested_keys_and_keep_the_last_step(tmp_path):
    text = (
        '{"step": 5, "eval": {"reward": 2, "done": true}, "name": "a", "sizes": [1, 2], "gap": null}\n'
        'Warning: no JSON\n{"loss": NaN}\n{"step": 6, "eval": {"reward": "3.5"}}'
    )
    source = opened(tmp_path, text, "log.jsonl")
    first, second, loss = points(source)
    assert [first, second, loss[:2]] == [("eval.reward", 5, 2), ("eval.done", 5, 1), ("loss", 5)]
    assert math.isnan(loss[2])
    assert points(source, final=True) == [("eval.reward", 6, 3.5)]
    assert "Warning: no JSON" in source.flaws[""]


@pytest.mark.parametrize("new", ["step,reward\n1,7\n2,2\n3,3\n", "step,reward\n1,1\n2,7\n3,3\n"])
def test_file_that_is_written_anew_with_other_values_is_read_again(tmp_path, new):
    source = opened(tmp_path, "step,reward\n1,1\n2,2\n")
    points(source)
    source.path.write_text(new)
    with pytest.raises(ReadAgain):
        points(source, final=True)


def test_long_file_and_long_row_are_read_whole(tmp_path):
    rows = [{"step": step, "reward": step / 2, "text": "x" * (10**6 if step == 7 else 99)} for step in range(5000)]
    source = opened(tmp_path, "".join(json.dumps(row) + "\n" for row in rows), "log.jsonl")
    assert points(source) == [("reward", step, step / 2) for step in range(5000)]


ROWS = st.lists(
    st.dictionaries(st.sampled_from(["a", "b/c", "é", "d,e"]), st.floats(allow_nan=False), min_size=1), max_size=8
)


def write_over(path, content):
    """Emptying a file first would make ext4 wait for the disk."""
    path.touch()
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()


def expected_points(rows):
    return sorted((tag, step, value) for step, row in enumerate(rows) for tag, value in row.items())


def as_csv(rows, order=list):
    text = io.StringIO()
    writer = csv.DictWriter(text, order(dict.fromkeys(name for row in [["step"], *rows] for name in row)))
    writer.writeheader()
    writer.writerows({"step": step} | row for step, row in enumerate(rows))
    return text.getvalue().encode()


@settings(max_examples=60)
@given(ROWS, st.sampled_from(["log.csv", "log.jsonl", CONSOLE_FILE]), st.integers(1, 40))
def test_growing_file_gives_each_value_once_wherever_it_is_cut(rows, name, piece):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        if name == CONSOLE_FILE:
            rows = [{"a": row["a"]} for row in rows if "a" in row]
            scalars = Scalars(console=r"é (?P<step>\d+): (?P<a>\S+)")
            data = "".join(f"\x1b[1mé {step}\x1b[0m: {row['a']}\r\n" for step, row in enumerate(rows)).encode()
        elif name == "log.csv":
            scalars, data = Scalars(source=name), as_csv(rows)
        else:
            scalars = Scalars(source=name)
            data = "".join(json.dumps({"step": step} | row) + "\n" for step, row in enumerate(rows)).encode()
        source, recorder, seen = open_source(path, scalars), ConsoleRecorder(scalars, path.parent), []
        for start in range(0, len(data), piece):
            if scalars.console:
                recorder.feed(data[start : start + piece])
            else:
                write_over(path, data[: start + piece])
            seen += points(source)
        assert sorted(seen) == expected_points(rows)


@settings(max_examples=80)
@given(ROWS, st.booleans(), st.randoms())
def test_file_that_is_caught_while_it_is_rewritten_gives_each_value_once(rows, is_truncated, random):
    """Stable-Baselines3 writes over the old bytes. Lightning truncates the file, and sorts its columns."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        source, seen, old = open_source(path, Scalars(source="log.csv")), [], b""
        for count in range(1, len(rows) + 1):
            new = as_csv(rows[:count], sorted if is_truncated else list)
            cut = random.randint(new.index(b"\n") + 1, len(new))
            for content in (new[:cut] + (b"" if is_truncated else old[cut:]), new):
                write_over(path, content)
                seen += points(source)
            old = new
        assert sorted(seen + points(source, final=True)) == expected_points(rows)


@settings(max_examples=80)
@given(st.lists(st.sampled_from([*'",;\n\r{}[]:#\0é', "step", "1", "1e999", "nan", '"step"'])), st.booleans())
def test_any_text_gives_only_well_formed_scalars(pieces, is_csv):
    with tempfile.TemporaryDirectory() as folder:
        source = opened(Path(folder), "".join(pieces).encode() + b"\xff\n", "a.csv" if is_csv else "a.jsonl")
        assert all(tuple(map(type, point)) == (str, int, float) for point in points(source, final=True))
        assert points(source, final=True) == []


def test_replay_gets_the_times_at_which_the_rows_came(tmp_path):
    path, scalars, record = tmp_path / "log.csv", Scalars(source="log.csv"), tmp_path / "arrivals.log"
    live = open_source(path, scalars, Arrivals(record, 100, is_live=True).of(path, 100))
    times = []
    for text, written in [("reward\n1\n", 110), ("reward,loss\n1,\n2,\n3,\n", 130)]:
        path.write_text(text)
        os.utime(path, (written, written))
        times += [scalar[0] for scalar in live.read_new(final=True)]
    replayed = open_source(path, scalars, Arrivals(record, 100, is_live=False).of(path, 100))
    assert times == [scalar[0] for scalar in replayed.read_new()] == [110, 120, 130]


def test_pattern_is_matched_against_the_end_of_a_path_at_any_depth(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a/out/p.csv", "b/c/out/p.csv", "about/p.csv", "a/out/q.csv", "a/p.csv"], ""))

    def found(pattern, root=tmp_path):
        paths = source_files_under(root, scalars=Scalars(source=pattern))
        return sorted(str(path.relative_to(tmp_path)) for path in paths)

    assert found("./out/p.csv") == found("{run_dir}/out/p.csv") == ["a/out/p.csv", "b/c/out/p.csv"]
    assert found("a/**/?.csv") == ["a/out/p.csv", "a/out/q.csv", "a/p.csv"]
    assert found("out/p.csv", tmp_path / "a/out") == ["a/out/p.csv"]


def test_run_dir_anchors_a_pattern_and_no_link_leads_it_out_of_the_run(tmp_path):
    write_files(tmp_path, dict.fromkeys(["[1]/work/p.csv", "[1]/work/eval/p.csv", "[1]/up.csv", "all/p.csv"], ""))
    work = tmp_path / "[1]/work"
    (work / "shared").symlink_to(tmp_path / "all")
    assert own_source_files(work, Scalars(source="{run_dir}/p.csv")) == [work / "p.csv"]
    assert own_source_files(work, Scalars(source="{run_dir}/*/p.csv")) == [work / "eval/p.csv"]
    assert own_source_files(work, Scalars(source="{run_dir}/../*.csv")) == [work.parent / "up.csv"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("wnadb", "Did you mean 'wandb'?"),
        ("log.txt", "{source: log.txt, format: csv}"),
        ("/data/progress.csv", "runs would overwrite each other"),
        ("{run_dir}/../../progress.csv", "runs would overwrite each other"),
        (["a.csv", "b.csv"], "name one source"),
        ({"console": "reward (.*)"}, "no named group"),
        ({"console": "(?P<step>.*)"}, "there is no tag"),
        ({"console": "(?<reward>.*)"}, "no regular expression"),
        ({"console": "(?P<reward>.*)", "step": "it"}, "no group named 'it'"),
        ({"step": "frames"}, "TensorBoard has steps of its own"),
        ({"sorce": "a.csv"}, "Did you mean 'source'?"),
    ],
)
def test_bad_scalars_key_says_what_to_write(value, message):
    with pytest.raises(ConfigError) as error:
        Profile(scalars=value)
    assert message in str(error.value)
