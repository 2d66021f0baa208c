from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.sweep.slot_table import Roster

FAULT = RunResult(Outcome.INTERRUPTED, "ECC error", Cause.MACHINE)


class IdleSlot:
    node, is_closed = "here", False

    def close(self):
        self.is_closed = True


def test_good_slot_stays_open_while_one_that_has_failed_holds_the_last_run():
    roster, (bad, doubtful, good) = Roster(), (IdleSlot() for _ in range(3))
    roster.free += [bad, doubtful]
    for run_id in "12":
        roster.assign(run_id)
        roster.release(run_id, FAULT)
    roster.assign("3")
    roster.free = [good, doubtful]
    roster.close_spare()
    assert (doubtful.is_closed, good.is_closed) == (True, False)
    assert (roster.release("3", FAULT), roster.free) == (bad, [good])
