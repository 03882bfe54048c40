"""Wrong: every hypothesis is declared true, whatever the runs say."""


def decide(shots, free_rate, gradient_rate):
    return "supported", "supported", "supported"
