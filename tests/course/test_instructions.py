"""Follow each lesson's "Try it" in order, and see what its words say that one will see."""

import re

import pytest

import snnkit as sk
from snnkit.course import source
from snnkit.widgets import page
from tests.course.answers import COURSE, run
from tests.widgets.driving import mark


class Reader:
    """A lesson's first widget, and the numbered instructions below it."""

    def __init__(self, lesson):
        cells = COURSE.cells(COURSE.lessons[int(lesson)])
        at = next(n for n, cell in enumerate(cells) if cell.role == "widget")
        self.widget = run(cells[at].text, device="cpu")[cells[at].text.splitlines()[-1]]
        given = map(eval, cells[at + 1].text.splitlines())
        states = page.states(self.widget, list(given))
        self.recorded = [values for values, _ in states]
        self.unread = next(cell.text for cell in cells[at:] if cell.role == "markdown")

    def do(self, words, **values):
        """Read on to these words, and move the controls as they say."""
        assert words in self.unread
        self.unread = self.unread.partition(words)[2]
        self.widget.set(**values)
        assert any(values.items() <= state.items() for state in self.recorded), "Not on the page."

    def number(self, pattern):
        """The number that stands for # in the widget's text."""
        found = re.search(pattern.replace("#", r"([\d,.]*\d)"), self.widget.text)
        assert found, self.widget.text
        return float(found[1].replace(",", ""))

    def spikes(self, neuron="LIF"):
        return mark(self.widget, neuron, "spike").x.tolist()


@pytest.mark.parametrize("lesson", ["8", "9", "12", "13"])
def test_the_page_opens_as_the_notebook_does(lesson):
    reader = Reader(lesson)
    assert reader.widget.values in reader.recorded


def test_lesson_1():
    reader = Reader("1")
    reader.do("only the close pair fires")
    assert reader.spikes() == [19]
    reader.do("Raise β to 1", beta=1)
    assert reader.spikes()[0] == 10
    reader.do("return to 0.8", beta=0.8)
    reader.do("Press Fill, raise the weight to 0.9", weight=0.9)
    reader.widget.press("Fill")
    subtracting = reader.spikes()
    reader.do("*zero* give fewer", reset="zero")
    assert len(reader.spikes()) < len(subtracting)


def test_lesson_2():
    reader = Reader("2")
    assert reader.spikes("current-based")[0] == 4 and reader.spikes() == [17]
    reader.do("Lower α to 0", alpha=0)
    assert reader.spikes("current-based") == reader.spikes()
    reader.do("Raise α towards 0.95", alpha=0.95)
    assert sum(step < 16 for step in reader.spikes("current-based")) > 2
    for v, echoes in [(1.1, 0), (1.15, 1), (1.18, 3), (1.21, 12)]:
        reader.widget.set(v=v)
        assert reader.spikes("recurrent") == list(range(17, 18 + echoes))


def test_lesson_3():
    reader, errors = Reader("3"), []
    for steps in (1, 4, 16, 64):
        reader.widget.set(steps=steps)
        errors.append(reader.number("Error #"))
    assert all(1.5 < before / after < 2.5 for before, after in zip(errors, errors[1:]))
    reader.do("Switch to direct", encoding="direct")
    assert reader.number("Error #") == 0
    reader.do("set it to 4.6", encoding="rate", add_energy=4.6)
    fat = reader.number("even at #")
    reader.do("a thin digit, such as sample 1", sample=1)
    assert reader.number("even at #") > 1.4 * fat


@pytest.mark.slow
def test_lesson_4():
    reader = Reader("4")
    reader.do("choose the *true* derivative", highlight="true")
    assert reader.number("to #") == reader.number("from #")
    reader.do("Choose the fast sigmoid", highlight="fast sigmoid")
    assert reader.number("to #") == 0
    reader.widget.step(40)
    gentle = reader.number("fast sigmoid #%")
    assert reader.number("true #%") < 20 < 60 < gentle
    reader.do("Raise the slope to 100", slope=100)
    reader.widget.step(52)
    assert reader.number("fast sigmoid #%") < gentle and reader.number("#% of membranes") < 5


def test_lesson_5():
    reader = Reader("5")
    reader.do("Move the loss to the middle", loss_step=25)
    reader.do("move it back to the end", loss_step=49)
    reader.do("Set β to 0.95, 0.9 and 0.8", beta=0.8)
    reader.do("set the length to 25", steps=25)
    reach, memory = reader.number("1% for # steps"), reader.number("= # MB")
    reader.do("then 100", steps=100)
    assert (reader.number("1% for # steps"), reader.number("= # MB")) == (reach, 4 * memory)
    reader.do("Set the truncation to 20", truncation=20)
    reader.do("β = 0.99", beta=0.99)
    reader.do("truncation back to 0 and β to 0.9", truncation=0, beta=0.9)
    detached = reader.number("1% for # steps")
    reader.do("stop detaching the reset", detach_reset=False)
    assert reader.number("1% for # steps") < detached / 4


@pytest.mark.slow
def test_lesson_6():
    reader = Reader("6")

    def accuracy():
        reader.widget.step(50)
        return reader.number("accuracy #%")

    assert accuracy() > 75
    reader.do("initial weights to 0.01", scale=0.01)
    assert reader.number("#% of layer 2") == 100 and accuracy() > 70
    reader.do("Set the scale to 100", scale=100)
    assert accuracy() < 20
    reader.do("Return the scale to 1, and raise the learning rate to its limit", scale=1, lr=1)
    assert accuracy() < 20 and reader.number("#% of layer 4") >= 50
    reader.do("Return the learning rate to 0.002", lr=0.002)
    reader.do("choose the current-based neuron", neuron="current-based")
    assert accuracy() > 70
    reader.do("Go back to the LIF, choose bfloat16", neuron="LIF", precision="bfloat16")
    assert accuracy() > 70


def test_lesson_7():
    reader = Reader("7")

    def times():
        return reader.number("SIMD: #"), reader.number("MIMD: #")

    simd, mimd = times()
    reader.do("Raise the batch size to its limit", batch_size=512)
    assert times()[0] / times()[1] < simd / mimd / 4
    reader.do("Go back to a batch of 8, and double the width", batch_size=8, width=2000)
    assert times()[0] / simd < 1.2 and times()[1] / mimd > 1.6
    reader.do("launch overhead to zero.** Part of the lead remains", launch=0)
    assert times()[0] > times()[1]
    reader.do("With a batch of 128, raise the steps", batch_size=128, steps=600)
    assert "does not fit" in reader.widget.text
    reader.do("switch to float16", precision="float16")
    assert "It fits" in reader.widget.text


def test_lesson_10():
    reader = Reader("10")
    assert reader.number("drops #%") == 0
    reader.do("Set the capacity to 20", capacity=20)
    assert reader.number("drops #%") > 5 and reader.number("takes # times") < 1
    reader.do("Raise the density, and the capacity with it", density=0.06, capacity=80)
    assert reader.number("takes # times") > 1


def test_lesson_11():
    reader = Reader("11")

    def intervals():
        times = reader.spikes("Membrane")
        return [later - earlier for earlier, later in zip(times, times[1:])]

    reader.do("The first interval is half as long")
    assert intervals() == [23, 46, 46, 46]
    reader.do("Lower d to 2", d=2)
    assert len(intervals()) > 8 and max(intervals()) < 25
    reader.do("raise c to −50", c=-50)
    assert sum(gap > 40 for gap in intervals()) >= 2 and sum(gap < 7 for gap in intervals()) > 10
    reader.do("Return c to −65, and lower the current to 3", c=-65, current=3)
    assert len(reader.spikes("Membrane")) <= 1
    reader.do("raise it to 5", current=5)
    assert len(intervals()) > 1


def test_lesson_11_resonance():
    cell = next(c for c in COURSE.cells("11-invent-a-neuron") if c.name == "lab-resonance")
    lab, fired = run(cell.text)["ringing"], {}
    for period in (10, 15, 20, 30):
        lab.set(period=period)
        fired[period] = len(mark(lab, "Membrane", "spike").x) > 0
    assert fired == {10: False, 15: False, 20: True, 30: False}
    lab.set(frequency=0.1, period=10)
    assert len(mark(lab, "Membrane", "spike").x)


def test_lesson_11_coupling_makes_the_students_neuron_resonate():
    (cell,) = (c for c in COURSE.cells("11-invent-a-neuron") if c.name == "Adapting")
    code = source.solution(cell.text).replace(
        "adaptation = ", "adaptation = 0.1 * state.membrane + "
    )
    assert "`0.1 * state.membrane`" in "".join(c.text for c in COURSE.cells("11-invent-a-neuron"))
    lab = sk.widgets.NeuronLab(run(code)["Adapting"](), input="pulses", current=0.7, period=10)
    assert lab.text.startswith("0 spikes")
    lab.set(period=20)
    assert len(mark(lab, "Membrane", "spike").x) > 2
