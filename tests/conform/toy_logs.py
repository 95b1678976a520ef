"""What the logs of the toy lock mean. A line is `take a`, `refused a`, `give a`, `crash`, `free` or `held`."""

from dataclasses import dataclass

from toy.protocol import Call, Client, Lock, Phase

from quiesce.checker.catalog import Catalog
from quiesce.checker.conform.checking import judge
from quiesce.checker.conform.observations import (
    Emitted,
    Group,
    Holds,
    Name,
    Part,
    Placed,
    Policy,
    Reading,
    Settles,
    Taken,
    Visibility,
)
from quiesce.traces.events import Clock, Source, Trace

UNBUILT = ()


@dataclass(frozen=True)
class Server(Visibility):
    """The server's own log: it has every request that arrived."""

    def hides(self, emission):
        return bool(emission["lost"])

    def permits(self, kind):
        return kind.step.name not in ("arrives", "admin_frees")


@dataclass(frozen=True)
class Arrives(Taken):
    def fits(self, kind):
        return kind.step.name == "arrives"

    def id_binding(self, entities, emissions, before, after):
        return {"client": next(c for c in after.all(Client) if c._ref not in {b._ref for b in before.all(Client)})}


@dataclass(frozen=True)
class Request(Emitted):
    call: Call
    granted: bool

    def describe(self):
        return f"{self.call.value} answers {self.granted}"

    def fits(self, emission):
        return (emission["call"], emission["granted"], emission["lost"]) == (self.call, self.granted, False)

    def id_binding(self, emission, after):
        return {"client": after.at(Client, emission["client"])}

    def concerns(self, step, emissions):
        return any(self.call in emission["call"] for emission in emissions)


@dataclass(frozen=True)
class Crash(Taken):
    def describe(self):
        return "a crash"

    def fits(self, kind):
        return "crash" in kind.faults

    def shows(self, fault):
        return fault == "crash"


@dataclass(frozen=True)
class Held(Holds):
    held: bool

    def describe(self):
        return "held" if self.held else "free"

    def id_bindings(self, view):
        return [{}] if any(lock.holder for lock in view.all(Lock)) == self.held else []

    def found(self, view):
        return "held" if any(lock.holder for lock in view.all(Lock)) else "free"


@dataclass(frozen=True)
class Gone(Settles):
    def id_bindings(self, view):
        return [{"client": client} for client in view.all(Client) if client.phase is Phase.DONE]


@dataclass(frozen=True)
class Clients(Policy):
    def group(self, entity):
        return entity if isinstance(entity, Client) else None

    def finished(self, view):
        return [client for client in view.all(Client) if client.phase is Phase.DONE and not view.is_named(client)]


OBSERVATIONS = {
    "take": Request(Call.TAKE, True),
    "refused": Request(Call.TAKE, False),
    "give": Request(Call.GIVE, True),
    "crash": Crash(),
    "free": Held(False),
    "held": Held(True),
}
SERVER, ARRIVES, GONE = Server(), Arrives(), Gone()


def read(run, model):
    """`~` before a line lets it overlap the one before. `!` marks a sample for which the rig waited."""
    script, known, previous = [], set(), 0
    for source in run.events:
        word, *ids = source.text.lstrip("~!").split()
        names = tuple(Name("client", "client", id_) for id_ in ids)
        if not known.issuperset(ids):
            known.update(ids)
            script.append(Placed(ARRIVES, SERVER, names=names, since=previous if "~" in source.text else None))
        since, previous = previous if "~" in source.text else None, len(script)
        script.append(
            Placed(OBSERVATIONS[word], SERVER, (0, 0), names, (source,), since=since, waited="!" in source.text)
        )
        if word == "give":
            script.append(Placed(GONE, SERVER, names=names))
    part = Part("lock", script, {"Lock": 1, "Client": 6}, Clients())
    return Reading([Group(lambda strands: part)] if script else [])


class Toy(Catalog):
    def module(self, name):
        return __import__(__name__, fromlist=["read"]) if name == "logs.reading" else super().module(name)


TOY = Toy("toy")


def judged(text, contract="plain", *assignments):
    lines = tuple(Source("toy.log", number, line.strip()) for number, line in enumerate(text.split(","), 1) if line)
    trace = Trace(("toy.log",), (), lines, Clock.ORDER)
    if contract == "any":
        return judge(TOY, trace, None, assignments, any_contract=True)
    return judge(TOY, trace, contract and TOY.contract(contract), assignments)
