"""Signs, in text that no reader takes, that it is about the protocol. They only ever withhold a pass."""

import re

_Q = r'\\*"'
"""A quote, however deep in JSON strings it stands. At the start of a pattern, it would make a search quadratic."""
_RECORDS = [
    r"\badmit=\d",
    r"\broute=[A-Z]+ /",
    r"\[DAEMON\]",
    r"qwen serve\b(?::| listening)",
    r"Managed Turn (?:coordination|failed)",
    r"OPERATOR_RECOVERY \S+ (?:prepare|complete)",
    r"\b(?:GET|POST|DELETE) /\S{1,400} (?:#\d+ )?-> ",
    r"/internal/runtime-broker/",
    r"quiesce-trace\b(?!\.)",
    rf'"(?:beforeCrash|coordinatorToHarnessB|harness[AB]ToBroker){_Q}\s*:',
    rf'"mode{_Q}\s*:\s*{_Q}[\w-]+{_Q},\s*{_Q}fault{_Q}\s*:',
    rf'"(?:p|url|path){_Q}\s*:\s*{_Q}/session\b',
]
_WORDS = [
    r"\b(?:hosted|managed|runtime|workspace)_[a-z_]+\b",
    r"\b(?:tool-sessions|runtimes|executions)[:/]\S",
    r"/session/\S",
    r"\b(?:admit|terminal|recoveryBlocked|sessionId|promptId|rsid|gen|exit)=",
    r"\bturn[_.](?:error|complete|failed|cancelled)",
    r"\b(?:OPERATOR_RECOVERY|CANCELLING|PREPARED|SETTLED|ABANDONED|RELEASING|RELEASED)\b",
    r"(?:->|→) ?[1-5]\d\d\b",
    r"\bHosted (?:Harness|Session|wake|tool)|Runtime (?:Broker|Session)|Managed (?:Turn|Session)",
    r"com\.alibaba\.qwen\.[\w.$]{1,200}(?:Exception|Error)\b",
]

RECORD = re.compile("|".join(_RECORDS))
"""A record of some log format, wherever it stands. Prose about a run has none."""
PROTOCOL = re.compile("|".join(_RECORDS + _WORDS))
"""A record, or a route, a code or a state."""
STEP = re.compile("|".join([*_RECORDS, *_WORDS, r"(?i:kill|crash|restart|reboot)"]))
"""Any of those, or a death."""
SUMMARY = re.compile(r"\badmit=\d{3} (?:\{.{0,2000}?\} )?terminal=")
"""The one line on a Turn that the lease rigs print."""
OMISSION = re.compile(
    r"^\W{0,9}(?:\.\.\.|…)\W{0,9}$|\b(?:suppressed|omitted|truncated|snip(?:ped)?|elided)\b"
    r"|\d (?:more |other )?lines\b",
    re.IGNORECASE,
)
"""A line that stands for lines which are not there."""
