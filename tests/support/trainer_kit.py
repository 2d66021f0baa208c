"""What the tests' quick trainers are made of. It writes real event files, and starts in milliseconds."""

import os
import signal
import socket
import struct
import sys
import time

from google_crc32c import value as crc32c


def record(payload):
    def checksum(data):
        crc = crc32c(data)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def scalar_record(tag, step, value, at=None):
    def field(key, content):
        return bytes([key]) + varint(len(content)) + content

    summary = field(0x0A, field(0x0A, tag.encode()) + b"\x15" + struct.pack("<f", value))
    return record(b"\x09" + struct.pack("<d", at or time.time()) + b"\x10" + varint(step) + field(0x2A, summary))


def banners(root, name):
    print(f"[INFO] Logging experiment in directory: {root}")
    print(f"Exact experiment name requested from command line: {name}")


class Log:
    """Like torch's writer: its id is in the name, and it opens the file for each write. `held` is like tensorboardX."""

    def __init__(self, folder="logs/run", held=False, name=None):
        os.makedirs(folder, exist_ok=True)
        writer = socket.gethostname() + ("" if held else f".{os.getpid()}.0")
        self.path = os.path.join(folder, name or f"events.out.tfevents.{int(time.time())}.{writer}")
        self.file = open(self.path, "ab", buffering=0)  # noqa: SIM115
        if not held:
            self.file.close()

    def write(self, data):
        with open(self.path, "ab") as file:
            file.write(data)

    def scalar(self, step, value, tag="reward", at=None):
        self.write(scalar_record(tag, step, value, at))

    def curve(self, values, tag="reward", delay=0.0, first_step=0):
        for step, value in enumerate(values, start=first_step):
            self.scalar(step, value, tag)
            time.sleep(delay)


class TextLog(Log):
    """Logs to `csv`, `jsonl` or the `console`. TEXT_SOURCES has the `scalars` key of each."""

    def __init__(self, kind):
        self.kind, self.path = kind, f"out/progress.{kind}"
        os.makedirs("out", exist_ok=True)
        if kind == "csv" and not os.path.exists(self.path):
            self.write(b"step,reward,loss\n")

    def scalar(self, step, value, tag="reward"):
        if self.kind == "console":
            print(f"\x1b[1miter {step}\x1b[0m: {tag} {value}")
        elif self.kind == "jsonl":
            self.write(f'{{"step": {step}, "{tag}": {value}}}\n'.encode())
        else:
            self.write(f"{step},{',' * (tag == 'loss')}{value}\n".encode())


TEXT_SOURCES = {
    "csv": "out/progress.csv",
    "jsonl": "*.jsonl",
    "console": {"console": r"iter (?P<step>\d+): (reward (?P<reward>\S+)|loss (?P<loss>\S+))"},
}


def arg(name, default=None):
    """The value of `name=value` or `name value`, as a number if it is one."""
    words = " ".join(sys.argv[1:]).replace("=", " ").split()
    text = words[words.index(name) + 1] if name in words else default
    try:
        return float(text) if "." in text or "e" in text else int(text)
    except (TypeError, ValueError):
        return text


def settle():
    """Tell the test that all that must happen in time has happened."""
    open("settled", "w").close()


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.02)


def hang(lets_time_fly=True):
    """With `lets_time_fly`, a test's monitor need not wait for its limits in real time."""
    settle()
    if lets_time_fly:
        open("hangs", "w").close()
    time.sleep(600)


def start_daemon(announce, is_polite=True):
    """A process that leaves the trainer's session, and outlives it."""
    is_up, tell = os.pipe()
    if os.fork() == 0:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL if is_polite else signal.SIG_IGN)
        announce()
        os.write(tell, b".")
        hang(lets_time_fly=False)
    os.read(is_up, 1)
