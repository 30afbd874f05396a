"""Every exercise, by the name of the function or variable that the student writes."""

from snnkit.course.exercises import bptt, codes, membrane, surrogates, synapses, training

LESSONS = (membrane, synapses, codes, surrogates, bptt, training)
EXERCISES = {name: exercise for lesson in LESSONS for name, exercise in lesson.EXERCISES.items()}
