"""Small problems that train in a moment."""

import warnings
from contextlib import contextmanager

import torch
from torch import nn

import snnkit as sk

QUICK = {"steps": 6, "epochs": 2, "batch_size": 16, "progress": False}


def blobs(samples=96, classes=3, seed=0):
    """Six features in [0, 1], of which two are high for each class."""
    labels = torch.arange(samples) % classes
    noise = torch.rand(samples, 6, generator=torch.Generator().manual_seed(seed))
    return 0.3 * noise + 0.7 * (torch.arange(6) // 2 == labels[:, None] % 3), labels


def network(classes=3, seed=0, **options):
    return sk.models.dsnn(32, input_shape=(6,), classes=classes, seed=seed, **options)


def regressor(outputs=1, features=6):
    *layers, _ = sk.models.dsnn(64, input_shape=(features,), classes=outputs, seed=0)
    return sk.Sequential(*layers, sk.LI(0.5))


def with_dropout():
    flatten, first, neuron, *rest = network()
    return sk.Sequential(flatten, first, nn.BatchNorm1d(32), neuron, nn.Dropout(0.2), *rest)


def same_weights(a, b):
    a, b = a.state_dict(), b.state_dict()
    return list(a) == list(b) and all(
        a[key].dtype == b[key].dtype and torch.equal(a[key], b[key]) for key in a
    )


def without_speed(rows):
    return [{k: v for k, v in row.items() if k != "images_per_second"} for row in rows]


@contextmanager
def unwarned():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sk.TrainingWarning)
        yield
