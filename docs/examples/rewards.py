"""A reward function for a training loop: one number for each completion in a batch."""

from pytest_sciscore import Grader, NotFinalError

grader = Grader(workers=2)


def rewards(completions, task, **_):
    """`task` holds each completion's task. None marks a sample that the trainer must leave out."""
    grades = grader.grade_many(zip(task, completions, strict=True), completions=True)
    return [reward(grade) for grade in grades]


def reward(grade):
    try:
        return grade.reward()
    except NotFinalError:  # The grader's fault must not train the model.
        return None
