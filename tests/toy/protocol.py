"""Clients take a lock, write, and give it back. A client may crash while it holds one."""

from __future__ import annotations

import sys
from enum import Enum

from quiesce.checker.language import (
    Claim,
    Definition,
    Entity,
    Fair,
    Party,
    Property,
    Settings,
    always,
    because,
    emit,
    eventually,
    fault,
    ghost,
    new,
    option,
    present,
    require,
    room,
    rule,
    step,
)

CLIENT, SERVER, WORLD = Party("client"), Party("server"), Party("world", environment=True)
ADMIN = Party("admin", person=True)


class Phase(Enum):
    WAITING = "waiting"
    HOLDING = "holding"
    DONE = "done"
    CRASHED = "crashed"


class Fault(Enum):
    CRASH = "crash"
    LOST = "lost"


class Call(Enum):
    TAKE = "take"
    GIVE = "give"


class Lock(Entity):
    holder: Client | None = None


class Client(Entity):
    lock: Lock
    phase: Phase = Phase.WAITING
    writing: bool = ghost(False)


class Rules(Settings):
    checks_holder: bool = rule(True, "server", "proposed", "A held lock is refused.")
    reaps: bool = rule(False, "server", "proposed", "The lock of a crashed client is freed.")


class Options(Settings):
    admin: bool = option(True, "An admin may free a crashed client's lock.")


rules, world = Rules(), Options()
EXCLUSIVE = Property("exclusive", "A lock changes hands only when nobody writes under it.")
ONE_WRITER = Property("one-writer", "Two clients never write under one lock.")
SERVED = Property("served", "A waiting client gets its lock.")


@step(WORLD, Fair.NO)
def arrives(lock: Lock | None) -> None:
    """A client arrives."""
    require(room(Client), "no more clients")
    if lock is None:
        require(room(Lock), "no more locks")
        fresh = new(Lock)
        new(Client, lock=fresh)
    else:
        new(Client, lock=lock)


def grant(c: Client) -> bool:
    if c.lock.holder is not None and rules.checks_holder:
        because("the lock is held")
        return False
    c.lock.holder = c
    return True


@step(CLIENT)
def takes(c: Client, lost: bool) -> None:
    """POST /take"""
    require(c.phase is Phase.WAITING, "the client is not waiting")
    granted = False
    if lost:
        fault(Fault.LOST, Call.TAKE)
    else:
        granted = grant(c)
    emit(call=Call.TAKE, client=c, granted=granted, lost=lost)
    if granted:
        c.phase = Phase.HOLDING
        c.writing = True


@step(CLIENT)
def gives(c: Client) -> None:
    """POST /give"""
    require(c.phase is Phase.HOLDING, "the client holds nothing")
    c.writing = False
    c.phase = Phase.DONE
    c.lock.holder = None
    emit(call=Call.GIVE, client=c, granted=True, lost=False)


@step(WORLD, Fair.NO)
def crashes(lock: Lock) -> None:
    """The clients that hold a lock crash."""
    require(any(c.lock is lock and c.phase is Phase.HOLDING for c in Client), "nobody holds it")
    fault(Fault.CRASH)
    for c in Client:
        if c.lock is lock and c.phase is Phase.HOLDING:
            c.phase = Phase.CRASHED
            c.writing = False


def free_if_crashed(lock: Lock) -> None:
    holder = present(lock.holder, "the lock is free")
    require(holder.phase is Phase.CRASHED, "the holder is alive")
    lock.holder = None


@step(SERVER)
def reaps(lock: Lock) -> None:
    """The server frees a crashed client's lock."""
    require(rules.reaps, "the server does not reap")
    free_if_crashed(lock)


@step(ADMIN)
def admin_frees(lock: Lock) -> None:
    """An admin frees a crashed client's lock."""
    require(world.admin, "there is no admin")
    free_if_crashed(lock)


@always(EXCLUSIVE, on_write=(Lock, "holder"))
def exclusive(lock: Lock, holder: Client | None) -> Claim:
    return Claim(lock.holder is not None, not any(c.lock is lock and c.writing for c in Client))


@always(ONE_WRITER)
def one_writer(c: Client) -> Claim:
    return Claim(c.writing, all(other is c for other in Client if other.lock is c.lock and other.writing))


@eventually(SERVED)
def served(c: Client) -> Claim:
    return Claim(c.phase is Phase.WAITING, False)


DEFINITION = Definition((Lock, Client), (sys.modules[__name__],), rules, world)
DEFAULT_CONTRACT = "plain"
