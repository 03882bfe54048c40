"""Factors that people slip by, and what each suggests. Constants are CODATA's, rounded."""

import math

_FACTORS = (
    (1e3, "1000", "a unit slip, such as MeV for GeV?"),
    (100.0, "100", "a percentage for a fraction, or cm for m?"),
    (10.0, "10", "a unit slip, such as angstrom for nm?"),
    *((10.0**power, f"1e{power}", "a unit slip?") for power in (4, 6, 7, 8, 9, 10, 12, 15)),
    (2.0, "2", "a factor of two lost or counted twice?"),
    (4.0, "4", "a factor of two, squared?"),
    (60.0, "60", "seconds for minutes?"),
    (3600.0, "3600", "seconds for hours?"),
    (math.pi, "pi", "a factor of pi lost or counted twice?"),
    (2 * math.pi, "2 pi", "angular frequency for frequency, or h for hbar?"),
    (4 * math.pi, "4 pi", "a solid angle, or Gaussian units for SI?"),
    (180 / math.pi, "180/pi", "degrees for radians?"),
    (math.sqrt(2), "sqrt(2)", "an amplitude for its root mean square?"),
    (math.log(10), "ln(10)", "a natural logarithm for base 10?"),
    (2 * math.sqrt(2 * math.log(2)), "2.355", "a full width at half maximum for a sigma?"),
    (27.211386, "27.2114", "eV for Hartree?"),
    (13.605693, "13.6057", "eV for Rydberg?"),
    (627.50947, "627.509", "kcal/mol for Hartree?"),
    (2625.4996, "2625.5", "kJ/mol for Hartree?"),
    (219474.63, "219475", "wavenumbers for Hartree?"),
    (4.184, "4.184", "joules for calories?"),
    (1.8897261, "1.88973", "bohr for angstrom?"),
    (6.2415091e18, "6.2415e18", "eV for joules?"),
)


def named_factor(factor: float, rtol: float) -> tuple[float, str, str] | None:
    """The well-known factor within `rtol` of this one: its value, its name and a likely cause."""
    for value, name, cause in _FACTORS:
        if abs(factor / value - 1) <= rtol:
            return value, name, cause
        if abs(factor * value - 1) <= rtol:
            inverse = f"1/{name}" if name.isalnum() else f"1/({name})"
            swapped = " for " in cause
            return 1 / value, inverse, f"the reverse of {cause}" if swapped else cause
    return None
