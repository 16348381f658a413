"""A stranger's LightningModule, callbacks and loop, with no base class of ours."""

import gc
import logging
import threading
import warnings
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from physics import ambix, noise
from torch import nn

import seldzoo
from seldzoo import Detections, Network, Task, UserError, registry
from seldzoo.cli import main
from seldzoo.testing import check

SCENES = {"name": "scenes", "array": "foa", "minutes": 0.5, "scene": {"duration_s": 5}}
AUDIO = ambix(noise(3, 16000), 30, 10)


class Mine(lightning.LightningModule):
    def __init__(self, task, nFilters: int = 4, rate=0.1):
        super().__init__()
        self.save_hyperparameters()
        self.frame, self.rates = task.frame_samples, []
        self.spec = self.window = nn.Linear(4, nFilters)  # names that seldzoo's own models use
        self.output = nn.Linear(nFilters, 4 * len(task.labels))

    def forward(self, audio):
        levels = nn.functional.avg_pool1d(audio.abs(), self.frame, ceil_mode=True)
        values = self.output(self.spec(levels.mT)).unflatten(2, (-1, 1, 4))
        return Detections(
            values[..., 0].sigmoid(), nn.functional.normalize(values[..., 1:], dim=-1)
        )

    def loss(self, batch):
        found, wanted = self(batch.audio), batch.targets
        assert found.activity.shape == wanted.active.shape
        return (found.activity - wanted.active).square().mean() + (
            found.direction - wanted.direction
        ).square().mean()

    def training_step(self, batch, index):
        self.rates.append(self.trainer.optimizers[0].param_groups[0]["lr"] if self._trainer else 0)
        return self.loss(batch)

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.hparams.rate)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


class ByHand(Mine):
    def training_step(self, batch, index):
        self.manual_backward(self.loss(batch))
        for optimizer in self.optimizers():
            optimizer.step()
            optimizer.zero_grad()

    def validation_step(self, batch, index):
        self.log("mine", self.loss(batch), batch_size=len(batch.audio))

    def configure_optimizers(self):
        return [torch.optim.Adam(each.parameters()) for each in (self.spec, self.output)]

    automatic_optimization = False


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(registry.models._registered, "mine", None)
    registry.models.register("mine", Mine)


def fit(model, epochs=2, **options):
    trainer = {"max_epochs": epochs} | options.pop("trainer", {})
    return seldzoo.fit(
        model, options.pop("data", SCENES), trainer=trainer, **{"report": False} | options
    )


def test_it_trains_with_its_own_rates_and_is_saved_loaded_and_streamed():
    run = fit({"name": "mine", "nFilters": 6}, 3, report=True)
    assert run.model.rates == [0.1, 0.05, 0.025]
    assert "val/f_score" in run.history[-1]
    loaded = seldzoo.load(run.folder, threshold=0.1)
    assert type(loaded) is Mine and loaded.output.in_features == 6
    events, stream = loaded.predict(AUDIO, 16000), seldzoo.Stream(loaded, 16000)
    live = seldzoo.Events.concatenate([stream.push(AUDIO), stream.close()])
    assert len(events) > 0
    np.testing.assert_allclose(live.confidence, events.confidence, atol=1e-5)
    check("models", "mine")


def test_it_resumes_to_the_same_weights():
    whole = fit("mine", 3)
    fit("mine", 1, out="run")
    resumed = seldzoo.fit(out="run", resume=True, trainer={"max_epochs": 3}, report=False)
    assert resumed.model.rates == [0.05, 0.025]
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


def test_instances_need_no_registration_and_keep_their_own_validation():
    data = registry.data.create(SCENES)
    model, best = ByHand(data.task), ModelCheckpoint(monitor="mine")
    run = fit(model, data=data, trainer={"callbacks": [best]})
    assert run.model is model and Path(best.best_model_path).is_relative_to(run.folder)
    assert np.isfinite(run.history[-1]["train/loss"])
    with pytest.raises(UserError, match=r"<ByHand>, which is not registered\. Give one as model="):
        seldzoo.load(run.folder)
    loaded = seldzoo.load(run.folder, model=ByHand)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())


def test_a_backbone_may_be_any_module():
    class MyNet(nn.Sequential):
        def __init__(self):
            super().__init__(nn.AvgPool2d((5, 16)), nn.Conv2d(7, 3, 1))

        def forward(self, features):
            return super().forward(features).transpose(1, 2).flatten(2)

    run = fit(Network(registry.data.create(SCENES).task, backbone=MyNet()), 1)
    loaded, audio = seldzoo.load(run.folder, backbone=MyNet()), torch.from_numpy(AUDIO)[None]
    torch.testing.assert_close(loaded(audio), run.model(audio))


def test_callbacks_and_loggers_come_from_flags_and_the_config_repeats_them(cli):
    callbacks = "[{name: ModelCheckpoint, monitor: val/f_score, mode: max}, learning-rate-monitor]"
    line = "fit --model mine --model.nfilters 2 --model.rate 1e-2 --data.array foa --data.minutes 0.3 --data.scene.duration_s 5"
    cli(
        f"{line} --trainer.max_epochs 1 --trainer.logger tensorboard --out a --trainer.callbacks",
        callbacks,
    )
    cli("fit --config a/config.yaml --out b")
    for pattern in ("*.ckpt", "events.out.tfevents*"):
        assert any(Path("b/lightning_logs").rglob(pattern))
    assert main([*line.split(), "--trainer.callbacks", "os.system"]) == 2


@pytest.mark.parametrize("fresh", [False, True])
def test_data_and_metrics_serve_a_loop_without_a_trainer(fresh):
    data = registry.data.create(SCENES, fresh=fresh, workers=int(fresh))
    loader = data.train_dataloader()
    first, second = (next(iter(loader)) for _ in range(2))
    assert first.audio.shape == (4, 4, 80000) and not torch.equal(first.audio, second.audio)
    for batch in data.val_dataloader():
        metric = registry.metrics.create("frames", task=data.task)
        wanted = batch.targets
        metric.update(Detections(wanted.active, wanted.direction), wanted)
        assert metric.compute()["f_score"] == 1
        metric.update(Detections(wanted.active, -wanted.direction), wanted)
        assert metric.compute()["f_score"] == 0.5


def test_each_process_renders_only_its_share_of_fresh_scenes(monkeypatch):
    from seldzoo.batches import DataSpec, Recipe
    from seldzoo.data.loaders import Fresh, Share

    data, rendered = (
        registry.data.create(SCENES, fresh=True, minutes=0.4, scene={"duration_s": 2}),
        [],
    )
    renders, seconds = data.fresh_scenes()
    scenes = [lambda epoch, at=at: rendered.append(at) or [renders[at](epoch)] for at in range(8)]
    for rank, share in enumerate([{0, 1, 2, 3}, {4, 5, 6, 7}]):
        rendered.clear()
        source = Fresh(
            DataSpec(data.task, Recipe(batch_size=2, chunk_s=2)),
            scenes,
            seconds,
            [],
            Share(0, rank, 2),
        )
        assert sum(len(source[job]) for job in source.jobs(0)) == source.steps == 2
        assert set(rendered) == share


def test_the_library_leaves_its_host_alone():
    def state():
        levels = [logging.getLogger(name).level for name in ("lightning.pytorch", "")]
        return (
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
            gc.get_threshold(),
            [*warnings.filters],
            levels,
        )

    fit("mine", 1)  # imports may add filters
    before = state()
    seldzoo.load(fit("swift", 1).folder).predict(np.tile(AUDIO, 50), 16000)
    assert state() == before


def test_loading_is_not_upset_by_layers_that_another_thread_builds():
    is_done, errors = threading.Event(), []

    def build():
        while not is_done.is_set():
            try:
                nn.Linear(5000, 5000, device="meta")
            except Exception as error:
                errors.append(error)

    (builder := threading.Thread(target=build)).start()
    try:
        seldzoo.load("flat-phone")
    finally:
        is_done.set()
        builder.join()
    assert not errors


def test_a_threshold_that_was_set_is_saved_and_hooks_on_convolutions_fire():
    model, seen = seldzoo.load("hierarchical-phone"), []
    model.threshold, model.detector.threshold = 0.3, 0.2
    seldzoo.save(model, "a")
    model = seldzoo.load("a")
    assert (model.threshold, model.detector.threshold) == (0.3, 0.2)
    audio = torch.randn(1, 8, 16000)
    before = model(audio)
    model.detector.backbone.front[0].conv.register_forward_hook(lambda *_: seen.append(1))
    torch.testing.assert_close(model(audio), before)
    assert seen


def test_an_open_scan_does_not_change_another_recordings_answer():
    features = {"name": "log-mel", "floor": "recording"}
    model = Network(Task(["a"], "foa", 16000), features=features, threshold=0).eval()
    alone, runner = model.predict(AUDIO * 1e-4, 16000), model.runner()
    next(scan := runner.scan(*runner.prepare(np.tile(AUDIO, 25), 16000)))
    np.testing.assert_array_equal(model.predict(AUDIO * 1e-4, 16000).confidence, alone.confidence)
    scan.close()


def test_the_runner_takes_any_function():
    from seldzoo.inference import Detector, Runner

    def loudness(audio):
        return Detections(audio[:, 0].reshape(len(audio), -1, 1, 1, 1600).std(-1) * 10)

    audio = AUDIO * (np.arange(48000) > 32000) + 1e-4 * AUDIO
    events = Runner(Detector(loudness, Task(["a"], "foa", 16000))).predict(audio, 16000).merged()
    assert (events.start.tolist(), events.end.tolist()) == ([2], [3])
