from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.sweep.slots import SlotTable

FAULT = RunResult(Outcome.INTERRUPTED, "ECC error", Cause.MACHINE)


class IdleSlot:
    node, is_closed = "here", False

    def __init__(self, worker=None):
        self.worker = worker or self

    def close(self):
        self.is_closed = True


def test_good_slot_stays_open_while_one_that_has_failed_holds_the_last_run():
    table, (bad, doubtful, good) = SlotTable(), (IdleSlot() for _ in range(3))
    table.free += [bad, doubtful]
    for run_id in "12":
        table.assign(run_id, table.next_free())
        table.release(run_id, FAULT)
    table.assign("3", table.next_free())
    table.free = [good, doubtful]
    table.close_spare()
    assert (doubtful.is_closed, good.is_closed) == (True, False)
    assert (table.release("3", FAULT), table.free) == (bad, [good])


def test_spare_slot_stays_open_for_a_hunch_while_its_worker_is_busy_anyway():
    table, (busy, beside, apart) = SlotTable(), (IdleSlot(worker) for worker in "aab")
    table.free += [busy, beside, apart]
    table.assign("1", busy)
    table.close_spare()
    assert (table.free, apart.is_closed) == ([beside], True)
