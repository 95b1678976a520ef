"""No step's name, label's wording or enum's order bears on a verdict."""

import pytest
from api.running import SAMPLES, conform, run
from extensions.writing import edited_copy

EDITS = [
    ("cancels_turn", "user_cancels"),
    ("claims_turn", "picks_up_work"),
    ("opens_session", "begins"),
    ("turn_polls", "looks_again"),
    ('"load: acquire"', '"adopting"'),
    ('"cancel: release"', '"turn: letting go"'),
    ('"turn: warm"', '"cancel: no longer"'),
    (
        '    PREPARE = "turn: prepare"\n    CHECKPOINT = "turn: checkpoint"\n',
        '    CHECKPOINT = "turn: checkpoint"\n    PREPARE = "turn: prepare"\n',
    ),
]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    return [], ["--model", edited_copy(tmp_path_factory.mktemp("reworded"), *EDITS)]


@pytest.mark.slow
def test_a_search_finds_the_same(both):
    def found(model):
        scope = "--scope", "parked-cancel", "--fault", "lost-request", "--fault", "time-out"
        result = run("check", *scope, "--no-reduce", "--json", *model).json
        causes = {
            name: [(f["cause"], f["scenarios"]) for f in each["failures"]]
            for name, each in result["properties"].items()
        }
        return result["states"], result["transitions"], causes

    shipped, reworded = map(found, both)
    assert shipped == reworded and any(shipped[2].values())


@pytest.mark.slow
def test_every_sample_keeps_its_verdict(both):
    shipped, reworded = (
        [each["verdict"] for each in conform(SAMPLES, "--contract", "any", "--json", *model).json["runs"]]
        for model in both
    )
    assert shipped == reworded and {"ok", "violation"} <= set(shipped)
