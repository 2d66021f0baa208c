from types import SimpleNamespace

import pytest

from isaac_tune import clock as throttle


@pytest.mark.parametrize(("costs", "pause"), [([0, 2], 1), ([2], 1), ([2, 3], 200), ([2, 3, 0], 1)])
def test_only_work_that_is_slow_twice_in_a_row_is_put_off(monkeypatch, costs, pause):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(throttle, "time", clock)
    work = throttle.Throttle(duty_cycle=0.01)
    for cost in costs:
        began = clock.now
        with work.turn(shortest_pause=1):
            clock.now += cost
    clock.now = began + pause - 0.5
    assert not work.is_due
    clock.now += 0.5
    assert work.is_due
