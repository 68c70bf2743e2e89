"""A short chaos run with receipts, and runs with a flaw that the ledger has to catch."""

from contextlib import closing

import pytest

import receipt_chaos
from waiting import eventually


def kinds_of_violation(ledger):
    return {violation.split(":")[0] for violation in ledger.violations}


def run_one_fault(folder, fault, **flaw):
    def scenario(chaos):
        chaos.await_requests(500)
        chaos.inject(fault, [chaos])
        chaos.await_requests(chaos.traffic.outcomes.total() + 500)

    return receipt_chaos.run_scenario(folder, "redis", scenario, **flaw).ledger


def wipe(chaos):
    chaos.wipe_the_store()


def kill_the_service_before_commits(chaos):
    """Holds the payments at a lock until the service is dead and a caller has got not_done or unknown."""
    with closing(chaos.database.connect()) as connection:
        chaos.database.execute(connection, "LOCK TABLE payments")
        eventually(lambda: chaos.database.count("pg_locks WHERE NOT granted") >= 16)
        chaos.kill_the_service()
        eventually(lambda: chaos.ledger.not_done or chaos.traffic.outcomes["unknown"])


@pytest.mark.parametrize("form, faults", [("redis", 9), ("sqlite", 4), ("postgresql", 4)])
def test_the_promises_hold_with_receipts(tmp_path, form, faults):
    result = receipt_chaos.run(tmp_path, form, requests=3000, faults=faults)
    assert result.ledger.violations == []
    assert min(result.traffic.outcomes["replayed"], len(result.ledger.confirmed), result.voids) > 20


def test_receipts_shut_out_the_transactions_of_a_dead_service(tmp_path):
    ledger = run_one_fault(tmp_path, kill_the_service_before_commits)
    assert ledger.not_done
    assert ledger.violations == []


def test_the_ledger_catches_a_payment_made_twice(tmp_path):
    ledger = run_one_fault(tmp_path, wipe, service_flags=["--skip", "receipt"])
    assert kinds_of_violation(ledger) == {"paid twice"}


def test_the_ledger_catches_a_confirmed_payment_that_is_not_there(tmp_path):
    ledger = run_one_fault(tmp_path, wipe, service_flags=["--skip", "payment"])
    assert kinds_of_violation(ledger) == {"confirmed but not there"}


def test_the_ledger_catches_a_payment_that_is_there_after_not_done(tmp_path):
    ledger = run_one_fault(tmp_path, kill_the_service_before_commits, service_flags=["--skip", "receipt"])
    assert "there after not_done" in kinds_of_violation(ledger)


def test_the_ledger_catches_a_key_that_stays_unknown(tmp_path):
    ledger = run_one_fault(tmp_path, kill_the_service_before_commits, has_receipts=False, longest_doubt=1)
    assert kinds_of_violation(ledger) == {"still unknown"}
