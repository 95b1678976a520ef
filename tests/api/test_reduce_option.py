"""`--no-reduce` reaches every search of a command."""

import pytest
from api.running import HEALTHY, run

import quiesce
from quiesce.checker.errors import QuiesceError
from quiesce.checker.explore.examining import Options

SMALL = ("--scope", "parked-cancel")


@pytest.fixture
def stop_at_the_first_search(monkeypatch):
    """It says how it was asked for. An error also comes back from a worker."""

    def refuse(problem, narration=None, options=None, *rest, **named):
        raise QuiesceError(f"reduce={(options or Options()).reduce}")

    for module in ("checker.explore.checking", "checker.design.comparing", "checker.design.repairing", "api.coverage"):
        monkeypatch.setattr(f"quiesce.{module}.examine", refuse)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.usefixtures("stop_at_the_first_search")
@pytest.mark.parametrize(
    "command",
    [
        ("check", *SMALL),
        ("diff", "reported", "landed", *SMALL),
        ("repair", *SMALL),
        ("report", "landed", *SMALL, "--no-proofs", "-o", "report.html"),
        ("gaps", HEALTHY),
    ],
    ids=lambda command: command[0],
)
def test_a_command_reduces_unless_told_not_to(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "reduce=True" in run(*command).err
    assert "reduce=False" in run(*command, "--no-reduce").err


@pytest.mark.usefixtures("stop_at_the_first_search")
def test_the_api_does_too():
    with pytest.raises(QuiesceError, match="reduce=True"):
        quiesce.check(scope="parked-cancel")
    with pytest.raises(QuiesceError, match="reduce=False"):
        quiesce.check(scope="parked-cancel", reduce=False)
