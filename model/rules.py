"""The design choices that a contract can make. Any file may declare more. The defaults are the contract `landed`."""

from enum import Enum

from quiesce.checker.language import Settings, rule

COORDINATOR, HARNESS, BROKER, WORKER, OPERATOR = "coordinator", "Harness", "Broker", "worker", "operator command"
READ, MEASURED, INFERRED, PROPOSED = "read in source", "measured", "inferred", "proposed here"


def cited(basis: str, source: str) -> str:
    """A number is that of an issue or a pull request of QwenLM/qwen-code."""
    return f"{basis} ({source})"


class FailedLoad(Enum):
    NEVER = "never"
    AFTER_STATUS = "after-status"
    ALWAYS = "always"


class FailedDriveLoad(Enum):
    ALWAYS = "always"
    UNLESS_OWED = "unless-owed"
    NEVER = "never"


class OwedRetry(Enum):
    REPLAY = "replay"
    NEXT_PROMPT = "next-prompt"
    TIMER = "timer"


class Untakeable(Enum):
    RETRY = "retry"
    DECLINE = "decline"
    SETTLE = "settle"


class LostRuntime(Enum):
    NEVER = "never"
    ABANDONED = "abandoned"
    TERMINAL = "terminal"


class PipeLabel(Enum):
    STORAGE_FAILED = "storage_failed"
    PRODUCER_LOST = "producer_lost"


class Eligible(Enum):
    NONE = "none"
    PRODUCER_LOST = "producer_lost"
    ANY = "any"


class Rules(Settings):
    # Takeover.
    passive_load_acquires: bool = rule(
        True, HARNESS, READ, "A passive load acquires before any other Broker call.", "S1"
    )
    failed_load_releases: FailedLoad = rule(
        FailedLoad.NEVER, HARNESS, READ, "When a passive load that fails releases the Runtime Session.", "S2"
    )
    status_without_adoption: bool = rule(
        False, BROKER, READ, "Status of an active execution is answered from SQL, without adoption.", "S3"
    )
    release_without_adoption: bool = rule(
        False, BROKER, READ, "A READY Runtime Session can be released by a Broker that has not adopted it.", "S4"
    )
    cancel_without_adoption: bool = rule(
        False, BROKER, READ, "An active execution takes :cancel without adoption.", "S5"
    )
    cancel_releases_first: bool = rule(
        False, HARNESS, READ, "Cancel releases before it writes the terminal record, not after.", "S6"
    )
    failed_release_fails_cancel: bool = rule(
        False, HARNESS, READ, "Cancel answers 503, not 200, when its release fails.", "S7"
    )
    cancel_checks_checkpoint: bool = rule(
        False, HARNESS, READ, "Cancel's identity test includes the checkpointId.", "S8"
    )
    cancel_teardown_releases: bool = rule(
        False, HARNESS, MEASURED, "Cancel hands back the owed lease when it ends, whether it worked or failed.", "S9"
    )
    owed_release_retry: OwedRetry = rule(
        OwedRetry.REPLAY,
        HARNESS,
        cited(READ, "hosted-harness-session.ts after #13173"),
        "What retries an owed release, besides a replay or a detach: nothing more, the next prompt, or a timer.",
        "S10",
    )
    failed_append_latches: bool = rule(
        True,
        HARNESS,
        cited(READ, "#13650"),
        "After one failed append, or a lapse of the writer lease, every append fails until the Session is opened "
        "again.",
        "S11",
    )
    repeated_load_answered: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13350"),
        "A load of an attached, idle Session is run again and answered, not refused with 409.",
        "S12",
    )
    drive_load_always_acquires: bool = rule(
        True, HARNESS, MEASURED, "A drive load acquires even when no tool item is in progress.", "S13"
    )
    failed_drive_load_releases: FailedDriveLoad = rule(
        FailedDriveLoad.ALWAYS,
        HARNESS,
        cited(READ, "#13350"),
        "When a drive load that fails releases the Runtime Session.",
        "S14",
    )
    untakeable_turn: Untakeable = rule(
        Untakeable.RETRY,
        HARNESS,
        cited(READ, "#13174"),
        "What a load does with a Turn that cannot be taken over: 409 and a retry; a 409 that fails the Turn row; or "
        "(proposed here) a terminal record in the journal, also after a final refusal or an unknown outcome.",
        "S15",
    )
    busy_turn_waits: bool = rule(
        False,
        HARNESS,
        cited(MEASURED, "#13366"),
        "A live Turn that meets workspace_busy waits, and does not fail.",
        "S16",
    )
    durable_workers: bool = rule(
        True, BROKER, READ, "A new Broker can adopt a worker that it did not start (the durable provisioner)."
    )

    parked_live_cancel: bool = rule(
        False,
        HARNESS,
        cited(READ, "#13174"),
        "A live cancel of a Turn that no handler runs is answered 409, not 204, and the coordinator then sends a "
        "cancellation load although it is attached.",
    )
    cancel_needs_grant: bool = rule(
        True, COORDINATOR, cited(MEASURED, "#13163"), "A cancel needs the right to start work, and is 409 without it."
    )

    load_reconciles: bool = rule(
        False,
        HARNESS,
        cited(READ, "#14669"),
        "Both loads ask once about an UNKNOWN call, with reconcile, and a recovery cancel sends :cancel for one.",
    )
    load_checks_receipts: bool = rule(
        False,
        HARNESS,
        cited(READ, "workspace-restore.ts"),
        "A Turn journals an incomplete capture before it blocks, and a load that opens the journal refuses that.",
    )

    # The Broker.
    unsent_claim_granted_again: bool = rule(
        True, BROKER, cited(READ, "#12438"), "Start and cancel take up a DISPATCHING row that nothing is sending."
    )
    workspace_transport: bool = rule(
        True,
        BROKER,
        cited(READ, "WorkspaceRuntimeTransport"),
        "The Broker reaches workers through the Workspace layer, as deployed. Without it, as in upstream's unit "
        "tests, every release calls the worker, one that it declines is a 200, and a failed provision is retried.",
        assumption=True,
    )

    # Builds that recorded runs and past defects come from.
    continue_acquires: bool = rule(
        True, HARNESS, MEASURED, "Continue acquires before it asks the model, not only for a new tool."
    )
    takeover_adopts_turn: bool = rule(True, HARNESS, MEASURED, "A Turn that was taken over can run another tool round.")
    replay_keeps_watermark: bool = rule(
        True,
        HARNESS,
        READ,
        "A replayed cancel or continue is answered at its admission's watermark, not at the journal head.",
    )
    control_calls: bool = rule(True, HARNESS, MEASURED, "A Turn makes control calls around its tools (file history).")
    reuse_cached_attachment: bool = rule(
        True, COORDINATOR, READ, "A Session's next Turn uses the cached attachment, and sends no load."
    )
    harness_restart_retried: bool = rule(
        False,
        COORDINATOR,
        cited(READ, "#13174"),
        "A Turn that meets a new Harness process is loaded again, not failed.",
    )
    wake_turns: bool = rule(
        False,
        HARNESS,
        cited(MEASURED, "#13598"),
        "The Harness starts Turns of its own, and cleans them up after a crash.",
    )
    release_after_refused_acquire: bool = rule(
        False,
        HARNESS,
        cited(MEASURED, "#13598"),
        "A wake Turn's clean-up sends release again when its acquire finds the row RELEASING or RELEASED.",
    )
    cancel_lost_runtime: LostRuntime = rule(
        LostRuntime.NEVER,
        HARNESS,
        READ,
        "When a passive load goes on although the Runtime is lost: never, if its item is ABANDONED, or (proposed "
        "here) if it has no active item.",
    )
    release_checks_in_transaction: bool = rule(
        True, BROKER, READ, "Release looks for active executions in the transaction that writes RELEASING."
    )
    execution_writes_fenced: bool = rule(
        True, BROKER, READ, "A dispatcher whose claim has lapsed cannot write to the execution."
    )
    abandon_on_loss: bool = rule(True, BROKER, READ, "The active executions of a LOST binding become ABANDONED.")

    # Shell capture and the lease.
    open_pipe_label: PipeLabel = rule(
        PipeLabel.PRODUCER_LOST, WORKER, MEASURED, "The reason stored when a pipe is still open at the drain boundary."
    )
    hold_on_incomplete_capture: bool = rule(
        True, HARNESS, READ, "An incomplete capture blocks the Turn, which keeps the lease."
    )
    release_on_complete_capture: bool = rule(
        True, HARNESS, READ, "A Shell call with a complete capture lets the Turn go on and release."
    )
    release_checks_capture: bool = rule(
        False, BROKER, PROPOSED, "Release is refused with 409 workspace_writer_unproven after an incomplete capture."
    )
    release_on_leader_exit: bool = rule(
        False, HARNESS, INFERRED, "A blocked Turn releases once the Shell's leader has exited."
    )
    release_on_group_kill: bool = rule(
        False, HARNESS, INFERRED, "A blocked Turn releases once the Shell's process group has been killed."
    )
    release_on_pipe_eof: bool = rule(
        False, HARNESS, INFERRED, "A blocked Turn releases once both pipes have reached EOF."
    )
    release_on_timeout: bool = rule(False, BROKER, INFERRED, "The lease of a Turn that does nothing expires.")
    release_on_worker_death: bool = rule(
        False, BROKER, INFERRED, "Loss evidence alone frees the lease, with no stop evidence."
    )
    release_on_restart: bool = rule(
        False, BROKER, INFERRED, "A restart, a new activation or a lost writer lease frees the lease."
    )
    release_on_trusted_reboot: bool = rule(
        False, BROKER, READ, "The scan takes a reboot of the host as loss and stop evidence."
    )
    replay_uncertain_call: bool = rule(False, BROKER, INFERRED, "A call whose outcome is unknown is dispatched again.")
    clear_exact_holder_only: bool = rule(
        True, BROKER, READ, "A release or clean-up clears the lease only if it names the current holder."
    )
    claim_rechecks_binding: bool = rule(
        True, BROKER, READ, "The transaction that claims the lease checks the binding and the Runtime Session again."
    )
    execution_boundary: bool = rule(
        False,
        WORKER,
        PROPOSED,
        "Tools run in a unit that is killed and seen empty before any release. A generation with an incomplete "
        "capture or an UNKNOWN call is retired, and its empty unit is stop evidence.",
    )

    # Operator recovery.
    operator_recovery: bool = rule(True, OPERATOR, READ, "The commands inspect, prepare and complete exist.")
    eligible_records: Eligible = rule(
        Eligible.PRODUCER_LOST,
        OPERATOR,
        READ,
        "Which results qualify for recovery: none, a producer_lost capture, or any incomplete capture or uncertain "
        "call.",
    )
    fence_before_attest: bool = rule(True, OPERATOR, READ, "Prepare fences the binding.")
    prepare_revokes_claim: bool = rule(True, OPERATOR, READ, "Prepare makes a Broker's late write to the binding fail.")
    require_worker_absent: bool = rule(
        True, OPERATOR, READ, "Complete is refused while the registered worker is alive."
    )
    attest_before_clear: bool = rule(
        True, OPERATOR, READ, "Complete stores the attestation before it clears the lease."
    )
    attestation_immutable: bool = rule(
        True, OPERATOR, READ, "Once an attestation is stored, only the same file is accepted."
    )
    attestation_after_prepare: bool = rule(True, OPERATOR, READ, "Evidence from before prepare is refused.")
    scan_skips_prepared: bool = rule(
        True, BROKER, READ, "Automatic recovery leaves a generation alone while its audit row is open."
    )
    complete_after_reboot: bool = rule(
        True, OPERATOR, READ, "The commands accept a worker from an earlier boot of the host."
    )
    operator_honest: bool = rule(
        True, "operator", "assumed", "The operator stops every writer before saying so.", assumption=True
    )

    # Proposed for a contract with no wedge.
    reopen_failed_session: bool = rule(
        False,
        HARNESS,
        PROPOSED,
        "The Harness closes a Session that is blocked or latched, or whose cancel failed, and answers as after a "
        "restart.",
    )
    failed_release_blocks: bool = rule(
        True, HARNESS, READ, "A Turn whose own release fails blocks, and writes no terminal record."
    )


rules = Rules()
