from pytest_sciscore import Verdict, check


@check
def calls(sub):
    run = sub.run()
    gap = abs(run.returned(0) - 3) + abs(run.returned(1) - 3) + abs(run.constant("SCALE") - 1)
    return Verdict.at_most(gap, 0, what="the gap").replace(metrics={"gap": gap})
