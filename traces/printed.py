"""What the operator's maintenance command prints when it succeeds."""

import re

from quiesce.traces.jsontext import as_fact, parse

_RECOVERY_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def command_result(output: str) -> tuple[str, dict[str, str]]:
    """The verb that prints exactly this on success, or "" if none does, and what it says."""
    output = output.strip()
    if output == "completed":
        return "complete", {}
    if _RECOVERY_ID.fullmatch(output):
        return "prepare", {"recoveryId": output}
    if output.startswith("{") and isinstance(fields := parse(output), dict) and "bindingId" in fields:
        return "inspect", {key: as_fact(value) for key, value in fields.items()}
    return "", {}
