import pytest

from harness import Home


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path.resolve())
    yield home
    if home.stderr_file.exists():
        print(home.stderr)  # pytest shows it if the test failed.
        for sign in ("inside skillrack", "A reload failed", "never retrieved", "Exception in callback"):
            assert sign not in home.stderr
