import pytest
import torch

import snnkit as sk


@pytest.fixture(scope="session")
def tiny():
    """Options under which a point takes milliseconds: 16 x 16 digits, the least that CSNN takes."""
    digits = sk.datasets.load("digits")
    parts = [
        sk.datasets.Samples(torch.nn.functional.adaptive_avg_pool2d(images, 16), labels)
        for images, labels in (digits.train[:1280], digits.test[:100])
    ]
    data = sk.datasets.Data(*parts, classes=10)
    return {"data": data, "quick": True, "seconds": 0.001, "progress": False}
