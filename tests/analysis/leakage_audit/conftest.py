import pytest

import mlcore


@pytest.fixture(scope="session")
def table():
    return mlcore.sample("water_subscribers", 500)
