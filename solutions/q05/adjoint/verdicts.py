def verdict(holds):
    return "supported" if holds else "refuted"
