"""A neuron's equations in words, with one step's numbers in them."""

from __future__ import annotations

from torch import Tensor, nn

from snnkit.analysis import stepping
from snnkit.neurons import LI, CubaLIF, Neuron, Trace


def first_neuron(sequence: Tensor) -> Tensor:
    """The first neuron of the first sample: `[T, ...]` to `[T]`."""
    return sequence.detach().reshape(len(sequence), -1)[:, 0]


def format_number(value: float | Tensor, signed: bool = False) -> str:
    """A number to two decimals, with a real minus sign."""
    value = round(float(value), 2) + 0
    return (f"{value:+.2f}" if signed and value else f"{value:.2f}").replace("-", "−")


def _factor(value: Tensor) -> str:
    words = format_number(value.detach().flatten()[0])
    return f"({words})" if words.startswith("−") else words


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

    drive = [(f"x[{t}]", _factor(first_neuron(x)[t]))]
    recurrent = getattr(neuron, "recurrent", None)
    if isinstance(recurrent, nn.Module):
        drive = [(f"(x[{t}] + R(z{before}))", "" if hasattr(neuron, "alpha") else _factor(i[t]))]
    elif recurrent is not None:
        drive.append((f"v·z{before}", f"{_factor(recurrent)} × {fired}"))
    lines = []
    if isinstance(neuron, CubaLIF):
        kept = (f"α·i{before}", f"{_factor(neuron.alpha)} × {_factor(i_before)}")
        symbols, numbers = zip(kept, *drive)
        numbers_text = f" = {' + '.join(numbers)}" if all(numbers) else ""
        lines.append(f"i[{t}] = {' + '.join(symbols)}{numbers_text} = {format_number(i[t])}")
        drive = [(f"i[{t}]", _factor(i[t]))]

    kept = (f"β·u{before}", f"{_factor(neuron.beta)} × {_factor(u_before)}")
    if neuron.reset == "zero":
        kept = (f"{kept[0]}·(1 − z{before})", f"{kept[1]} × (1 − {fired})")
    in_symbols, in_numbers = (" + ".join(side) for side in zip(kept, *drive))
    if not isinstance(neuron, LI) and neuron.reset == "subtract":
        in_symbols += f" − θ·z{before}"
        in_numbers += f" − {_factor(neuron.threshold)} × {fired}"
    line = f"u[{t}] = {in_symbols} = {in_numbers} = {format_number(u[t])}"
    if trace.spikes is not None:
        line += "  > θ, so it fires" if z[t] else "  ≤ θ, so no spike"
    return [*lines, line]
