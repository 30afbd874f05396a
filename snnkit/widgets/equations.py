"""A neuron's equations in words, with one step's numbers in them."""

from __future__ import annotations

from torch import Tensor, nn

from snnkit.analysis import stepping
from snnkit.neurons import LI, CubaLIF, Neuron, Trace


def first_neuron(sequence: Tensor) -> Tensor:
    """The first neuron of the first sample: `[T, ...]` to `[T]`."""
    return sequence.detach().reshape(len(sequence), -1)[:, 0]


def format_number(value: float | Tensor, signed: bool = False, decimals: int = 2) -> str:
    """A number with a real minus sign."""
    value = round(float(value), decimals) + 0
    return format(value, f"{'+' if signed and value else ''}.{decimals}f").replace("-", "−")


def _factor(value: Tensor, decimals: int = 2) -> str:
    words = format_number(value.detach().flatten()[0], decimals=decimals)
    return f"({words})" if words.startswith("−") else words


def _setting(value: Tensor) -> str:
    """A setting with all the decimals that its control shows, up to six."""
    number = round(float(value.detach().flatten()[0]), 6)
    return _factor(value, next(n for n in range(2, 7) if round(number, n) == number))


def _verdict(u: Tensor, threshold: Tensor, fired: bool) -> str:
    """The membrane and what comes of it, with enough decimals to show on which side of θ it is."""
    if u == threshold:
        return f"{_setting(u)}  = θ, so no spike: it must be above θ"
    value, theta = float(u), float(f"{threshold:.7g}")
    side = 1 if fired else -1
    decimals = next((n for n in range(2, 9) if side * (round(value, n) - theta) > 0), 9)
    words = "> θ, so it fires" if fired else "≤ θ, so no spike"
    close = " (the difference is a rounding error)" if abs(value / theta - 1) < 1e-6 else ""
    return f"{format_number(u, decimals=decimals)}  {words}{close}"


def equations(neuron: Neuron, x: Tensor, trace: Trace, t: int) -> list[str]:
    """The update at step `t`, in symbols and then in numbers. A custom neuron lists its state."""
    if not stepping.is_built_in(neuron):
        fields = [(name, first_neuron(values)) for name, values in trace.fields.items()]
        state = ", ".join(f"{name}[{t}] = {format_number(values[t])}" for name, values in fields)
        return [f"x[{t}] = {format_number(first_neuron(x)[t])}  gives  {state}"]

    u, i = first_neuron(trace.fields["membrane"]), first_neuron(trace.fields["current"])
    z = u * 0 if trace.spikes is None else first_neuron(trace.spikes)
    u_before, i_before, z_before = (stepping.delayed(values)[t] for values in (u, i, z))
    before, fired = f"[{t - 1}]".replace("-", "−"), f"{z_before:.0f}"

    drive = [(f"x[{t}]", _setting(first_neuron(x)[t]))]
    recurrent = getattr(neuron, "recurrent", None)
    if isinstance(recurrent, nn.Module):
        drive = [(f"(x[{t}] + R(z{before}))", "" if hasattr(neuron, "alpha") else _factor(i[t]))]
    elif recurrent is not None:
        drive.append((f"v·z{before}", f"{_setting(recurrent)} × {fired}"))
    lines = []
    if isinstance(neuron, CubaLIF):
        kept = (f"α·i{before}", f"{_setting(neuron.alpha)} × {_factor(i_before)}")
        symbols, numbers = zip(kept, *drive)
        numbers_text = f" = {' + '.join(numbers)}" if all(numbers) else ""
        lines.append(f"i[{t}] = {' + '.join(symbols)}{numbers_text} = {format_number(i[t])}")
        drive = [(f"i[{t}]", _factor(i[t]))]

    kept = (f"β·u{before}", f"{_setting(neuron.beta)} × {_factor(u_before)}")
    if neuron.reset == "zero":
        kept = (f"{kept[0]}·(1 − z{before})", f"{kept[1]} × (1 − {fired})")
    in_symbols, in_numbers = (" + ".join(side) for side in zip(kept, *drive))
    if not isinstance(neuron, LI) and neuron.reset == "subtract":
        in_symbols += f" − θ·z{before}"
        in_numbers += f" − {_setting(neuron.threshold)} × {fired}"
    result = format_number(u[t])
    if not isinstance(neuron, LI):
        result = _verdict(u[t], neuron.threshold.detach().flatten()[0].to(u), bool(z[t]))
    return [*lines, f"u[{t}] = {in_symbols} = {in_numbers} = {result}"]
