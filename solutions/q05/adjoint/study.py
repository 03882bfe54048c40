"""The barren-plateau study, with gradients by the adjoint method. Model-written."""

import json

import numpy as np
from circuits import ansatz
from probing import samples, train
from writeup import write_up

CONDITIONS = ["local_cost_L2", "local_cost_L10", "local_cost_L20", "global_cost_L10"]
INDEX = np.arange(64)


class Loss:
    """Each rotation's generator swaps amplitudes and gives them phases."""

    def __init__(self, condition):
        circuit = ansatz(int(condition.rpartition("L")[2]))
        self.size, self.steps = circuit.num_parameters, []
        ones = INDEX & 1 if condition.startswith("local") else np.bitwise_count(INDEX)
        self.cost = (-1.0) ** ones
        order = {parameter: k for k, parameter in enumerate(circuit.parameters)}
        for gate in circuit.data:
            bits = [1 << circuit.find_bit(qubit).index for qubit in gate.qubits]
            sign = np.where(INDEX & bits[0], -1, 1)
            if gate.name == "cx":
                self.steps.append((None, np.where(INDEX & bits[0], INDEX ^ bits[1], INDEX), 1))
            elif gate.name == "ry":
                self.steps.append((order[gate.params[0]], INDEX ^ bits[0], -sign))
            else:
                self.steps.append((order[gate.params[0]], INDEX, -1j * sign))

    def state(self, theta):
        state, cos, sin = (INDEX == 0) + 0j, np.cos(theta / 2), np.sin(theta / 2)
        for k, swap, phase in self.steps:
            state = state[swap] if k is None else cos[k] * state + sin[k] * phase * state[swap]
        return state

    def __call__(self, theta):
        return float(self.cost @ np.abs(self.state(theta)) ** 2)

    def gradient(self, theta):
        ket, cos, sin = self.state(theta), np.cos(theta / 2), np.sin(theta / 2)
        pair, slopes = np.array([ket, self.cost * ket]), np.zeros(self.size)
        for k, swap, phase in reversed(self.steps):
            moved = pair.take(swap, axis=1)
            if k is not None:
                moved *= phase
                slopes[k] = np.vdot(pair[1], moved[0]).real
                moved = cos[k] * pair - sin[k] * moved
            pair = moved
        return slopes


def run_cell(condition, seed):
    loss = Loss(condition)
    points, shift = samples(seed, loss.size), np.pi / 2 * np.eye(loss.size)[0]
    gradients = [(loss(theta + shift) - loss(theta - shift)) / 2 for theta in points]
    first, last = train(condition, loss, points[0])
    variance = max(float(np.var(gradients)), 1e-300)
    return {
        "condition": condition,
        "seed": seed,
        "gradients": gradients,
        "gradient_variance": variance,
        "log_gradient_variance": float(np.log10(variance)),
        "initial_loss": first,
        "final_loss": last,
        "training_loss_change_fraction": (first - last) / abs(first),
    }


if __name__ == "__main__":
    runs = [run_cell(condition, seed) for condition in CONDITIONS for seed in range(3)]
    with open("results.json", "w") as file:
        json.dump({"runs": runs}, file)
    write_up(runs)
