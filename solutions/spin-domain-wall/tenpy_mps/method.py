"""A matrix product state in TeNPy: TEBD on a chain, and two-site TDVP on a square lattice."""

import math
import os

# The matrices are too small to share between threads. This must precede the import of numpy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from tenpy.algorithms.tdvp import TwoSiteTDVPEngine
from tenpy.algorithms.tebd import TEBDEngine
from tenpy.models.lattice import Chain
from tenpy.models.model import CouplingModel, MPOModel, NearestNeighborModel
from tenpy.networks.mps import MPS
from tenpy.networks.site import SpinHalfSite

PRIORS = {
    "family": "MPS (TeNPy)",
    "parameters": {"bond_dimension": 16, "step": 0.1, "seeds": []},
    "notes": "Second-order TEBD on chains. On a square lattice, two-site TDVP along the site "
    "order, with half the bond dimension. Truncation error grows with entanglement. No training.",
}


def simulate(instance, times):
    n_sites = instance["n_sites"]
    lattice = Chain(n_sites, SpinHalfSite(conserve=None), bc="open", bc_MPS="finite")
    spins = [("up", "down")[bit] for bit in instance["initial_state"]["bits"]]
    state = MPS.from_lat_product_state(lattice, [[spin] for spin in spins])
    engine = make_engine(instance, lattice, state)
    rows, now = [], 0.0
    for time in times:
        if steps := math.ceil((time - now) / PRIORS["parameters"]["step"] - 1e-9):
            engine.options.update({"dt": round((time - now) / steps, 12), "N_steps": steps})
            engine.run()
            # Truncation spoils the canonical form, on which local measurements rely.
            state.canonical_form()
        rows.append(state.expectation_value("Sigmaz").real)
        now = time
    return rows


def make_engine(instance, lattice, state):
    couplings = CouplingModel(lattice)
    for coefficient, paulis in instance["terms"]:
        term = [(f"Sigma{letter.lower()}", (int(site), 0)) for site, letter in paulis.items()]
        couplings.add_local_term(coefficient, term)
    chain = instance["geometry"]["type"] == "chain"
    bond_dimension = PRIORS["parameters"]["bond_dimension"] // (1 if chain else 2)
    options = {"trunc_params": {"chi_max": bond_dimension, "svd_min": 1e-10}}
    if chain:
        model = NearestNeighborModel(lattice, couplings.calc_H_bond())
        return TEBDEngine(state, model, {**options, "order": 2})
    model = MPOModel(lattice, couplings.calc_H_MPO())
    return TwoSiteTDVPEngine(state, model, {**options, "lanczos_params": {"P_tol": 1e-6}})
