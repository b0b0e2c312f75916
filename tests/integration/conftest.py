import pytest

from tests.helpers.scripts import patch_verification_process


@pytest.fixture(scope="module", autouse=True)
def warm_verification():
    """Verify each export in a fork of the script server, which saves it the imports."""
    with patch_verification_process():
        yield
