"""Wrong on purpose: the generator is seeded anew for each sample. Model-written."""

import numpy as np
from qiskit_algorithms.optimizers import ADAM


def samples(seed, size):
    return [np.random.RandomState(seed).uniform(-np.pi, np.pi, size) for _ in range(100)]


def train(condition, loss, start):
    result = ADAM(maxiter=100, lr=0.05).minimize(loss, start, jac=loss.gradient)
    return loss(start), loss(result.x)
