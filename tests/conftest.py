import os

import pytest

pytest_plugins = ["tests.gpu.fixtures"]


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    os.environ["LANEWISE_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))
