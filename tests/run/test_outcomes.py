import os
import signal
import time

import pytest

from isaac_tune.model import Cause, Outcome
from isaac_tune.run.outcome import RunEnding
from tests.support.helpers import wait_until

TEN = ("--max_iterations", 10)
RSL_RL = ("--rl_library", "rsl_rl", *TEN)


def test_last_value_is_read_after_an_instant_exit(run_script):
    result = run_script("Log().curve(range(1000)); os._exit(0)")
    assert (result.outcome, result.score, result.last_step, result.curve.count) == ("completed", 999, 999, 1000)


@pytest.mark.parametrize(
    "source", ["Log().curve([1] * 40, delay=0.1)", "log = Log(); log.curve([1]); log.curve([0] * 40, 'loss', 0.1)"]
)
def test_new_records_are_progress_whatever_their_value_or_tag(run_script, source):
    assert run_script(source, freeze=3.0).outcome == "completed"


def test_noisy_output_neither_blocks_nor_fails_a_run_and_is_capped(run_script, tmp_path):
    result = run_script(
        """
        print("FIRST")
        sys.stderr.buffer.write(b"\\xff\\xfe" * 500_000)
        for _ in range(50): sys.stdout.write(("x" * 99 + "\\n") * 10_000)
        print("Warning: There was an error loading an extension. Failed.")
        Log().curve([2]); print("LAST")
        """,
        output_bytes=100_000,
    )
    output = (tmp_path / "runs/1/output.log").read_bytes()
    assert (result.outcome, result.score) == ("completed", 2)
    assert len(output) <= 100_000
    assert output.startswith(b"FIRST\n")
    assert output.endswith(b"LAST\n")
    assert output.count(b"bytes left out here") == 1


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (
            "raise RuntimeError('CUDA out of memory. Tried 2 GiB')",
            "out of memory: RuntimeError: CUDA out of memory. Tried 2 GiB",
        ),
        ("print('what(): std::bad_alloc'); os.abort()", "out of memory: what(): std::bad_alloc"),
        ("os.kill(os.getpid(), 9)", "killed by the kernel (SIGKILL), most likely for running out of memory"),
        ("sys.exit(137)", "killed by the kernel (SIGKILL), most likely for running out of memory"),
        ("os.kill(os.getpid(), 11)", "killed by SIGSEGV"),
        ("raise ValueError('std >= 0\\n  in the policy')", "ValueError: std >= 0"),
        ("print('giving up'); sys.exit(3)", "exited with code 3: giving up"),
        (
            "print('[rank0]: Traceback (most recent call last):\\n[rank0]:   File \"a\"\\n[rank0]: KeyError: 1'); "
            "subprocess.run('false', check=True)",
            "KeyError: 1",
        ),
    ],
)
def test_crash_after_good_scores_names_its_cause(run_script, ending, reason):
    result = run_script(f"Log().curve([9] * 5); {ending}")
    assert (result.outcome, result.reason, result.logs_missing) == ("crashed", reason, False)


@pytest.mark.parametrize("flags", [(), TEN])
@pytest.mark.parametrize("ending", ["os._exit(0)", "hang()"])
def test_traceback_is_a_crash_whatever_follows_it(judge_script, flags, ending):
    source = f"""
        Log().curve([9] * 5)
        try: 1 / 0
        except Exception: import traceback; traceback.print_exc()
        {ending}
    """
    result = judge_script(source, *flags, freeze=0.5)
    assert (result.outcome, result.reason) == ("crashed", "ZeroDivisionError: division by zero")


def test_traceback_that_the_trainer_survives_is_no_crash(start_script, finish, tmp_path):
    source = """
        try: import optional_thing
        except ImportError: import traceback; traceback.print_exc()
        wait_for(sys.argv[1]); Log().curve([1, 2])
        class Noisy:
            def __del__(self): raise OSError
        Noisy()
    """
    monitor = start_script(source, tmp_path / "go")
    wait_until(lambda: monitor.output.exception)
    (tmp_path / "go").touch()
    assert finish(monitor).outcome == "completed"


@pytest.mark.parametrize("ending", ["", "hang()", "sys.exit(1)"])
@pytest.mark.parametrize("value", ["nan", "inf"])
def test_objective_that_ends_not_finite_has_diverged(judge_script, value, ending):
    result = judge_script(f"Log().curve([9, 9, float('{value}')]); {ending}", freeze=0.5)
    assert (result.outcome, result.score) == ("diverged", None)


def test_early_nan_is_no_divergence(run_script):
    assert run_script("Log().curve([float('nan'), 1, 2])").score == 2


def test_frozen_run_is_ended(judge_script):
    result = judge_script("Log().curve([1] * 5); hang()", *TEN, freeze=0.5)
    assert (result.outcome, result.reason) == ("frozen", "logged nothing new for 0.5 s after step 4")


@pytest.mark.parametrize("limit", ["freeze", "total"])
def test_time_for_which_the_job_was_suspended_is_not_held_against_a_run(
    start_script, finish, monkeypatch, tmp_path, limit
):
    monitor = start_script("Log().curve([1]); wait_for(sys.argv[1])", tmp_path / "go", **{limit: 300.0})
    wait_until(lambda: monitor.poll().points)
    wait_until(lambda: monitor.poll().usage.cpus is not None)
    clock, read = time.monotonic, monitor.reader.read

    def read_for_an_hour(final):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
        return read(final)

    monkeypatch.setattr(monitor.reader, "read", read_for_an_hour)
    used = monitor.poll().usage
    assert (used.is_idle, used.cpus is None) == (False, False)
    (tmp_path / "go").touch()
    assert finish(monitor).outcome == "completed"


@pytest.mark.parametrize("idling", ["hang()", "\nwhile True: pass"])
def test_hang_at_exit_keeps_its_score_and_its_last_checkpoint(run_script, idling):
    source = "Log().curve(range(10)); time.sleep(0.5); open('logs/run/model_9.pt', 'w').close(); " + idling
    result = run_script(source, *TEN, exit_grace=3.0)  # the freeze threshold stays at 300 s
    assert (result.outcome, result.score, result.checkpoint) == ("completed", 9, "work/logs/run/model_9.pt")


def test_checkpoint_that_is_still_being_written_extends_the_grace(run_script, tmp_path):
    source = """
        Log().curve(range(10))
        with open("logs/run/model_9.pt", "wb", buffering=0) as file:
            for _ in range(50): file.write(b"x"); time.sleep(0.1)
        hang()
    """
    assert run_script(source, *TEN, exit_grace=3.0).outcome == "completed"
    assert (tmp_path / "runs/1/work/logs/run/model_9.pt").stat().st_size == 50


def test_scalars_buffered_by_a_trainer_that_hangs_at_exit_are_still_read(judge_script):
    source = """
        log = Log(); log.curve([1, 2], "rewards/iter", first_step=1)
        print("Training time: 1.5 seconds")
        try: hang()
        finally: log.scalar(10, 7, "rewards/iter")
    """
    result = judge_script(source, "--rl_library", "rl_games", *TEN, metric=None, exit_grace=0.5)
    assert (result.outcome, result.score) == ("completed", 7)


def test_failure_to_shut_down_after_the_end_of_training_is_no_crash(run_script):
    result = run_script(
        "Log().curve(range(10)); print('Training time: 3.1 seconds'); os.kill(os.getpid(), 11)", *RSL_RL
    )
    assert (result.outcome, result.exit_code) == ("completed", -11)


def test_isaac_lab_that_exits_0_half_way_did_not_complete(run_script):
    result = run_script("Log().curve(range(5))", *RSL_RL)
    assert (result.outcome, result.reason) == ("crashed", "exited with code 0 at step 4 of 9")


def test_metric_that_counts_another_unit_than_max_iterations_does_not_end_a_run(judge_script):
    source = "log = Log()\nfor step in (4096, 8192, 12288): log.scalar(step, 1)\nhang()"
    result = judge_script(source, *TEN, freeze=1.0, exit_grace=0.2)
    assert (result.outcome, result.length) == ("frozen", None)


def test_metric_whose_step_is_seconds_is_placed_by_the_iteration(run_script):
    source = """
        log = Log()
        for epoch in range(1, 11):
            log.scalar(epoch * 2048, 0, "losses/a_loss")
            log.scalar(epoch, epoch, "rewards/iter"); log.scalar(epoch // 4, epoch, "rewards/time")
    """
    result = run_script(source, "--rl_library", "rl_games", *TEN, metric="rewards/time")
    assert (list(result.curve.steps), result.length, result.last_step) == (list(range(1, 11)), 10, 2)


@pytest.mark.parametrize(
    ("library", "agent", "length"),
    [
        ("rsl_rl", "max_iterations: 150\ndims: !!python/tuple [1, 2]", 149),
        ("torchrl", "max_iterations: 150", 150),
        ("rl_games", "params: {config: {max_epochs: 150}}", 150),
        ("skrl", "trainer: {timesteps: 4800}", 4800),
        ("sb3", "n_timesteps: 1000000.0", 1000000),
    ],
)
def test_length_comes_from_the_configuration_that_the_library_dumps(run_script, library, agent, length):
    source = f"""
        os.makedirs("logs/{library}/run/params"); open("logs/{library}/run/params/agent.yaml", "w").write({agent!r})
        Log("logs/{library}/run").curve([1], "reward/iter")
    """
    assert run_script(source, metric="reward/iter").length == length


def test_run_past_its_timeout_is_ended(run_script):
    assert run_script("Log().curve([1] * 1000, delay=0.05)", total=1.0).outcome == "timed_out"


def test_fault_of_the_machine_is_not_held_against_the_configuration(run_script):
    result = run_script("Log().curve([1]); raise OSError(116, 'Stale file handle')")
    assert (result.outcome, result.cause) == ("interrupted", Cause.MACHINE)


def test_trainer_that_exits_0_when_it_is_stopped_has_not_completed(start_script):
    monitor = start_script("signal.signal(15, lambda *_: sys.exit(0)); Log().curve([1]); hang()")
    wait_until(lambda: monitor.poll().points)
    result = monitor.close(RunEnding(Outcome.STOPPED, "hopeless"))
    assert (result.outcome, result.exit_code) == ("stopped", 0)


def test_job_that_is_signalled_as_a_whole_is_interrupted(start_script, finish):
    monitor = start_script("Log().curve([os.getppid()]); hang()")
    ((_, keeper),) = wait_until(lambda: monitor.poll().points)
    os.kill(int(keeper), signal.SIGTERM)
    assert finish(monitor).outcome == "interrupted"


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("import traceback\n    try: raise MemoryError\n    except MemoryError: traceback.print_exc()", "crashed"),
        ("hang()", "timed_out"),
    ],
)
def test_end_line_that_is_printed_whatever_happens_proves_nothing(judge_script, body, outcome):
    source = f"signal.signal(15, lambda *_: sys.exit())\nLog().curve([9])\ntry:\n    {body}\nfinally: print('Training time: 1 seconds')"
    assert judge_script(source, total=0.5).outcome == outcome


def test_timeout_ends_a_run_that_logs_on_after_its_end(judge_script):
    assert (
        judge_script(
            "log = Log(); log.curve(range(10)); settle(); log.curve([0] * 9000, 'load', 0.1)", *TEN, total=1.5
        ).outcome
        == "completed"
    )


def test_sb3_run_that_logged_only_once_has_completed(run_script):
    result = run_script("Log().scalar(100_032, 5)", "--rl_library", "sb3", "agent.n_timesteps=153600")
    assert (result.outcome, result.length) == ("completed", 153600)


def test_error_in_a_box_gives_its_message_as_the_reason(run_script):
    box = [
        "╭─ Value error ─╮",
        "│ Cannot parse  │",
        "│ --dims        │",
        "│ ───────────── │",
        "│ See --help │",
        "╰───╯",
    ]
    result = run_script(f"print(*{box}, sep=chr(10)); sys.exit(2)")
    assert result.reason == "exited with code 2: Cannot parse --dims"
