from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from support.project import Project
from support.switchboard import Switchboard

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def switchboard():
    with closing(Switchboard()) as board:
        yield board
