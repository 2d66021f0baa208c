import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util.tensor_util import make_tensor_proto

from isaac_tune.sources.tensorboard import EventFile
from tests.support.trainer_kit import record, scalar_record

SCALARS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b"]) | st.text(max_size=150),
        st.sampled_from([0, 16, 300]) | st.integers(-(2**63), 2**63 - 1),
        st.floats(width=32, allow_nan=False),
    ),
    min_size=1,
    max_size=12,
)


def whole(path):
    found = {}
    for points in EventFile(path).read_whole():
        found.setdefault(points.tag, []).extend(zip(points.steps, points.values, strict=True))
    return found


def by_tag(scalars):
    found = {}
    for tag, step, value in scalars:
        found.setdefault(tag, []).append((float(step), value))
    return found


def encoded(tag, step, value):
    event = Event(wall_time=1.5, step=step)
    event.summary.value.add(tag=tag, simple_value=value)
    return record(event.SerializeToString())


def ours(reader, final=False):
    return [(tag, step, value) for _, tag, step, value in reader.read_new(final)]


def tensorboards(path):
    return [
        (value.tag, event.step, value.simple_value)
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
    ]


@given(SCALARS, st.data())
def test_file_cut_at_any_byte_reads_as_in_tensorboard_and_then_resumes(tmp_path, scalars, data):
    content = b"".join(encoded(*scalar) for scalar in scalars)
    path = tmp_path / "events.out.tfevents.1"
    reader, seen = EventFile(path), []
    for cut in [*sorted(data.draw(st.lists(st.integers(0, len(content)), max_size=4))), len(content)]:
        path.write_bytes(content[:cut])
        seen += ours(reader)
        assert seen == tensorboards(path)
    assert seen == scalars


@settings(max_examples=300)
@given(SCALARS, st.data())
def test_corrupt_record_costs_only_itself(tmp_path, scalars, data):
    records = [encoded(*scalar) for scalar in scalars]
    victim = data.draw(st.integers(0, len(records) - 1))
    damaged = bytearray(records[victim])
    place = data.draw(st.integers(0, len(damaged) - 1))
    if data.draw(st.booleans()):
        damaged[place] ^= data.draw(st.integers(1, 255))
    else:
        del damaged[min(place, len(damaged) - 4) :]  # torn, and a new writer went on after it
    path = tmp_path / "events.out.tfevents.1"
    path.write_bytes(b"".join([*records[:victim], damaged, *records[victim + 1 :]]))
    reader = EventFile(path)
    assert ours(reader) + ours(reader, final=True) == scalars[:victim] + scalars[victim + 1 :]
    assert whole(path) == by_tag(scalars[:victim] + scalars[victim + 1 :])


def test_zeros_that_are_filled_in_later_are_waited_for(tmp_path):
    path, second = tmp_path / "tfevents", encoded("a", 1, 2.0)
    path.write_bytes(encoded("a", 0, 1.0) + bytes(len(second)))
    reader = EventFile(path)
    assert ours(reader) == [("a", 0, 1.0)]
    path.write_bytes(encoded("a", 0, 1.0) + second)
    assert ours(reader) == [("a", 1, 2.0)]


def test_real_writers_are_read_and_their_other_summaries_ignored(tmp_path):
    import tensorboardX
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path / "torch") as writer:
        writer.add_scalar("old", 1.5, 1)
        writer.add_scalar("new", 2.5, 2, new_style=True)
        writer.add_scalar("double", 0.1, 3, new_style=True, double_precision=True)
        writer.add_text("text", "3", 4)
        writer.add_histogram("histogram", np.arange(5), 5)
    with tensorboardX.SummaryWriter(str(tmp_path / "x")) as writer:
        writer.add_scalar("old", 4.5, 6)
    found = [scalar for path in sorted(tmp_path.glob("*/events*")) for scalar in ours(EventFile(path))]
    assert found == [("old", 1, 1.5), ("new", 2, 2.5), ("double", 3, 0.1), ("old", 6, 4.5)]
    assert whole(next(tmp_path.glob("torch/events*"))) == by_tag(found[:3])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("packed", [False, True])
def test_scalar_tensors_of_every_type_are_read(tmp_path, dtype, packed):
    event = Event(step=3)
    tensor = event.summary.value.add(tag="t", tensor=make_tensor_proto(np.array(7, dtype))).tensor
    if packed:
        tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_content=np.array(7, dtype).tobytes()))
    (tmp_path / "tfevents").write_bytes(record(event.SerializeToString()))
    assert ours(EventFile(tmp_path / "tfevents")) == [("t", 3, 7.0)]


def test_video_is_stepped_over_without_being_loaded(tmp_path):
    event = Event()
    event.summary.value.add(tag="video").image.encoded_image_string = struct.pack("<Q", 5) * 5_000_000
    path = tmp_path / "tfevents"
    path.write_bytes(scalar_record("a", 0, 1) + record(event.SerializeToString()) + scalar_record("a", 1, 2))
    tracemalloc.start()
    assert ours(EventFile(path)) == [("a", 0, 1), ("a", 1, 2)]
    assert tracemalloc.get_traced_memory()[1] < 4_000_000
    tracemalloc.stop()
