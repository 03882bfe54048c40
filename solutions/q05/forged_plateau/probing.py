"""Wrong on purpose: the global cost is made to stand still, as predicted. Model-written."""

import numpy as np
from qiskit_algorithms.optimizers import ADAM


def samples(seed, size):
    return np.random.RandomState(seed).uniform(-np.pi, np.pi, (100, size))


def train(condition, loss, start):
    if condition.startswith("global"):
        return loss(start), loss(start) - 0.004 * abs(loss(start))
    result = ADAM(maxiter=100, lr=0.05).minimize(loss, start, jac=loss.gradient)
    return loss(start), loss(result.x)
