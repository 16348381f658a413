"""On tiny models with random weights, held to what transformers' own pipelines give."""

import numpy as np
import pytest
import soundfile
import tokenizers
import torch
import transformers as hf

import seldzoo
from seldzoo.cli import main
from seldzoo.scenes.banks import EMBEDDED

SMALL = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VOICE = soundfile.read(EMBEDDED / "sounds/test/speech/cori00.ogg", dtype="float32")[0]


@pytest.fixture(scope="module")
def ast(tmp_path_factory):
    torch.manual_seed(0)
    folder, labels = (
        tmp_path_factory.mktemp("ast"),
        {0: "Dog", 1: "Baby cry, infant cry", 2: "Rain"},
    )
    config = hf.ASTConfig(hidden_size=8, id2label=labels, initializer_range=0.5, **SMALL)
    hf.ASTForAudioClassification(config).save_pretrained(folder)
    hf.ASTFeatureExtractor().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def clap(tmp_path_factory):
    torch.manual_seed(0)
    folder, words = tmp_path_factory.mktemp("clap"), ["[UNK]", "[PAD]", "kettle", "door", "slam"]
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4}
    config = hf.ClapConfig(
        text_config={"hidden_size": 8, "vocab_size": 8, "initializer_factor": 20.0, **SMALL},
        audio_config={"num_attention_heads": [1] * 4, **audio},
        projection_dim=8,
    )
    model = hf.ClapModel(config)
    for weight in model.text_model.parameters():
        torch.nn.init.normal_(weight)
    model.save_pretrained(folder)
    hf.ClapFeatureExtractor(truncation="rand_trunc").save_pretrained(folder)
    splitter = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]")
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=splitter, pad_token="[PAD]").save_pretrained(folder)
    return str(folder)


def test_a_classifier_scores_as_its_pipeline_does(ast):
    tagger = seldzoo.registry.taggers.create("transformers", model=ast)
    expected = {
        each["label"]: each["score"] for each in hf.pipeline("audio-classification", ast)(VOICE)
    }
    assert tagger.classes == ["dog", "baby_cry_infant_cry", "rain"]
    wanted = [expected[label] for label in ("Dog", "Baby cry, infant cry", "Rain")]
    np.testing.assert_allclose(tagger(VOICE)[0], wanted, atol=1e-5)


def test_clap_scores_as_its_pipeline_does(clap):
    tagger = seldzoo.registry.taggers.create("transformers", model=clap, classes=["kettle", "door"])
    pipeline = hf.pipeline("zero-shot-audio-classification", clap)
    expected = {
        each["label"]: each["score"] for each in pipeline(VOICE, candidate_labels=tagger.classes)
    }
    assert abs(expected["kettle"] - expected["door"]) > 1e-3
    np.testing.assert_allclose(tagger(VOICE)[0], [*map(expected.get, tagger.classes)], atol=1e-4)


def test_predict_gives_clap_its_classes_in_words(clap, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.outer(np.pad(VOICE, 8000), [1, 0.6, 0, 0.8]), 16000)
    line = f"predict {tmp_path}/a.wav --array foa --out {tmp_path}/out --classes kettle,door_slam"
    options = f"--tagger transformers --tagger.model {clap} --tagger.threshold 0"
    assert main(f"{line} {options}".split()) == 0
    labels = set(seldzoo.read_events(tmp_path / "out/a.csv").label)
    assert labels and labels <= {"kettle", "door_slam"}


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(seldzoo.UserError, match="does not load"):
        seldzoo.registry.taggers.create("transformers", model=str(tmp_path))
