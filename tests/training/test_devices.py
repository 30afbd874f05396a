"""What training asks of other devices, against stand-ins. No GPU or IPU runs here."""

import collections
import functools

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import snnkit as sk
from snnkit.training import batches
from snnkit.training.engine import ENGINES, Engine
from tests.training.tools import QUICK, blobs, network, same_weights


class Traffic(TorchDispatchMode):
    """Makes the "meta" device a stand-in for a GPU: counts transfers, and reads all as `value`."""

    def __init__(self, value=0.5):
        super().__init__()
        self.value, self.reads, self.sent = value, 0, collections.Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, aten = kwargs or {}, torch.ops.aten
        if function is aten._local_scalar_dense.default and args[0].is_meta:
            self.reads += 1
            return self.value
        if function is aten._to_copy.default and "device" in kwargs:
            if args[0].is_meta and kwargs["device"].type == "cpu":
                self.reads += 1
                return torch.full(args[0].shape, self.value).to(args[0].dtype)
            if not args[0].is_meta and kwargs["device"].type == "meta":
                self.sent[tuple(args[0].shape)] += 1
        return function(*args, **kwargs)


def on_stand_in(samples, value=0.5, **options):
    net = network().to("meta")
    adam = functools.partial(torch.optim.AdamW, foreach=False)
    options = {"steps": 1, "epochs": 1, "batch_size": 2, "optimizer": adam, **options}
    with Traffic(value) as traffic:
        history = sk.fit(net, blobs(samples), progress=False, **options)
    return traffic, history


@pytest.mark.filterwarnings("ignore::snnkit.TrainingWarning")
class TestAnAccelerator:
    @pytest.fixture(autouse=True)
    def _tolist_is_a_copy(self, monkeypatch):
        tolist = torch.Tensor.tolist
        monkeypatch.setattr(torch.Tensor, "tolist", lambda x: tolist(x.cpu()))

    def test_data_moves_once_and_results_are_read_every_twenty_steps(self):
        (short, _), (long, history) = on_stand_in(40), on_stand_in(120)
        assert len(history.steps) == 60 and history.loss[-1] == 0.5
        assert long.reads - short.reads == 2
        assert long.sent[(120, 6)] == 1 and sum(long.sent.values()) == sum(short.sent.values())

    def test_data_that_is_too_large_moves_batch_by_batch(self, monkeypatch):
        monkeypatch.setattr(batches, "_RESIDENT_BYTES", 100)
        monkeypatch.setattr(batches, "_BULK_VALUES", 1)
        traffic, _ = on_stand_in(12)
        assert traffic.sent[(2, 6)] == 6 and (12, 6) not in traffic.sent

    def test_a_non_finite_loss_is_found_at_the_next_read(self):
        with pytest.raises(sk.NonFiniteError, match="at step 1"):
            on_stand_in(8, value=float("nan"))

    def test_values_are_checked_on_the_host(self):
        x, y = blobs()
        with pytest.raises(ValueError, match=r"values in \[0, 1\]"):
            sk.fit(network().to("meta"), (x * 9, y), encode="rate", **QUICK)
        with pytest.raises(sk.NonFiniteError, match="The data must be finite"):
            sk.fit(network().to("meta"), (x / 0, y), **QUICK)


class TestAnEngineThatTakesSeveralBatches:
    @pytest.fixture
    def calls(self, monkeypatch):
        calls = []

        class Several:
            batches_per_call = 4

            def __init__(self, device, task, split, seed):
                self.inner = Engine(task)

            def __getattr__(self, name):
                return getattr(self.inner, name)

            def train(self, batches, seed):
                calls.append([len(batch.inputs) for batch in batches])
                return [self.inner.train([batch], seed)[0] for batch in batches]

            def state_dict(self):
                return None

            def close(self):
                calls.append("close")

        for device in ("ipu", "ipu-model"):
            monkeypatch.setitem(ENGINES, device, Several)
        return calls

    def test_calls_end_with_the_epoch_and_each_batch_has_its_row(self, calls):
        net, twin, options = network(), network(), {**QUICK, "schedule": "constant"}
        history = sk.fit(net, blobs(90), device="ipu-model", **options)
        assert calls[:5] == [[16] * 4, [16, 10]] * 2 + ["close"]
        assert history.loss == sk.fit(twin, blobs(90), **options).loss and same_weights(net, twin)
        calls.clear()
        assert sk.evaluate(net, blobs(), device="ipu") == sk.evaluate(net, blobs())
        assert calls == ["close"]

    @pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
    def test_it_is_closed_after_an_error_or_interrupt(self, calls, error):
        def loss(spikes, labels, *, classes):
            raise error

        trainer = sk.Trainer(network(), blobs(), steps=3, loss=loss, device="ipu")
        for run in (
            trainer.step,
            lambda: sk.evaluate(network(), blobs(), steps=3, loss=loss, device="ipu"),
        ):
            calls.clear()
            with pytest.raises(error):
                run()
            assert calls[-1] == "close"

    def test_its_checkpoint_is_a_network_but_no_run(self, calls, tmp_path):
        net = network()
        sk.fit(net, blobs(), device="ipu", checkpoint=tmp_path / "run", **QUICK)
        assert same_weights(sk.load(tmp_path / "run"), net)
        with pytest.raises(ValueError, match="no run to resume"):
            sk.fit(net, blobs(), resume=tmp_path / "run", **QUICK)
