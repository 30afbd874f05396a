"""Every exercise, by the name of the function or variable that the student writes."""

import importlib
import pkgutil

LESSONS = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
EXERCISES = {name: exercise for lesson in LESSONS for name, exercise in lesson.EXERCISES.items()}
