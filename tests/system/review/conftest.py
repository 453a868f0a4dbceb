import pytest
from playwright.sync_api import expect

from support import scenes

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with scenes.chromium() as browser:
        yield browser
