import pytest

from support.judging import Court


@pytest.fixture
def court(tmp_path):
    return Court(tmp_path)
