"""The routes and answers of one model, an extension's included, as a log spells them."""

import re
from functools import cache

from quiesce.checker.language.observing import Model
from quiesce.traces.events import Channel as Logged

from ..routes import BROKER_PREFIX, EXECUTION_STATES, Answer, Channel, Reply, Route

UNMODELLED_REFUSALS = frozenset(
    """workspace_close_identity_unverified runtime_broker_recovery_failed
    runtime_broker_resource_conflict runtime_broker_runtime_identity_conflict runtime_broker_attestation_conflict
    runtime_session_state_conflict runtime_execution_state_conflict
    hosted_session_closing hosted_mcp_operation_active hosted_hook_recovery_required hosted_turn_recovery_in_progress
    hosted_file_history_recovery_required hosted_tool_profile_conflict hosted_harness_quiescing""".split()
)
"""Real refusals of a sound request, in states that the model leaves out. Any other 4xx that it lacks is a deviation."""
PARTLY_MODELLED = (Answer.WORKSPACE_UNAVAILABLE, Answer.RUNTIME_EXECUTION_CONFLICT, Answer.RUNTIME_SESSION_HELD)
"""The model has one of their causes, and a log does not say which it was."""

_ID_SPACES = ("session", "turn", "execution")


class Vocabulary:
    def __init__(self, model: Model) -> None:
        self.routes = model.members(Route)
        self.answers = frozenset(model.members(Reply)) - {Answer.PENDING}
        self.answers_like = cache(self._answers_like)
        self.commits = {route.requests[0]: route for route in self.routes if route.channel is Channel.STORE}
        self._patterns = {logged: self._pattern(Channel(logged.value)) for logged in (Logged.HARNESS, Logged.BROKER)}

    def _pattern(self, channel: Channel) -> tuple[re.Pattern[str], list[tuple[Route, str]]]:
        """One alternative for each request. Its only group is its last id of a kind that logs compare, or is empty."""
        patterns, routes = [], []
        for route in self.routes:
            for request in route.requests if route.channel is channel else ():
                parts = re.split("[{}]", request)
                space = next((name for name in parts[1::2][::-1] if name in _ID_SPACES), "")
                ids = {name: "([^/:]+)" if name == space else "[^/:]+" for name in parts[1::2]}
                pieces = (ids[part] if at % 2 else re.escape(part) for at, part in enumerate(parts))
                patterns.append("".join(pieces) + "()" * (not space))
                routes.append((route, space))
        return re.compile("|".join(patterns)), routes

    def route_of(self, channel: Logged, method: str, path: str) -> tuple[Route, str, str] | None:
        """With the space and the id that the path holds, if it holds one."""
        pattern, routes = self._patterns[channel]
        found = pattern.fullmatch(f"{method} {path.removeprefix(BROKER_PREFIX)}")
        return (*routes[found.lastindex - 1], found[found.lastindex]) if found and found.lastindex else None

    def _answers_like(
        self, status: int | None, code: str | None, cut: bool = False, state: str = ""
    ) -> frozenset[Reply]:
        """`code` is None where the log hides it, and `state` is an execution's, where a 200 shows it."""
        if status is None:
            return self.answers
        answers = [answer for answer in self.answers if answer.status == status]
        if status < 300:
            return frozenset(a for a in answers if a not in EXECUTION_STATES or a.code.startswith(state))
        return frozenset(a for a in answers if not code or (a.code.startswith(code) if cut else a.code == code))

    def is_failed_call(self, status: int | None, code: str | None, cut: bool) -> bool:
        """A 5xx that says nothing of what the call did: one that the model lacks, or any failure to reach a worker."""
        return (status or 0) >= 500 and self.answers_like(status, code, cut) <= {Answer.WORKER_UNAVAILABLE}

    def is_unmodelled_refusal(self, status: int | None, code: str | None, cut: bool) -> bool:
        if not code or not 400 <= (status or 0) < 500:
            return False
        if answers := self.answers_like(status, code, cut):
            return answers.issubset(PARTLY_MODELLED)
        return any(known.startswith(code) if cut else known == code for known in UNMODELLED_REFUSALS)


vocabulary_of = cache(Vocabulary)
