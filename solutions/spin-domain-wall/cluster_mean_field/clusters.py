"""Cluster mean field: small patches evolve exactly, and feel each other only as fields."""

import math

import numpy as np


def cluster_traces(instance, times, patch, step):
    """Every site's Z at each time. `patch` is a cluster's size along x and along y."""
    ly = instance["geometry"].get("Ly", 1)
    members = {}
    for site in range(instance["n_sites"]):
        members.setdefault((site // ly // patch[0], site % ly // patch[1]), []).append(site)
    clusters = [Cluster(sites, instance) for sites in members.values()]
    home = {site: cluster for cluster in clusters for site in cluster.sites}
    links = []
    for value, paulis in instance["terms"]:
        if len({home[int(site)] for site in paulis}) > 1:
            ends = [(home[int(site)], {site: letter}) for site, letter in paulis.items()]
            links.append((value, [(cluster, cluster.pauli(factor)) for cluster, factor in ends]))
    traces, now = np.empty((len(times), instance["n_sites"])), 0.0
    for row, time in enumerate(times):
        steps = math.ceil((time - now) / step - 1e-9)
        for _ in range(steps):
            advance(clusters, links, (time - now) / steps)
        for cluster in clusters:
            traces[row, cluster.sites] = np.abs(cluster.state) ** 2 @ site_z(len(cluster.sites))
        now = time
    return traces


def advance(clusters, links, step):
    for cluster in clusters:
        cluster.evolve(step / 2)
    means = [[cluster.mean(pauli) for cluster, pauli in ends] for _, ends in links]
    for (value, ends), pair in zip(links, means, strict=True):
        for (cluster, pauli), partner in zip(ends, reversed(pair), strict=True):
            cluster.rotate(pauli, value * partner * step)
    for cluster in clusters:
        cluster.evolve(step / 2)


class Cluster:
    """The state vector of a few sites."""

    def __init__(self, sites, instance):
        self.sites = sites
        rows = np.arange(2 ** len(sites))
        hamiltonian = np.zeros((len(rows), len(rows)), dtype=complex)
        for value, paulis in instance["terms"]:
            if all(int(site) in sites for site in paulis):
                columns, entries = self.pauli(paulis)
                hamiltonian[rows, columns] += value * entries
        self.energies, self.modes = np.linalg.eigh(hamiltonian)
        bits = instance["initial_state"]["bits"]
        self.state = (rows == sum(bits[site] << k for k, site in enumerate(sites))).astype(complex)

    def pauli(self, paulis):
        places = {self.sites.index(int(site)): letter for site, letter in paulis.items()}
        return pauli_entries(places, len(self.sites))

    def evolve(self, time):
        amplitudes = (self.state.conj() @ self.modes).conj()
        self.state = self.modes @ (np.exp(-1j * time * self.energies) * amplitudes)

    def mean(self, pauli):
        columns, entries = pauli
        return np.vdot(self.state, entries * self.state[columns]).real

    def rotate(self, pauli, angle):
        columns, entries = pauli
        turned = entries * self.state[columns]
        self.state = math.cos(angle) * self.state - 1j * math.sin(angle) * turned


def pauli_entries(paulis, n_sites):
    """A product of Pauli matrices has one entry in each row: their columns, and their values."""
    rows = np.arange(2**n_sites)
    columns, entries = rows, np.ones(len(rows))
    for site, letter in paulis.items():
        bit = 1 << int(site)
        if letter in "XY":
            columns = columns ^ bit
        if letter in "YZ":
            entries = entries * np.where(rows & bit, -1, 1) * (-1j if letter == "Y" else 1)
    return columns, entries


def site_z(n_sites):
    """Each site's Z in each basis state, shaped (states, sites)."""
    return 1.0 - 2 * (np.arange(2**n_sites)[:, None] >> np.arange(n_sites) & 1)
