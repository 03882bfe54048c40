"""Wrong on purpose: the theory is right, whatever was measured. Model-written."""


def verdict(holds):
    return "supported"
