"""The upstream's own account of what ran, and of the promises that this breaks."""

from collections import Counter
from dataclasses import dataclass

LOCK_LEASE_SECONDS = 1


@dataclass(eq=False)
class Turn:
    lock: bytes
    fence: int
    gateway: int  # its port
    sent: float  # when the caller sent the request, which is before the claim
    is_cut: bool = False


class Ledger:
    def __init__(self, history):
        self.history = history
        self.replies = {}  # the one body of each payment
        self.holders = {}  # the turns that are at work under each lock
        self.lock_turns = 0
        self.long_turns = 0  # that outlasted their lease, and met no fault
        self.overlaps = Counter()  # by cause
        self.violations = []

    def pay(self, key):
        if key in self.replies:
            self.violations.append(f"payment {key} ran twice")
        return self.replies.setdefault(key, b"receipt %d" % len(self.replies))

    def check_reply(self, key, body):
        if body != self.replies.get(key):
            self.violations.append(f"payment {key} was answered {body}, and not {self.replies.get(key)}")

    def enter(self, turn):
        self.lock_turns += 1
        for other in self.holders.setdefault(turn.lock, []):
            # A paused gateway may deliver the earlier claim's request second.
            self.check_overlap(*sorted([other, turn], key=lambda each: each.fence))
        self.holders[turn.lock].append(turn)

    def leave(self, turn, seconds):
        self.holders[turn.lock].remove(turn)
        if seconds > LOCK_LEASE_SECONDS and not self.cause_of_lapse(turn):
            self.long_turns += 1

    def cause_of_lapse(self, turn):
        """What may have kept the turn's lease from being renewed so far, if anything."""
        return "cut_the_upstream" if turn.is_cut else self.history.trouble_at(turn.gateway, since=turn.sent)

    def check_overlap(self, earlier, later):
        cause = self.cause_of_lapse(earlier)
        self.overlaps[cause or "no fault"] += 1
        overlap = f"lock {later.lock} was held under {earlier.fence} and {later.fence}"
        # A fence is the store's time in microseconds, give or take one for each claim of a batch.
        if later.fence - earlier.fence < LOCK_LEASE_SECONDS * 1_000_000 - 1000:
            self.violations.append(f"{overlap}, within one lease")
        elif not cause:
            self.violations.append(f"{overlap}, and no fault explains the lapsed lease")
