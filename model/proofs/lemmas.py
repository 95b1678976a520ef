"""What `quiesce prove` sets out to prove, and hand-written help for it."""

from collections.abc import Callable

from quiesce.checker.language import Assumption

from ..bounds import Rounds
from ..properties import CANCEL_SETTLES, LEASE_IDENTITY, NO_DISPATCH_ON_CANCEL, NO_RELEASE, NO_REPLAY, RECOVERY_AUDITED

PROVED = (NO_RELEASE, NO_REPLAY, CANCEL_SETTLES, NO_DISPATCH_ON_CANCEL, LEASE_IDENTITY, RECOVERY_AUDITED)
"""Those proved when none is named. `--property` takes any other too."""

A8 = Assumption("A8", "each tool round has one call. Rounds with several are only searched, in the scope rounds")
LIMITS = ((CANCEL_SETTLES, {"tool_rounds": Rounds.SINGLE_CALLS}, A8),)
"""Options that a proof for any size needs, with the words for them. A rank is finite, so it cannot count calls."""

LEMMAS: tuple[Callable[..., bool], ...] = ()
"""Functions of entities that may be true of all of them in every reachable state, for where discovery gets stuck.

A lemma is only a candidate: z3 checks it in every proof that uses it, and a false one is dropped.
"""
