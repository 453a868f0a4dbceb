import pytest

from support.servers import backend


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with backend(tmp_path_factory.mktemp("servers")) as running:
        yield running
