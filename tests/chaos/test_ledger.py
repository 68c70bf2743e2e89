"""Which overlaps of a lock the ledger excuses."""

import time

import pytest

from history import History
from ledger import LOCK_LEASE_SECONDS, Ledger, Turn

HOLDER, OTHER = 1, 2
LEASE = LOCK_LEASE_SECONDS * 1_000_000


def overlap(history, sent=0, gap=LEASE, is_cut=False, order=list):
    ledger = Ledger(history)
    for turn in order([Turn(b"k", 0, HOLDER, sent, is_cut), Turn(b"k", gap, OTHER, sent)]):
        ledger.enter(turn)
    return list(ledger.overlaps), len(ledger.violations)


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("gateway, verdict", [(HOLDER, (["pause"], 0)), (OTHER, (["no fault"], 1))])
def test_a_fault_explains_an_overlap_only_if_it_hit_the_lower_fence(order, gateway, verdict):
    history = History()
    with history.fault("pause", [gateway]):
        assert overlap(history, order=order) == verdict
    assert overlap(history, order=order) == verdict


def test_trouble_before_the_turn_explains_nothing():
    history = History()
    with history.fault("pause", [HOLDER]):
        history.note_bad_probe(HOLDER)
    assert overlap(history, sent=time.monotonic() + 0.001) == (["no fault"], 1)


@pytest.mark.parametrize("gateway, verdict", [(HOLDER, (["slow or failed probe"], 0)), (OTHER, (["no fault"], 1))])
def test_a_bad_probe_explains_an_overlap_only_at_its_gateway(gateway, verdict):
    history = History()
    history.note_bad_probe(gateway)
    assert overlap(history) == verdict


def test_a_cut_explains_an_overlap_only_after_a_lease():
    assert overlap(History(), is_cut=True) == (["cut_the_upstream"], 0)
    assert overlap(History(), is_cut=True, gap=LEASE // 2) == (["cut_the_upstream"], 1)
