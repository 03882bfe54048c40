"""Total energies from PySCF, in hartree, with the nuclear repulsion included.

`atoms` is PySCF's notation, in angstrom: "H 0 0 0; H 0 0 0.74". `spin` is the number of
unpaired electrons.
"""

from functools import lru_cache
from itertools import product
from math import comb
from typing import Any

MAX_DETERMINANTS = 2_000_000
MAX_FOCK_ORBITALS = 6


def hartree_fock_energy(atoms: str, basis: str, *, charge: int = 0, spin: int = 0) -> float:
    """The restricted Hartree-Fock energy."""
    return float(_mean_field(atoms, basis, charge, spin).e_tot)


@lru_cache(maxsize=256)
def fci_energy(atoms: str, basis: str, *, charge: int = 0, spin: int = 0) -> float:
    """The full configuration interaction energy: the exact ground state in this basis."""
    from pyscf import fci

    field = _mean_field(atoms, basis, charge, spin)
    up, down = field.mol.nelec
    size = comb(field.mol.nao, up) * comb(field.mol.nao, down)
    if size > MAX_DETERMINANTS:
        raise ValueError(f"{size:,} determinants are too many: the limit is {MAX_DETERMINANTS:,}")
    solver = fci.FCI(field)
    energy = float(solver.kernel()[0])
    if not solver.converged:
        raise RuntimeError(f"FCI did not converge for {atoms} in {basis}")
    return energy


@lru_cache(maxsize=256)
def fock_space_levels(
    atoms: str, basis: str, *, charge: int = 0, spin: int = 0
) -> tuple[float, ...]:
    """Every energy level, for every number of electrons, in ascending order.

    This is the spectrum of any full qubit mapping. A reduced mapping keeps a part of it.
    """
    import numpy as np
    from pyscf import ao2mo
    from pyscf.fci import direct_spin1

    field = _mean_field(atoms, basis, charge, spin)
    orbitals, count = field.mo_coeff, field.mol.nao
    if count > MAX_FOCK_ORBITALS:
        raise ValueError(f"{count} orbitals are too many: the limit is {MAX_FOCK_ORBITALS}")
    one_body = orbitals.T @ field.get_hcore() @ orbitals
    two_body = ao2mo.full(field.mol, orbitals)
    levels: list[float] = []
    for electrons in product(range(count + 1), repeat=2):
        _, block = direct_spin1.pspace(one_body, two_body, count, electrons, np=4**count)
        levels += (np.linalg.eigvalsh(block) + field.energy_nuc()).tolist()
    return tuple(sorted(levels))


@lru_cache(maxsize=16)
def _mean_field(atoms: str, basis: str, charge: int, spin: int) -> Any:
    from pyscf import gto, scf

    molecule = gto.M(atom=atoms, basis=basis, charge=charge, spin=spin, verbose=0)
    field = scf.RHF(molecule).run(chkfile=None, conv_tol=1e-11)
    if not field.converged:
        raise RuntimeError(f"Hartree-Fock did not converge for {atoms} in {basis}")
    return field
