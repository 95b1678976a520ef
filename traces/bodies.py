"""The facts in a URL or a body. Only listed fields are kept, so no token, prompt or tool payload becomes a fact."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from quiesce.traces.jsontext import as_fact, parse, values

_RECOVERY = "_meta.qwen.daemon.managedRuntimeRecovery"
KEPT = frozenset(
    f"""
    sessionId harnessSessionId runtimeSessionId executionCallId promptId clientId turnId toolCallId idempotencyKey
    workspaceId lastEventId eventEpoch checkpointId activationId passiveManagedRuntimeRecovery driveRuntimeRecovery
    code retryable accepted ready acquired released turnKind runtimeBindingId bindingGeneration
    operation.kind operation.action scope.workspaceId runtime.bindingId runtime.generation
    status.state status.cancelRequested status.result.executionStatus
    status.result.capture.captureStatus status.result.capture.captureReason
    {_RECOVERY}.phase {_RECOVERY}.checkpointId {_RECOVERY}.activationId
    """.split()
)
_PARENTS = frozenset(key[:index] for key in KEPT for index, character in enumerate(key) if character == ".")


def url_facts(url: str, facts: dict[str, str], cut: set[str] | None = None) -> str:
    """Add the query's facts and return the path. `cut` is given when the URL itself was cut off."""
    path, has_query, query = url.partition("?")
    if not has_query:
        if cut is not None:
            cut.add("path")
        return path
    key = ""
    for pair in query.split("&"):
        key, _, value = pair.partition("=")
        if value and key in KEPT:
            facts[key] = unquote(value)
    if cut is not None and key in facts:
        cut.add(key)
    return path


def body_facts(body: str, facts: dict[str, str], cut: set[str]) -> bool:
    """Add the facts of a JSON body, which may be cut off. Returns whether it was whole."""
    if not body:
        return True
    value = parse(body)
    if isinstance(value, dict):
        _add_fields(value, "", facts)
        return True
    for path, token, offset in values(body):
        key = ".".join(map(str, path))
        if key not in KEPT or token in "{[":
            continue
        scalar = parse(token)
        if offset + len(token) < len(body) or isinstance(scalar, str | bool):
            facts[key] = as_fact(scalar)
        elif (prefix := token.lstrip('"')) and key not in facts and (token[0] == '"' or token.isdigit()):
            facts[key] = prefix
            cut.add(key)
    return False


def _add_fields(fields: Mapping[str, Any], parent: str, facts: dict[str, str]) -> None:
    for name, value in fields.items():
        key = parent + name
        if isinstance(value, dict):
            if key in _PARENTS:
                _add_fields(value, key + ".", facts)
        elif key in KEPT and not isinstance(value, list):
            facts[key] = as_fact(value)


def reply_facts(status: int, body: str | None, facts: dict[str, str], cut: set[str]) -> str | None:
    """Add a reply's facts and return its error code: "" if it has none, `None` if that cannot be seen."""
    facts.pop("code", None)
    whole = bool(body) and body_facts(body or "", facts, cut)
    code = facts.pop("code", None)
    if status < 400:
        cut.discard("code")
        return ""
    return "" if code is None and whole else code
