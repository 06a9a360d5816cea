import pytest

import lanewise as lw


@pytest.fixture(autouse=True)
def _restored_thread_count():
    before = lw.get_num_threads()
    yield
    lw.set_num_threads(before)
