"""The work behind `ask` and `why`. The first question about a contract searches every scope, and that is kept."""

from collections.abc import Sequence

from quiesce.api.cache import Entry
from quiesce.api.choosing import Chosen
from quiesce.api.searching import searched
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explore.examining import Options
from quiesce.checker.problem import check_fault
from quiesce.checker.questions import asking
from quiesce.checker.questions import why as histories
from quiesce.checker.questions.rows import reader_of
from quiesce.checker.questions.survey import Survey, survey
from quiesce.checker.results.questions import AskResult, WhyResult

MAX_FAULTS = 3


def ask(chosen: Chosen, given: Sequence[str], after: Sequence[str], options: Options) -> AskResult:
    catalog, contract, scopes, _ = chosen
    reader = reader_of(catalog)
    if not (rows := reader.parse(given)):
        raise QuiesceError(f"say what is given: --given FIELD=VALUE, for one or more of {', '.join(reader.words.ROWS)}")
    if len(after) > MAX_FAULTS:
        raise QuiesceError(f"--after takes up to {MAX_FAULTS} faults")
    for fault in after:
        check_fault(catalog.model, fault, "--after")
    if not scopes[0].by_default:
        return asking.ask(catalog, contract, scopes, rows, after, options)
    own = reader.words.scopes(catalog.model, catalog.scope)
    return asking.ask(catalog, contract, own, rows, after, options, _survey(chosen, options))


def why(chosen: Chosen, text: str, options: Options) -> WhyResult:
    catalog, contract, scopes, _ = chosen
    code = histories.known_code(catalog, text)
    checked = searched(chosen, options, lambda earlier: earlier.thorough)
    if checked.interrupted:
        raise KeyboardInterrupt
    return histories.why(catalog, contract, scopes, code, checked, _survey(chosen, options), options)


def _survey(chosen: Chosen, options: Options) -> Survey:
    catalog, contract, scopes, _ = chosen
    entry = Entry(Survey, [catalog], options, contract, scopes)
    return entry.get(lambda: survey(catalog, contract, scopes, options), lambda earlier: not earlier.limits)
