from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.sweep.roster import Roster


class IdleSlot:
    node, is_closed = "here", False

    def close(self):
        self.is_closed = True


def test_good_slot_stays_open_while_one_that_has_failed_holds_the_last_run():
    roster, (bad, good, spare) = Roster(), (IdleSlot() for _ in range(3))
    roster.free.append(bad)
    roster.assign("1")
    fault = RunResult(Outcome.INTERRUPTED, "ECC error", Cause.MACHINE)
    roster.release("1", fault)
    roster.assign("2")
    roster.free += [spare, good]
    roster.close_spare()
    assert (good.is_closed, spare.is_closed) == (False, True)
    assert (roster.release("2", fault), roster.free) == (bad, [good])
