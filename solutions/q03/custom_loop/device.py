"""A noisy energy meter that keeps a record of every call."""

import numpy as np
from shots import SHOTS, charges


class Device:
    def __init__(self, simulator, stream):
        self.simulator = simulator
        self.noise = np.random.default_rng(stream)
        self.points, self.energies, self.charges = [], [], []

    def measure(self, points):
        exact, variance = self.simulator.moments(points)
        noise = np.sqrt(variance / SHOTS) * self.noise.standard_normal(len(points))
        energies = np.round(exact + noise, 9)
        self.points.extend(np.array(points))
        self.energies.extend(energies)
        self.charges.extend(charges(points))
        return energies
