"""What a GPU needs. The meta device has no values, so reading one back to the host fails on it."""

import dataclasses

import built_in
import lightning
import pytest
import torch

import seldzoo
from seldzoo import registry
from seldzoo.models.base import phases
from seldzoo.training.assembly import make_model

SCENES = {"name": "scenes", "minutes": 0.3, "scene": {"duration_s": 3, "same_class_share": 1}}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SMALL = {"resnet-conformer": {"backbone": {"blocks": 1}}, "seld-tcn": {"backbone": {"blocks": 1}}}


@pytest.mark.parametrize("name", sorted(set(built_in.names("models")) - {"srp-phat"}))
def test_a_training_step_stays_on_its_device_and_reads_nothing_back(name):
    data = registry.data.create(
        SCENES | ({"array": "foa"} if name in ("einv2", "spotlight") else {})
    )
    model = make_model({"name": name} | SMALL.get(name, {}), data)
    for stage in phases(model).values():
        spec = stage.data_spec()
        recipe = dataclasses.replace(spec.recipe, chunk_s=max(0.2, stage.task.frame_s))
        batch = next(
            iter(data.batches("train", dataclasses.replace(spec, recipe=recipe, cache=None)))
        )
        loss = stage.to("meta").loss(stage.transfer_batch_to_device(batch, torch.device("meta"), 0))
        loss.backward()
        assert loss.is_meta


def test_recurrent_layers_are_kept_out_of_cuda_autocast(monkeypatch):
    model, asked = registry.models.create("seldnet", task=seldzoo.Task("a", "foa")), []
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    real = torch.autocast
    monkeypatch.setattr(
        torch,
        "autocast",
        lambda kind, enabled: asked.append((kind, enabled)) or real("cpu", enabled=False),
    )
    model.backbone(torch.zeros(1, 8, 4, 256))
    assert asked == [("cuda", False)] * 2


@needs_cuda
@pytest.mark.parametrize("name", ["swift", "dcase-baseline", "hierarchical"])
def test_it_trains_on_a_gpu_and_predicts_there_as_on_a_cpu(name):
    run = seldzoo.fit(name, SCENES, trainer={"max_epochs": 2, "accelerator": "gpu"}, report=False)
    audio, model = torch.randn(1, 8, 48000), seldzoo.load(run.folder)
    expected = model(audio).activity
    torch.testing.assert_close(
        model.cuda()(audio.cuda()).activity.cpu(), expected, atol=0.02, rtol=0
    )


@needs_cuda
def test_batches_for_a_gpu_are_pinned():
    class Look(lightning.Callback):
        def on_train_start(self, trainer, model):
            assert next(iter(trainer.train_dataloader)).targets.active.is_pinned()

    seldzoo.fit("swift", SCENES, trainer={"max_steps": 1, "callbacks": [Look()]}, report=False)
