"""Turn candidates into grades. Nothing here imports pytest."""
