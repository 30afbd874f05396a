"""Count by following each input to each of its weights, in plain Python."""

import itertools


def events(x):
    """The index of each value that is not zero."""
    return [tuple(index) for index in x.nonzero().tolist()]


def dense(x, weight):
    rows = weight.tolist()
    return sum(row[index[-1]] != 0 for index in events(x) for row in rows)


def convolution(x, layer):
    """For `[T, B, channels, *size]` and a convolution with zero padding."""
    weight, count = layer.weight.detach().numpy(), 0
    outputs, inputs = len(weight) // layer.groups, weight.shape[1]
    for _, _, channel, *place in events(x):
        group, within = divmod(channel, inputs)
        for tap in itertools.product(*map(range, layer.kernel_size)):
            if all(
                _lands(layer, axis, x.shape[3 + axis], *at)
                for axis, at in enumerate(zip(place, tap))
            ):
                for output in range(group * outputs, (group + 1) * outputs):
                    count += weight[(output, within, *tap)] != 0
    return count


def _lands(layer, axis, size, place, tap):
    """Whether some window has this tap on this place."""
    padding, dilation = layer.padding[axis], layer.dilation[axis]
    start = place + padding - tap * dilation
    end = start + (layer.kernel_size[axis] - 1) * dilation
    return start >= 0 and start % layer.stride[axis] == 0 and end < size + 2 * padding


def delayed(x, layer):
    """A spike that would arrive after the last step is never added."""
    weight, lags = layer.weight.tolist(), layer.lags.tolist()
    return sum(
        weight[output][i] != 0 and t + lags[output][i] < len(x)
        for t, _, i in events(x)
        for output in range(layer.outputs)
    )
