import os
import time

import pytest

from tests.support.helpers import wait_until
from tests.support.trainer_kit import Log

A = "[INFO] Logging experiment in directory"
B = "Exact experiment name requested from command line"


@pytest.mark.parametrize(
    "printing",
    [
        f"print(f'{A} {{root}}'); print('{B} run')",
        f"print(f'\\x1b[32m{A}: \\x1b[1m{{root}}\\x1b[0m'); print('\\x1b[32m{B}: run\\x1b[0m')",
        f"print(f'50%\\r100%\\r{A}: {{root}}\\r'); print('{B}: run\\r')",
        f"sys.stdout.write(f'{A}: {{root}}\\n{B}: run\\n')",
        f"sys.stdout.write(f'{A}: {{root}}{B}: run')",
        f"print(f'{A}: {{root}}\\n{B}: run', file=sys.stderr)",
        "print('loading\\n' * 1500); banners(root, 'run')",
        "banners(root, 'r')",
        "banners('elsewhere', root + '/run')",
        "banners(os.path.relpath(root), 'run')",
        f"print(f'{A}: {{root}}/run')",
        f"print(f'{A}: {{root}}')",
    ],
    ids=[
        "no-colon",
        "colour",
        "after-progress-bar",
        "one-burst",
        "one-line",
        "stderr",
        "late",
        "suffix",
        "absolute-name",
        "relative-root",
        "directory-only",
        "root-only",
    ],
)
def test_logs_outside_the_run_are_found_by_any_form_of_banner(run_script, tmp_path, printing):
    # A name without the writer's id, and not held open, leaves the banner as the only way to find it.
    source = f"root = sys.argv[1][1:]\n{printing}\nLog(root + '/run', name='events.out.tfevents.1.x').curve([1, 7])"
    result = run_script(source, f"@{tmp_path}/log root")
    assert (result.outcome, result.score) == ("completed", 7)


def test_banner_that_is_never_flushed_is_still_seen_while_the_trainer_runs(run_script, tmp_path):
    source = "banners(sys.argv[1][1:], 'run'); Log(sys.argv[1][1:] + '/run').curve([3]); hang()"
    assert run_script(source, f"@{tmp_path}/shared", freeze=0.5).score == 3


def test_explicit_line_limit_is_honoured(run_script):
    source = "print('loading\\n' * 1500); banners('logs', 'run'); Log().curve([1])"
    assert run_script(source, banner_lines=2000).outcome == "completed"
    result = run_script(source, banner_lines=1000)
    assert (result.outcome, result.logs_missing) == ("no_logs", True)
    assert "1,000 lines" in result.reason


@pytest.mark.parametrize("folder", ["tb", "logs/run/summaries", "logs/run/PPO_1"])
def test_logs_under_the_runs_own_folder_need_no_banner(run_script, folder):
    assert run_script(f"Log({folder!r}).curve([1, 2])").score == 2


def test_logs_written_through_a_link_into_the_project_are_found(run_script, project):
    Log(project / "runs" / "older").curve([99])
    assert run_script("Log('runs/new').curve([1, 2])").score == 2


def test_logs_in_a_folder_given_by_a_flag_are_found(run_script, tmp_path):
    assert run_script("Log(sys.argv[2] + '/a').curve([4])", "--logdir", tmp_path / "given").score == 4


def test_every_event_file_of_a_run_is_read_in_order(run_script):
    result = run_script("""
        Log("logs/run", name="events.out.tfevents.9.x").curve([1, 2])
        Log("logs/run", name="events.out.tfevents.10.x").curve([3, 4], first_step=2)
    """)
    assert list(result.curve.values) == [1, 2, 3, 4]


def test_scalars_that_go_on_in_a_second_file_are_no_freeze(run_script):
    source = "Log('a').curve([1], delay=0.3); Log('b').curve([2] * 35, delay=0.1, first_step=1)"
    assert run_script(source, freeze=2.5).outcome == "completed"


@pytest.mark.parametrize("writer", ["", "held=True, name='events.out.tfevents.1.host' + sys.argv[2]"])
@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$@"; true', "sh")])
def test_runs_that_share_a_log_folder_read_only_their_own_scalars(start_script, finish, tmp_path, writer, wrapper):
    last_week = Log(tmp_path / "shared" / "run", name="events.out.tfevents.1.old")
    last_week.curve([99] * 30)
    os.utime(last_week.path, (time.time() - 7 * 86400,) * 2)
    source = f"""
        banners(sys.argv[1], "run")
        log = Log(sys.argv[1] + "/run", {writer}); log.curve([float(sys.argv[2])] * 10, delay=0.1)
        wait_for(sys.argv[1] + "/go")
    """
    monitors = [start_script(source, tmp_path / "shared", score, wrapper=wrapper) for score in (1, 2)]
    wait_until(lambda: sum(bool(monitor.poll().latest) for monitor in monitors) == 2)
    (tmp_path / "shared" / "go").touch()
    results = finish(*monitors)
    assert [list(result.curve.values) for result in results] == [[1] * 10, [2] * 10]


@pytest.mark.parametrize("held", [False, True])
def test_run_that_logs_nothing_does_not_take_its_neighbours_scalars(start_script, finish, tmp_path, held):
    neighbour = f"log = Log(sys.argv[1] + '/run', held={held}); log.curve([9] * 10)"
    source = "banners(sys.argv[1], 'run'); {}; wait_for(sys.argv[1] + '/go')"
    monitors = [start_script(source.format(work), tmp_path / "shared") for work in ("pass", neighbour)]
    wait_until(lambda: monitors[1].poll().latest and monitors[0].output.names)
    monitors[0].poll()
    (tmp_path / "shared" / "go").touch()
    results = finish(*monitors)
    assert [(result.outcome, result.score) for result in results] == [("no_logs", None), ("completed", 9)]


def test_trainer_that_waits_at_a_prompt_is_ended_and_its_prompt_shown(judge_script):
    result = judge_script("print('Accept the EULA? (Yes/No): ', end=''); hang()", startup=1.0)
    assert (result.outcome, result.logs_missing) == ("no_logs", True)
    assert result.last_lines == ["Accept the EULA? (Yes/No):"]


def test_trainer_has_no_input(run_script):
    assert run_script("input('Accept? ')").reason.startswith("EOFError")


def test_death_before_the_banners_is_a_crash_and_an_extraction_error(run_script):
    result = run_script("print('train.py: error: unrecognized arguments: --headless', file=sys.stderr); sys.exit(2)")
    assert (result.outcome, result.logs_missing, result.exit_code) == ("crashed", True, 2)
    assert "unrecognized arguments: --headless" in result.reason


def test_death_after_the_banners_is_no_extraction_error(run_script):
    result = run_script("banners('logs', 'run'); raise MemoryError")
    assert (result.outcome, result.logs_missing) == ("crashed", False)


def test_missing_program_is_a_crash_that_names_it(run_script):
    assert "cannot start 'no-such-program'" in run_script("", wrapper=["no-such-program"]).reason


def test_metric_that_is_never_logged_lists_the_tags_and_the_nearest(run_script):
    result = run_script(
        "log = Log(); log.curve([1], 'Train/mean_reward'); log.curve([1], 'Loss')", metric="Train/mean_rewad"
    )
    assert result.outcome == "no_logs"
    assert "Did you mean 'Train/mean_reward'? The run logged 2 tags: Loss, Train/mean_reward" in result.reason


def test_empty_event_file_is_no_logs(run_script):
    result = run_script("Log()")
    assert (result.outcome, result.reason) == ("no_logs", "its TensorBoard event file held no scalar when it exited")


def test_slow_start_is_not_a_freeze(run_script):
    assert run_script("log = Log(); time.sleep(3); log.curve([1]); os._exit(0)", freeze=2.0).outcome == "completed"


@pytest.mark.parametrize("metric", ["Reward / Total reward (mean)", "Reward_/_Total_reward_mean", None])
def test_metric_may_be_raw_sanitised_or_left_out(run_script, metric):
    assert run_script("Log().curve([5], 'Reward / Total reward (mean)')", metric=metric).score == 5


def test_metric_may_be_arithmetic_over_tags(run_script):
    source = """
        log = Log()
        for step in range(3):
            log.scalar(step, 10 * step, "Train/reward"); log.scalar(step, step, "Loss / value")
    """
    assert list(run_script(source, metric="{Train/reward} - 2 * {Loss / value}").curve.values) == [0, 8, 16]
