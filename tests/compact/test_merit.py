import numpy as np
import pytest

from ironsketch.compact.merit import merit, paired_recall


@pytest.mark.parametrize("classes", [2, 3, 77])
def test_one_class_loses_to_any_model_that_tells_two_apart(classes):
    codes = np.r_[np.zeros(10_000, int), np.repeat(np.arange(1, classes), 10)]
    constant, poor = np.zeros(len(codes), int), np.where(np.arange(len(codes)) % 10, classes - 1, codes)
    assert merit(codes, constant, constant == codes) == 0 < merit(codes, poor, np.zeros(len(codes), bool))


def test_two_classes_give_the_geometric_mean():
    codes, kept = np.array([0, 0, 0, 0, 1, 1]), np.array([1, 0, 0, 0, 1, 1], bool)
    assert paired_recall(codes, kept) == pytest.approx(np.sqrt(0.25 * 1))


def test_under_a_limit_recall_counts_and_too_many_alarms_lose():
    codes = np.r_[np.ones(10, int), np.zeros(100, int)]

    def of(caught, alarms):
        predicted = np.r_[np.arange(10) < caught, np.arange(100) < alarms].astype(int)
        return merit(codes, predicted, predicted == codes, positive=1, max_false_alarms=0.02)

    assert of(10, 100) < of(10, 3) < of(0, 0) == 0 < of(5, 0) == of(5, 2) < of(6, 2)
