"""Closed runs add no requests to a listing or to a lead's start-up."""

from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from fusion_contracts.api.views import Approval, Rejection, RunSummary
from fusion_lead.storage.catalog import Catalog, page_of
from fusion_runtime.store.folder import FolderStore


@pytest.mark.parametrize("closed", [60, 600])
def test_closed_runs_add_no_requests_to_a_listing_or_a_start(tmp_path, closed):
    filled = Catalog(FolderStore(tmp_path))
    for number in range(closed):
        run, created = f"r{number}", 1_800_000_000 + number
        filled.expect(run)
        filled.update(RunSummary(run=run, state="rejected", title="t", project="p", created=created, usd=None))
    filled.expect("open")
    store = Mock(wraps=FolderStore(tmp_path))

    page = page_of(Catalog(store).newest(None, None), 50)
    assert [summary.run for summary in page.runs] == [f"r{closed - 1 - number}" for number in range(50)]
    # One summary more than the page shows, to learn whether another page follows.
    assert [call[0] for call in store.method_calls] == ["note_keys"] + ["read_note"] * 51

    store.reset_mock()
    assert Catalog(store).driving() == ["open"]
    assert [call[0] for call in store.method_calls] == ["note_keys"]


def summary(number, state, parent=None, **more):
    known = {"title": "t", "project": "p", "created": 1_800_000_000 + number, "submitter": "ci"}
    return RunSummary(run=f"r{number}", state=state, parent=parent, **known, **more)


def test_of_500_runs_that_wait_only_the_one_that_another_lead_changed_is_read_again(tmp_path):
    other, store = Catalog(FolderStore(tmp_path)), Mock(wraps=FolderStore(tmp_path))
    for number in range(500):
        other.update(summary(number, "rejected" if number else "ready"))
    catalog = Catalog(store)
    assert len(catalog.open_runs(None)) == 500
    approved = summary(0, "ready", approvals=[Approval("c", "reviewer", 1_900_000_000)])
    other.update(approved)
    store.reset_mock()
    assert catalog.open_runs(None)[-1] == approved
    assert [call[0] for call in store.method_calls] == ["note_keys"] * 3 + ["read_note", "note_keys"]


def test_of_a_family_only_the_runs_that_people_turned_to_last_are_open(tmp_path):
    catalog, no = Catalog(FolderStore(tmp_path)), [Rejection("no", "reviewer", 0)]

    def open_after(run):
        catalog.update(run)
        found = [each.run for each in catalog.open_runs(None)]
        assert found == [each.run for each in catalog.newest(None, None) if catalog.in_family(each).open]
        return found

    assert open_after(summary(0, "ready", backtest=True)) == []
    assert open_after(parent := summary(1, "ready")) == ["r1"]
    assert open_after(summary(2, "running", "r1")) == ["r2"]
    assert open_after(summary(2, "cancelled", "r1")) == ["r1"]
    assert open_after(summary(3, "inconclusive", "r2")) == ["r3"]
    assert open_after(summary(3, "rejected", "r2", rejections=no)) == ["r1"]
    assert open_after(summary(4, "rejected", "r1")) == ["r4"]
    assert open_after(replace(parent, approvals=[Approval("c", "reviewer", parent.created + 3.5)])) == ["r4", "r1"]
    assert open_after(summary(5, "shipped", "r1")) == []
    assert open_after(summary(6, "ready", "r5")) == ["r6"]
