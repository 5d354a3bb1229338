import numpy as np
from scipy.special import logsumexp, softmax

from ironsketch.rbf.loss import Loss, Prototypes, add_gradient


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    x, start, classes = 0.4 * rng.normal(size=5), 0.4 * rng.normal(size=(6, 6)), np.arange(6) % 2
    factors = np.array([1, 0.5, 0.25, 1, 0.75], "f4")

    def logs_of(parameters):
        return parameters[:, 5] - np.sum((x - parameters[:, :5]) ** 2, axis=1)

    def loss_of(parameters):
        logs, centres = logs_of(parameters), parameters[:, :5]
        pushes = 2 * 0.3 * np.linalg.norm((centres[1::2] - softmax(logs[::2]) @ centres[::2]) * factors, axis=1)
        violation = logsumexp(logs[1::2] + pushes) - logsumexp(logs[::2])
        return 2 * (np.logaddexp(0, violation / 2) - np.logaddexp(0, (violation - 6) / 2))

    expected = [(loss_of(start + step) - loss_of(start - step)) / 2e-6 for step in 1e-6 * np.eye(36).reshape(-1, 6, 6)]
    loss = Loss(0.3, True, np.full(5, -9, "f4"), np.full(5, 9, "f4"), np.ones(5, bool), 2.0, 6.0, factors)
    gradient = Prototypes(np.zeros((6, 5), "f4"), np.zeros(6, "f4"))
    rows, logs, centres = (part.astype("f4") for part in (x[None], logs_of(start)[None], start[:, :5]))
    add_gradient(rows, np.array([0]), logs, centres, classes, loss, gradient)
    np.testing.assert_allclose(np.column_stack(gradient).ravel(), expected, atol=1e-5)
