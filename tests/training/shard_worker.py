"""What each process of a sharded run does. The test does the same in one process."""

import os
import signal
import sys
from pathlib import Path

import torch

import snnkit as sk
from tests.training.tools import blobs, unwarned

OPTIONS = {
    "clip": 0.5,
    "steps": 6,
    "epochs": 2,
    "batch_size": 10,
    "precision": "float64",
    "lr": 0.01,
}

# With the wrong labels to validate on, learning soon exhausts the patience.
WORSENING = {"validation": (blobs(9)[0], (blobs(9)[1] + 1) % 3), "patience": 1, "epochs": 9}


def network(widths=(24, 16, 20), capacity=0.2, seed=0):
    neuron, shape = sk.LIF(0.9, learn="beta"), blobs()[0].shape[1:]
    net = sk.models.dsnn(widths, input_shape=shape, classes=3, neuron=neuron, seed=seed)
    return sk.sparse.Sharded(sk.sparse.convert(net, capacity=capacity))


def sequences():
    """Of unequal length."""
    return [(x.expand(3 + number % 4, -1), y) for number, (x, y) in enumerate(zip(*blobs(21)))]


def compared(rank=0):
    """The last batch of 33 samples has fewer samples than there are micro-batches."""
    results = {}
    for name, data, options in (
        ("held", blobs(33), {"validation": blobs(7, seed=1)}),
        ("encoded", (blobs(20)[0].sigmoid(), blobs(20)[1]), {"encode": "rate", "optimizer": "sgd"}),
        ("clipped", blobs(20), {"optimizer": "sgd", "clip": 0.05, "lr": 0.5, **WORSENING}),
        ("sequences", sequences(), {"steps": None}),
    ):
        net = network(seed=rank)
        history = sk.fit(net, data, progress=False, **{**OPTIONS, **options})
        results[name] = {
            "weights": net.state_dict(),
            "rows": history.steps + history.epochs,
            "score": vars(sk.evaluate(net, data)),
        }
    return results


def stopped_and_resumed(folder, rank):
    """One process is interrupted in the middle of an epoch."""
    calls = []

    def encode(x, steps):
        calls.append(None)
        if rank == 1 and len(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return x.expand(steps, *x.shape)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    options, net = {**OPTIONS, "encode": encode, "progress": False}, network()
    stopped = sk.fit(network(), blobs(33), checkpoint=folder / "run", **options)
    sk.fit(net, blobs(33), resume=folder / "run", **options)
    return {"stopped at": len(stopped.steps), "resumed": net.state_dict()}


def one_step():
    """An epoch of one batch, with full lists at 5% capacity, in float32."""
    net = network((200, 200, 200), capacity=0.05)
    with sk.Trainer(net, blobs(10), steps=6, batch_size=10) as trainer:
        trainer.step()
        held = {name: p for name, p in net.named_parameters() if p.numel()}
        found = {"holds": list(held), "with state": len(trainer.optimizer.state)}
        try:
            sk.save(net, os.devnull)
        except ValueError as error:
            found["refusal"] = str(error)
    return {**found, "bytes": net.bytes_sent, "after": sum(p.numel() for p in net.parameters())}


def die(rank):
    trainer = sk.Trainer(network(), blobs(), **OPTIONS)
    trainer.step()
    if rank == 1:
        os._exit(3)
    trainer.step()


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
    with unwarned():
        results = {**compared(rank), **stopped_and_resumed(folder, rank), **one_step()}
        torch.save(results, folder / f"{rank}.pt")
        torch.distributed.barrier()
        die(rank)
