"""The live board in a terminal."""

from types import SimpleNamespace

from msgspec import structs

from fusion_cli.terminal.board import Board
from fusion_contracts.api.views import Integration, Progress


def test_a_repair_that_qa_alone_caused_is_shown_as_the_current_stage():
    counts = dict.fromkeys(("seats", "produced", "entries", "gated", "judges", "ballots"), 0)
    repair = Progress(stage="pass2", round=2, activity="producing", name="repair 1", **counts)
    view = SimpleNamespace(integration=Integration(False, "the jury cited nothing"), escalation=None)
    assert f"[{repair.name}]" in Board()._stages(view, repair).plain
    assert Board()._stages(view, structs.replace(repair, stage="qa")).plain.count(">") == 1
