"""What `quiesce prove` sets out to prove, and hand-written help for it."""

from collections.abc import Callable

from ..properties import CANCEL_SETTLES, LEASE_IDENTITY, NO_DISPATCH_ON_CANCEL, NO_RELEASE, NO_REPLAY, RECOVERY_AUDITED

PROVED = (NO_RELEASE, NO_REPLAY, CANCEL_SETTLES, NO_DISPATCH_ON_CANCEL, LEASE_IDENTITY, RECOVERY_AUDITED)
"""Those proved when none is named. `--property` takes any other too."""

LEMMAS: tuple[Callable[..., bool], ...] = ()
"""Functions of entities that may be true of all of them in every reachable state, for where discovery gets stuck.

A lemma is only a candidate: z3 checks it in every proof that uses it, and a false one is dropped.
"""
