"""Wrong three times: keeps repeated rows, counts jets without a pt, and stays in MeV."""

from steps import build, load, save

save(build(load().fillna(0), mev_per_unit=1))
