"""Runs the audio encoders of `transformers`, from safetensors and with none of their own code."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch
import transformers

from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.support.errors import KwsError

_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_WHISPER_STEP_SAMPLES, _MOST_TOKENS = 320, 200


class Encoder:
    """Takes one clip at a time, as float samples at 16 kHz with a full scale of 1."""

    def __init__(self, folder: Path, model_class: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            with warnings.catch_warnings(action="ignore"):  # AST's own filter bank draws one.
                self.extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **_LOCAL)
            self.model, loading = getattr(transformers, model_class).from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **_LOCAL,
            )
        except Exception as error:  # A damaged folder raises errors of many libraries.
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise KwsError(f"The teacher in {folder} cannot be loaded: {cause}") from None
        # A speech encoder's mask is of use only in its own training.
        if missing := [key for key in loading["missing_keys"] if "masked_spec" not in key]:
            raise KwsError(f"The teacher in {folder} lacks weights, such as {min(missing)}.")
        self.folder = folder

    def inputs(self, audio: np.ndarray, **options: object) -> Any:
        rate_hz = self.extractor.sampling_rate
        audio = (
            audio if rate_hz == SAMPLE_RATE_HZ else soxr.resample(audio, SAMPLE_RATE_HZ, rate_hz)
        )
        return self.extractor(audio, sampling_rate=rate_hz, return_tensors="pt", **options)

    def layers(self, audio: np.ndarray) -> Any:
        """The outputs of the layers to learn from, shaped (layers, moments, width)."""
        outputs = self.model(self.inputs(audio).input_values, output_hidden_states=True)
        return torch.cat(outputs.hidden_states)

    def embed(self, audio: np.ndarray) -> np.ndarray:
        """Each layer's mean over time, and its deviation if it has several moments."""
        with torch.inference_mode():
            layers = self.layers(audio)
            deviations = [layers.std(dim=1)] if layers.shape[1] > 1 else []
            return torch.cat([layers.mean(dim=1), *deviations], dim=1).numpy()


class Whisper(Encoder):
    """Its encoder expects 30 seconds. With its table of positions cut short, it takes any less."""

    def __init__(self, folder: Path, model_class: str) -> None:
        super().__init__(folder, model_class)
        self.model = self.model.encoder
        self._positions = self.model.embed_positions.weight.detach()

    def layers(self, audio: np.ndarray) -> Any:
        steps = min(len(audio) // _WHISPER_STEP_SAMPLES, len(self._positions))
        features = self.inputs(audio, max_length=steps * _WHISPER_STEP_SAMPLES).input_features
        self.model.config.max_source_positions = steps
        self.model.embed_positions = torch.nn.Embedding.from_pretrained(self._positions[:steps])
        return torch.cat(self.model(features, output_hidden_states=True).hidden_states)


class Transcriber(Encoder):
    """Whisper with its decoder. Its transcripts let untranscribed English train an encoder."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "WhisperForConditionalGeneration")
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_LOCAL)
        # Without digits, Whisper spells numbers as they were said.
        self._suppressed = self.model.generation_config.suppress_tokens + [
            number
            for text, number in self._tokenizer.get_vocab().items()
            if set(text) & set("0123456789$%") and not text.startswith("<|")
        ]

    def transcribe(self, audio: np.ndarray) -> str:
        """The words in up to 30 seconds."""
        with torch.inference_mode():
            (tokens,) = self.model.generate(
                self.inputs(audio).input_features,
                language="en",
                max_new_tokens=_MOST_TOKENS,
                suppress_tokens=self._suppressed,
            )
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True)).strip()


class Tagger(Encoder):
    """It was trained to name sounds, so what its own classifier reads is what matters."""

    def layers(self, audio: np.ndarray) -> Any:
        return self.model(**self.inputs(audio)).pooler_output[None]


class Clap(Encoder):
    """It places audio and text in one space."""

    def layers(self, audio: np.ndarray) -> Any:
        inputs = self.inputs(audio)
        if "is_longer" in inputs:  # Its extractor marks one clip of a batch as long, at random.
            inputs["is_longer"][:] = False
        pooled = self.model.audio_model(**inputs).pooler_output
        return torch.nn.functional.normalize(self.model.audio_projection(pooled), dim=-1)[None]

    def embed_texts(self, texts: list[str]) -> np.ndarray:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder, **_LOCAL)
        longest = self.model.config.text_config.max_position_embeddings - 2
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=longest, return_tensors="pt"
        )
        with torch.inference_mode():
            pooled = self.model.text_model(tokens.input_ids, tokens.attention_mask).pooler_output
            return torch.nn.functional.normalize(self.model.text_projection(pooled), dim=-1).numpy()


_BY_ARCHITECTURE: dict[str, tuple[type[Encoder], str]] = {
    "audio-spectrogram-transformer": (Tagger, "ASTModel"),
    "whisper": (Whisper, "WhisperModel"),
    "wav2vec2": (Encoder, "Wav2Vec2Model"),
    "wavlm": (Encoder, "WavLMModel"),
    "clap": (Clap, "ClapModel"),
}


def load_encoder(folder: Path, architecture: str) -> Encoder:
    kind, model_class = _BY_ARCHITECTURE[architecture]
    return kind(folder, model_class)
