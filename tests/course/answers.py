"""Run a lesson's exercise cells alone, without a kernel."""

import math

import torch
from torch import nn

import snnkit as sk
from snnkit.course import source

CELLS = {
    cell.name: cell.text
    for lesson in reversed(source.lessons())  # the tutorial repeats some; the lesson's own wins
    for cell in source.read(lesson)
    if cell.role == "exercise"
}


def check(name, code):
    scope = {"math": math, "torch": torch, "nn": nn, "sk": sk}
    exec(code, scope)
    return sk.course.check(name, scope[name])
