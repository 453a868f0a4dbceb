"""Closed runs add no requests to a listing or to a lead's start-up."""

from unittest.mock import Mock

import pytest

from fusion_contracts.api.views import RunSummary
from fusion_lead.storage.catalog import Catalog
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

    page = Catalog(store).page(None, None, "", 50, lambda run: True)
    assert [summary.run for summary in page.runs] == [f"r{closed - 1 - number}" for number in range(50)]
    # One summary more than the page shows, to learn whether another page follows.
    assert [call[0] for call in store.method_calls] == ["note_keys"] + ["read_note"] * 51

    store.reset_mock()
    assert Catalog(store).driving() == ["open"]
    assert [call[0] for call in store.method_calls] == ["note_keys"]
