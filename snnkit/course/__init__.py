"""The course: checks for the lessons' exercises, and the machinery behind `snnkit course`."""

from snnkit.course.checking import Result, check

__all__ = ["Result", "check"]
