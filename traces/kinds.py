"""The kinds of sample, mark and message that a native trace or a mapping can give."""

# Beside these, any sample may say which entity it is about.
ENTITY_FACTS = ("workspace", "session", "sessionId", "guessed", "turnLabel")
SAMPLE_FACTS = {
    "lease": "holderKey runtimeSessionId bindingId generation",
    "execution": "executionCallId state dispatchGeneration hasResult captureStatus captureReason toolCallId toolName"
    " runtimeSessionId",
    "executions": "count",
    "turn": "status errorCode retryCount submissionAttempted turnId promptId eventEpoch dispatchOwner",
    "binding": "state bindingId generation version opOwner loss stop",
    "runtime-session": "runtimeSessionId state",
    "audit": "recoveryId bindingId generation attested completed attestation",
    "capture": "captureStatus captureReason",
    "registration": "state pid bootId earlierBoot",
    "worker": "alive",
    "writer": "alive",
    "effects": "ran writes calls",
    "events": "types terminals turnId",
    "journal": "writerGeneration revision sequence state",
    "session": "bootId bootChanged eventEpoch lastEventId",
    "counters": "",  # any names
    "model": "initial withToolResult",
    "probe": "name status code",
    "placement": "runtimeSessionId",
}
MARK_SUBJECTS = {
    "crash": ("owner", "service", "harness", "broker", "coordinator"),
    "restart": ("owner", "service", "harness", "broker", "coordinator"),
    "stop": ("harness",),
    "kill": ("worker", "writer", "operator"),
    "boot": ("host",),
    "reboot": ("host",),
    "cancel": ("turn",),
    "cut-stream": ("harness",),
}
MESSAGE_KINDS = """recovery-failed recovery-release-failed cancel-failed hand-back-failed background-release-failed
    turn-blocked turn-failed settle-failed open-failed load-refused settled-on-load turn-waits clean-up-failed
    clean-up-done retry failed-terminally""".split()
