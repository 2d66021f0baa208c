import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from isaac_tune import ConfigError
from isaac_tune.trainers.arguments import ArgumentStyle, build_arguments
from isaac_tune.trainers.hydra import format_override
from tests.support.dialects import through_hydra, through_isaac_lab_3

DIALECTS = pytest.mark.parametrize("dialect", [through_hydra, through_isaac_lab_3])
AWKWARD = [
    "\\",
    "'",
    '"',
    "${",
    "}",
    "$HOME",
    " ",
    ",",
    ";",
    "é",
    "\n",
    "1",
    "e",
    "_",
    ".",
    "-",
    "[",
    "#",
    "true",
    "inf",
    "None",
    "?",
]
TEXT = (
    st.text(st.characters(exclude_characters="\0", codec="utf-8")) | st.lists(st.sampled_from(AWKWARD)).map("".join)
).filter(lambda text: text != "???")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["k", "size_2", "a.b"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@DIALECTS
@settings(max_examples=600)
@given(VALUES)
@example("12345_00001")
@example("C:\\new\\")
@example(["elu", None, True, {"k": 1e-5}])
def test_any_value_arrives_with_its_type(dialect, value):
    arrived = dialect({"agent": {"x": 0}}, format_override("agent.x", value))["agent"]["x"]
    assert json.dumps(arrived) == json.dumps(value)


@DIALECTS
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ((1, 2), [1, 2]),
        (np.float32(0.5), 0.5),
        (np.int64(3), 3),
        (np.bool_(True), True),
        (np.arange(2), [0, 1]),
        (Path("a b"), "a b"),
    ],
)
def test_python_and_numpy_values_arrive_as_plain_ones(dialect, value, expected):
    assert repr(dialect({"agent": {"x": 0}}, format_override("agent.x", value))["agent"]["x"]) == repr(expected)


@DIALECTS
def test_list_index_arrives(dialect):
    assert dialect({"agent": {"a": [{"b": 0}]}}, format_override("agent.a.0.b", 1)) == {"agent": {"a": [{"b": 1}]}}


@pytest.mark.parametrize(
    ("key", "value", "written"),
    [
        ("agent.schedule", "fixed", "agent.schedule=fixed"),
        ("agent.kwargs", {}, "agent.kwargs={}"),
        ("+agent.new", [None], "+agent.new=[null]"),
        ("presets", "newton,rgb", "presets=newton,rgb"),
        ("presets", "newton, rgb", "presets=newton,rgb"),
        ("presets", ["newton", "rgb"], "presets=newton,rgb"),
        ("agent.b", {"verbatim": "${agent.a}"}, "++agent.b=${agent.a}"),
        ("~agent.gone", None, "~agent.gone"),
    ],
)
def test_common_overrides_are_written_as_people_write_them(key, value, written):
    assert format_override(key, value) == written


@pytest.mark.parametrize(("key", "value"), [("--flag", 1), ("a b", 1), ("a", {"^b": 1}), ("a", "\0"), ("a", object())])
def test_what_hydra_cannot_take_is_refused(key, value):
    with pytest.raises(ConfigError):
        format_override(key, value)


def test_runner_args_become_flags():
    flags = {
        "--task": "a b",
        "--on": True,
        "--off": False,
        "--zero": 0,
        "--low": -1e-5,
        "--size": [1, 2],
        "x_singleton": "--x",
    }
    assert build_arguments(["t"], flags, {}, ArgumentStyle()).words == [
        "t",
        "--task",
        "a b",
        "--on",
        "--zero",
        "0",
        "--low=-1e-05",
        "--size",
        "1",
        "2",
        "--x",
    ]
