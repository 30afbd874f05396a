"""What each process runs under torchrun. The test runs the same alone, at twice the batch."""

import os
import signal
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import snnkit as sk
from tests.training.tools import blobs, network, unwarned, with_dropout

OPTIONS = {"steps": 6, "epochs": 3, "progress": False}


def compared(batch_size):
    """49 samples leave one process without any in the last update, and 53 share it unequally."""
    results = {}
    for name, data in {
        "one left over": blobs(49),
        "uneven": blobs(53),
        "loader": DataLoader(TensorDataset(*blobs(53)), batch_size),
    }.items():
        net = network(seed=int(os.environ.get("RANK", 0)), neuron=sk.LIF(0.9, learn="beta"))
        options = {
            "batch_size": batch_size,
            "precision": "float64",
            "validation": blobs(17, seed=1),
        }
        history = sk.fit(net, data, **options, **OPTIONS)
        results[name] = {
            "weights": net.state_dict(),
            "steps": history.steps,
            "epochs": history.epochs,
            "scores": [vars(sk.evaluate(net, blobs(n, seed=2), batch_size=4)) for n in (1, 33)],
        }
    net, (x, y) = network(), blobs(17, seed=1)
    options.update(validation=(x, y.roll(1)), lr=0.02, patience=1, clip=0.1, steps=6, epochs=30)
    with_hidden = {"regularizer": lambda trace: next(iter(trace.layers.values())).spikes.mean()}
    history = sk.fit(net, blobs(53), progress=False, **options, **with_hidden)
    assert len(history.epochs) < 30
    results["clipped, regularised and stopped early"] = {
        "weights": net.state_dict(),
        "steps": history.steps,
        "epochs": history.epochs,
        "scores": [vars(sk.evaluate(net, (x, y)))],
    }
    for rule in (sk.rules.EProp(2), sk.rules.Truncated(4), sk.rules.STDP(bounds=(-99, 99))):
        net, options = network(), {"batch_size": batch_size, "precision": "float64", **OPTIONS}
        history = sk.fit(net, blobs(49), rule=rule, **{**options, "epochs": 1})
        rows = {"steps": history.steps, "epochs": history.epochs}
        results[repr(rule)] = {"weights": net.state_dict(), "scores": [], **rows}
    trainer = sk.Trainer(network(), blobs(), steps=6, batch_size=batch_size)
    trainer.step()
    results["gradients"] = [weight.grad for weight in trainer.net.parameters()]
    return results


def together(folder, rank):
    calls = []

    def loss(spikes, labels, *, classes):
        calls.append(None)
        if rank == 1 and len(calls) == 8:
            signal.raise_signal(signal.SIGINT)
        return sk.losses.count_cross_entropy(spikes, labels, classes=classes)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    options = {"batch_size": 8, "loss": loss, **OPTIONS}
    whole, resumed = with_dropout(), with_dropout()
    stopped = sk.fit(with_dropout(), blobs(), checkpoint=folder / "run", **options)
    sk.fit(resumed, blobs(), resume=folder / "run", **options)
    sk.fit(whole, blobs(), **options)

    data = TensorDataset(*blobs(33))
    sharded = DataLoader(data, 4, sampler=DistributedSampler(data))
    return {
        "stopped at": len(stopped.steps),
        "whole": whole.state_dict(),
        "resumed": resumed.state_dict(),
        "accuracies": [sk.evaluate(whole, each).accuracy for each in (data, sharded)],
    }


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
    with unwarned():
        torch.save({**compared(8), **together(folder, rank)}, folder / f"{rank}.pt")
