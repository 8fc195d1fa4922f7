"""The quick shuffle of many rows must be as good for training as NumPy's."""

import numpy as np
import pytest

from tinygrad_course.keras.training import shuffling
from tinygrad_course.keras.training.shuffling import MANY_ROWS, STRETCH, permutation


def orders(count, epochs, seed=0):
    generator = np.random.default_rng(seed)
    return np.array([permutation(generator, count) for _ in range(epochs)])


@pytest.mark.parametrize("count", [1, MANY_ROWS - 1, MANY_ROWS, 10_007, 4 * STRETCH, 30_030])
def test_each_epoch_takes_each_row_once(count):
    assert (np.sort(orders(count, 20)) == np.arange(count)).all()


@pytest.mark.parametrize("classes", ["sorted", "alternating"])
def test_batches_mix_the_classes_as_chance_would(classes):
    rows = np.arange(32_000)
    y = rows < 16_000 if classes == "sorted" else rows % 2
    ones = y[orders(len(y), 50)].reshape(50, -1, 32).sum(axis=-1)
    assert ones.var(axis=1) == pytest.approx(32 / 4, rel=0.2)  # of a binomial, in every epoch


def test_a_row_moves_about_and_meets_new_rows():
    places = orders(12_800, 400).argsort()
    assert places.mean(axis=0).std() == pytest.approx(12_800 / np.sqrt(12 * 400), rel=0.2)
    batches = places // 32
    met = (batches == batches[:, :1]).any(axis=0).mean()
    assert met == pytest.approx(1 - (1 - 31 / 12_800) ** 400, abs=0.05)


def test_the_order_depends_on_the_generator_alone():
    first = orders(MANY_ROWS, 3)
    shuffling._ring.cache_clear()  # as in a new process
    assert (orders(MANY_ROWS, 3) == first).all()
    assert (orders(MANY_ROWS, 3, seed=1) == first).mean() < 0.01
