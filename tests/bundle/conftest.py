import pytest

from tests.helpers.scripts import patch_verification_process


@pytest.fixture(scope="module", autouse=True)
def warm_verification():
    """Verify each export in a warm process. test_verification.py tests the real subprocess."""
    with patch_verification_process():
        yield
