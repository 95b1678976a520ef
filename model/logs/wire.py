"""The routes that the log mapping treats specially. Any other is matched by its declaration alone."""

from ..broker.executions import acknowledge, prepare, start, status, stop
from ..broker.provisioning import warm
from ..broker.sessions import acquire, control, release
from ..harness.admission import cancel_takeover, continue_takeover, live_cancel, prompt
from ..harness.approvals import resolve
from ..harness.journal import commit_terminal, journal_read
from ..harness.load import load
from ..harness.session import create, detach, events
from ..operator.complete import completion
from ..operator.prepare import inspection, preparation
