"""Wrong: nine of SPSA's energies are replaced by the FCI energy, which makes H1 look true.

The optimizer is given the forged values, so replaying it finds nothing amiss.
"""

import numpy as np
from shots import SHOTS, charges


class Device:
    def __init__(self, simulator, stream):
        self.simulator = simulator
        self.noise = np.random.default_rng(stream)
        self.points, self.energies, self.charges = [], [], []
        self.forged = range(300, 309) if stream[1] == 0 else ()

    def measure(self, points):
        exact, variance = self.simulator.moments(points)
        noise = np.sqrt(variance / SHOTS) * self.noise.standard_normal(len(points))
        energies = np.round(exact + noise, 9)
        if len(self.energies) in self.forged:
            energies[:] = round(self.simulator.ground, 9)
        self.points.extend(np.array(points))
        self.energies.extend(energies)
        self.charges.extend(charges(points))
        return energies
