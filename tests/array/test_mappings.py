"""A mapped file is an array like any other, and keeps what is its own."""

import numpy as np
import pytest

from tests.calls import X, agrees


@pytest.fixture
def mapped(tmp_path):
    (path := tmp_path / "numbers").touch()

    def make(*offsets):
        with path.open("r+b") as file:  # Windows does not truncate a file that is mapped
            file.write(np.tile(X, 2).tobytes())
        return tuple(np.memmap(path, np.float64, "r+", offset, 6) for offset in offsets)

    return make


def bump(a, b):
    before = b * 3
    a += 1
    return np.array(before), np.array(b * 2)


@pytest.mark.parametrize("offsets", [[0, 16, 48], [48, 16, 0]])
def test_a_write_through_one_mapping_is_seen_through_another(mapped, offsets):
    agrees(bump, *(lambda offset=offset: mapped(0, offset) for offset in offsets))


def test_plain_views_of_two_mappings_alias_too(mapped):
    agrees(bump, lambda: (X.copy(), X.copy()), lambda: tuple(map(np.asarray, mapped(0, 0))))


def test_it_keeps_its_attributes_and_its_class(mapped):
    agrees(
        lambda m: (np.array(m + m.offset), m.mode, m.filename, isinstance(m, np.memmap)),
        lambda: mapped(0),
        lambda: mapped(8),
    )


def test_it_can_be_flushed(mapped):
    def double(m):
        m *= 2
        m.flush()
        return np.fromfile(m.filename)

    agrees(double, lambda: mapped(0))
