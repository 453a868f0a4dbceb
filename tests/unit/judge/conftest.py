import pytest

from fusion_judge import service
from support.judging import Court


@pytest.fixture
def court(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "CRASH_PAUSES", (0, 0))
    return Court(tmp_path)
