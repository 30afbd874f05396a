"""Where a sharded network is cut, and that in one process it is an ordinary one."""

import pytest
import torch
from torch import nn

import snnkit as sk
from snnkit.network.sparse import Sharded, convert


def lists(widths=(40, 10, 10, 30)):
    return convert(sk.models.dsnn(widths, input_shape=(6,), classes=3, seed=0), capacity=0.5)


def test_stages_are_consecutive_end_in_lists_and_are_balanced():
    net = Sharded(lists())  # its synapses hold 280, 410, 110, 330 and 93 weights
    for count, largest in ((1, 1223), (2, 690), (3, 520), (4, 423), (5, 410)):
        stages = net.stages(count)
        assert len(stages) == count
        assert [item for s in stages for item in s.named_children()] == [*net.named_children()]
        assert all(isinstance(stage[-1], sk.sparse.SpikeList) for stage in stages[:-1])
        assert max(sum(p.numel() for p in s.parameters()) for s in stages) == largest
    with pytest.raises(ValueError, match="at most 5 devices, not 6"):
        net.stages(6)


def test_a_weight_is_never_on_two_devices():
    net = lists((6, 6, 6))
    net[5].weight = net[3].weight
    assert [len(stage) for stage in Sharded(net).stages(3)] == [3, 4, 2]
    with pytest.raises(ValueError, match="at most 3 devices"):
        Sharded(net).stages(4)


def test_in_one_process_it_runs_and_is_saved_as_the_plain_network(tmp_path):
    plain, x = lists(), torch.rand(5, 4, 6) * 3
    net = Sharded(plain)
    sk.save(net, tmp_path / "net")
    loaded = sk.load(tmp_path / "net")
    assert type(loaded) is sk.Sequential and loaded.input_shape == (6,)
    assert plain(x).any() and torch.equal(net(x), plain(x)) and torch.equal(loaded(x), plain(x))
    assert sk.load(tmp_path / "net", into=net) is net and net.bytes_sent == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sharded(sk.models.dsnn(10)), "cannot be cut.*convert"),
        (lambda: Sharded(nn.Linear(2, 2)), "Sequential, got Linear"),
        (lambda: Sharded(sk.Residual(*lists())), "Sequential, got Residual"),
        (lambda: Sharded(lists(), micro_batches=0), "micro_batches.*at least 1"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
