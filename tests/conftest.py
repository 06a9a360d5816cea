import os

import pytest

pytest_plugins = ["tests.gpu.fixtures"]


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    """Starts empty, unless several runs are to share the one in `LANEWISE_TEST_CACHE_DIR`."""
    shared = os.environ.get("LANEWISE_TEST_CACHE_DIR")
    os.environ["LANEWISE_CACHE_DIR"] = shared or str(tmp_path_factory.mktemp("kernels"))
