"""What the operator-recovery rig prints that says nothing about the protocol."""

import re

_PROCESS = r"(?:pid=)?\d+(?: state=(?:READY|RETIRED))?(?: \{[\w\":, ]{0,200}\})?"
NOISE = re.compile(
    "|".join(
        [
            r"^host:? \{[^{}]*\}",
            # A worker's registration is outside the model, and a bare pid says neither alive nor dead.
            rf"\b(?:registered worker(?: of \w+:)?|escaped writer) {_PROCESS}",
            r"^inspect output mentions a secret: no; stdout lines=\d+",
            r"^operator scan of \S+ under \S+$",
            r"^Workspace \w+ files:(?: [\w./-]+)*$",
            r"^server log [\w/ ]{0,40}lines: \d+; (?:excerpts:$|WARN/ERROR:(?:$| \S+ +(?:WARN|ERROR) \d+ --- .*))",
            r"^operator-recovery artifact in base jar: \d+",
            r"^loginuid of the maintenance shell: \d+",
            r"^evidence: \S+ mode=\d+$",
            r"\bwaiting \d+ s\b",
            r"\bits output ended with:$",
            # These repeat the sample before them.
            r"\(same holder: true\)",
            r"\(the escaped writer is still writing\)",
        ]
    )
)
LISTED_PROCESS = re.compile(r"\d+ cwd=\S+ cmd=")
DEEDS = re.compile(
    r"(?:[ (),]++|\d++|pid=|ws-\w++|(?:killed|SIGKILL(?:ed)?|restarted|the|and|of|with|its|by|registered|escaped"
    r"|detached|workers?|writers?|maint(?:enance)?|command|JVM|process|service|server|harness|operator|Session"
    r"|Workspace|[a-z])\b)++",
    re.IGNORECASE,
)
"""A clause that tells of a kill or a restart, and of nothing else."""
