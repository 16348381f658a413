"""Audio classifiers of Hugging Face's transformers as seldzoo taggers."""

from typing import Any

import numpy as np
import torch
import transformers

from seldzoo import UserError
from seldzoo.events.classes import canonical
from seldzoo.inference import Tagger

# Only weights are loaded, and never a repository's own code.
SAFELY: dict[str, Any] = {"trust_remote_code": False}
# With these to choose from too, CLAP can say that a sound is none of the classes.
DISTRACTORS = ("noise", "music", "speech", "an animal", "a machine", "water", "a knock", "a beep")


class Transformers(Tagger):
    """Any audio classifier of transformers, such as AST, or CLAP with classes in words.

    Args:
        model: A name on the Hugging Face hub, which is then downloaded, or a folder.
        classes: For CLAP, what to listen for. `--classes` sets them too.
        prompt: For CLAP, the sentence in which each class stands.
        exclusive: Whether the classes exclude each other. By default unless they are AudioSet's,
            or the model says that it has several labels at once.
        threshold: The score below which a source is `other`; by default 0.5 if exclusive, or 0.2.
    """

    def __init__(
        self,
        model: str,
        classes: tuple[str, ...] = (),
        prompt: str = "This is a sound of {}.",
        exclusive: bool | None = None,
        threshold: float | None = None,
    ) -> None:
        try:
            config = transformers.AutoConfig.from_pretrained(model, **SAFELY)
            self.takes_words = config.model_type == "clap"
            kind: Any = transformers.AutoModelForAudioClassification
            kind = transformers.ClapModel if self.takes_words else kind
            self.network = kind.from_pretrained(model, dtype=torch.float32, **SAFELY).eval()
            self.extractor = transformers.AutoFeatureExtractor.from_pretrained(model, **SAFELY)
            if self.takes_words:
                self._describe(classes, prompt, model)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"{model}: it does not load as an audio classifier ({cause}). Check --tagger.model."
            ) from None
        if not self.takes_words:
            labels = (config.id2label[at] for at in range(config.num_labels))
            self.classes = [canonical(label.replace(",", " ")) for label in labels]
        several = config.problem_type == "multi_label_classification" or len(self.classes) == 527
        self.is_exclusive = not several if exclusive is None else exclusive
        self.threshold = (0.5 if self.is_exclusive else 0.2) if threshold is None else threshold
        self.sample_rate = self.extractor.sampling_rate

    def _describe(self, classes: tuple[str, ...], prompt: str, model: str) -> None:
        asked = {canonical(name): name for name in classes}
        self.classes = [*({canonical(name): name for name in DISTRACTORS} | asked).values()]
        sentences = [prompt.replace("{}", name.replace("_", " ")) for name in self.classes]
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, **SAFELY)
        tokens = tokenizer(sentences, padding=True, return_tensors="pt")
        with torch.no_grad():
            words = self.network.get_text_features(**tokens).pooler_output
            self._words = words * self.network.logit_scale_a.exp()

    @torch.no_grad()
    def _outputs(self, audio: np.ndarray) -> torch.Tensor:
        """CLAP's embedding, or a classifier's logits: (1, n)."""
        inputs = self.extractor(audio, sampling_rate=self.sample_rate, return_tensors="pt")
        if self.takes_words:
            return self.network.get_audio_features(**inputs).pooler_output
        return self.network(**inputs).logits

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        logits = self._outputs(audio) @ self._words.T if self.takes_words else self._outputs(audio)
        return (logits.softmax(1) if self.is_exclusive else logits.sigmoid()).numpy()

    def embed(self, audio: np.ndarray) -> np.ndarray:
        outputs = self._outputs(audio)
        return (outputs - outputs.mean()).numpy()
