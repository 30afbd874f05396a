"""Every exercise, by the name of the function or variable that the student writes."""

from snnkit.course.exercises import (
    audit,
    bptt,
    codes,
    ipu,
    membrane,
    populations,
    sparsity,
    surrogates,
    synapses,
    training,
)

LESSONS = (membrane, synapses, codes, surrogates, bptt, training, ipu, audit, populations, sparsity)
EXERCISES = {name: exercise for lesson in LESSONS for name, exercise in lesson.EXERCISES.items()}
