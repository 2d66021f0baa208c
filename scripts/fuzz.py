"""Coverage-guided fuzzing of the readers that take input from outside. Needs `pip install atheris`.

python scripts/fuzz.py events|arithmetic|sweep_file -max_total_time=120
"""

from __future__ import annotations

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

with atheris.instrument_imports(include=["isaac_tune"]):
    from isaac_tune.arithmetic import Expression
    from isaac_tune.config.sweep_file import load_sweep
    from isaac_tune.errors import ConfigError
    from isaac_tune.sources.tensorboard import EventFile
    from tests.support.trainer_kit import record, scalar_record

SCRATCH = Path(tempfile.mkdtemp(prefix="fuzz-")) / "input"
ARITHMETIC = [*"()[]{},.+-*/%<>'0129 xs", "**", "//", "==", "1e308", "nan", " if ", " else ", " in ", " and ", "not "]
ARITHMETIC += [f"{name}(" for name in ("ceil", "divisor", "exp", "float", "int", "len", "log", "max", "round", "sum")]
SWEEP = [
    *"{}[],:-&*'\"\n 019.xé\t",
    ": ",
    "\n  ",
    "\n- ",
    "1e400",
    "null",
    "--seed",
    "<<",
    "{choice: [",
    "{expr: ",
    "step: ",
]
SWEEP += [f"{{{kind}: [" for kind in ("uniform", "loguniform", "int", "logint")] + ["\nstrategy: grid", "\n  y: "]
SWEEP += [f"\n{key}: " for key in ("runner_args", "variables", "constraints", "env", "metric", "time_budget", "self")]


def events(data: bytes) -> None:
    """Any bytes, raw or framed as valid records, between two good records: both must come out."""
    framed = data[:1] > b"\x7f"
    middle = b"".join(map(record, data[1:].split(b"\xff\xff"))) if framed else data
    SCRATCH.write_bytes(scalar_record("first", 1, 1.0) + middle + scalar_record("last", 2, 2.0))
    reader = EventFile(SCRATCH)
    scalars = [scalar[1:] for final in (False, True) for scalar in reader.read_new(final)]
    assert (scalars[0], scalars[-1]) == (("first", 1, 1.0), ("last", 2, 2.0))
    assert framed or len(scalars) == 2
    assert all(isinstance(tag, str) and isinstance(value, float) for tag, _, value in scalars)


def arithmetic(data: bytes) -> None:
    source = data.decode("utf-8", "replace") if data[:1] > b"\x7f" else _spelled(data, ARITHMETIC)
    with contextlib.suppress(ConfigError):
        assert len(repr(Expression(source).evaluate({"x": 7, "s": [1.5, "a"], "nan": float("nan")}))) < 2_000_000


def sweep_file(data: bytes) -> None:
    SCRATCH.write_text("command: t\nhydra_args:\n  x: " + _spelled(data, SWEEP))
    with contextlib.suppress(ConfigError):
        assert load_sweep(SCRATCH).command == ["t"]


def _spelled(data: bytes, words: list[str]) -> str:
    return "".join(words[byte % len(words)] for byte in data)


if __name__ == "__main__":
    target = {"events": events, "arithmetic": arithmetic, "sweep_file": sweep_file}[sys.argv.pop(1)]
    atheris.Setup([*sys.argv, "-timeout=5", f"-artifact_prefix={SCRATCH.parent}/"], target)
    atheris.Fuzz()
