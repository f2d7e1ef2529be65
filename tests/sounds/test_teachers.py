"""Teachers against `transformers`' own outputs on small random models, and with real weights."""

import json
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

import kws_tiny
from kws_tiny.audio.files import Fingerprint
from kws_tiny.datasets.inventory import no_inventory
from kws_tiny.datasets.reader import read_recordings
from kws_tiny.datasets.sound_corpus import read_sound_corpus
from kws_tiny.runs.folder import open_run
from kws_tiny.runs.models import SILENCE, UNKNOWN, Inputs
from kws_tiny.support.progress import no_progress
from kws_tiny.synthesis.espeak import espeak
from kws_tiny.tasks.teaching import Teaching, sounds_taught_by, words_taught_by
from kws_tiny.teachers.teacher import Teacher, prepared
from kws_tiny.training.inputs import gather
from kws_tiny.training.sound_material import gather_sounds
from tests.corpora import write_wav
from tests.runs import lively_audio
from tests.sounds.made_up import KINDS, clip, write_sounds
from tools import transcribe_speech

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("transformers"), reason="install the `teacher` extra"),
]
SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
WAVE = SMALL | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 8}
PCM = lively_audio(2, seed=3)


def saved(folder, kind):
    """A random model with the head that its published weights have, and its feature extractor."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    if kind == "whisper":
        sizes = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "encoder_layers": 2}
        sizes |= {"decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
        model = hf.WhisperForConditionalGeneration(hf.WhisperConfig(**sizes))
        extractor = hf.WhisperFeatureExtractor()
    elif kind == "ast":
        model = hf.ASTForAudioClassification(hf.ASTConfig(**SMALL, max_length=256))
        extractor = hf.ASTFeatureExtractor(max_length=256)
    elif kind == "clap":
        audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4}
        audio["num_attention_heads"] = [2] * 4
        config = hf.ClapConfig(text_config=SMALL | {"vocab_size": 64}, audio_config=audio)
        model, extractor = hf.ClapModel(config), hf.ClapFeatureExtractor(truncation="rand_trunc")
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"Ġabcdefghijklmnopqrstuvwxyz"]
        vocabulary = {token: number for number, token in enumerate(tokens)}
        hf.RobertaTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    else:
        name = {"wav2vec2": "Wav2Vec2", "wavlm": "WavLM"}[kind]
        model = getattr(hf, f"{name}ForCTC")(getattr(hf, f"{name}Config")(**WAVE))
        extractor = hf.Wav2Vec2FeatureExtractor()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model.eval().requires_grad_(False), extractor


def statistics(hidden_states):
    layers = np.concatenate(hidden_states)
    return np.concatenate([layers.mean(axis=1), layers.std(axis=1, ddof=1)], axis=1)


@pytest.mark.parametrize("kind", ["wav2vec2", "wavlm", "ast", "whisper"])
def test_embeddings_are_those_of_transformers(kind, tmp_path):
    model, extractor = saved(tmp_path, kind)
    teacher = Teacher(tmp_path)
    # Whisper's own code takes only 30 seconds. A short clip before it must leave no trace.
    audio = np.resize(prepared(PCM), 480_000 if kind == "whisper" else 32_000)
    assert np.isfinite(teacher.embed(PCM[:100])).all()
    inputs = extractor(audio, sampling_rate=16000, return_tensors="pt")
    if kind == "ast":
        expected = model.base_model(**inputs).pooler_output.numpy()
    else:
        encoder = model.model.encoder if kind == "whisper" else model
        expected = statistics(encoder(**inputs, output_hidden_states=True).hidden_states)
    assert teacher.encoder.embed(audio) == pytest.approx(expected, abs=1e-4)


def test_claps_scores_are_those_of_transformers_over_several_prompts(tmp_path):
    import soxr
    import transformers as hf

    from kws_tiny.teachers.searching import PROMPTS

    model, extractor = saved(tmp_path / "clap", "clap")
    write_wav(tmp_path / "a.wav", PCM)
    texts = [each.format("a dog") for each in PROMPTS]
    tokens = hf.AutoTokenizer.from_pretrained(tmp_path / "clap")(
        texts, padding=True, return_tensors="pt"
    )
    audio = soxr.resample(prepared(PCM), 16000, 48000)
    own = model(**tokens, **extractor(audio, sampling_rate=48000, return_tensors="pt"))
    text = own.text_embeds.mean(0)
    cosine = float(own.audio_embeds[0] @ text / text.norm())
    (hit,) = kws_tiny.search("a dog", [tmp_path / "a.wav"], model=tmp_path / "clap").hits
    assert hit.score == pytest.approx((1 + cosine) / 2, abs=1e-4)


@pytest.fixture(scope="module")
def small_whisper(tmp_path_factory):
    saved(folder := tmp_path_factory.mktemp("whisper"), "whisper")
    return folder


def test_only_safetensors_load_and_no_code_of_a_models_own(small_whisper, tmp_path):
    folder = shutil.copytree(small_whisper, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name, key in (("config", "AutoModel"), ("preprocessor_config", "AutoFeatureExtractor")):
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_map": {key: "own.Own"}}))
    assert Teacher(folder).embed(PCM).shape == (3, 64)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(kws_tiny.KwsError, match="knows no text"):
        kws_tiny.search("a dog", [write_sounds(tmp_path / "clips", 1)], model=folder)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(kws_tiny.KwsError, match="safetensors"):
        Teacher(folder)
    (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(kws_tiny.KwsError, match="is a bert model"):
        Teacher(folder)


def test_a_teacher_labels_new_sounds_and_never_a_test_clip(small_whisper, tmp_path):
    data, more = write_sounds(tmp_path / "clips", 5), write_sounds(tmp_path / "more", 4, seed=1)
    corpus = read_sound_corpus(data)
    material = gather_sounds(corpus, Inputs(), KINDS, None, no_progress, no_inventory)
    clips, teaching = (
        material.taught(no_progress),
        Teaching.of(small_whisper, (str(more), str(data))),
    )
    taught, heard, notes = sounds_taught_by(teaching, material, clips, 0, no_progress)
    guesses = [KINDS[each.holds.argmax()] for each in taught[len(clips) :][:12]]
    assert guesses == sorted(KINDS * 4)
    assert len(taught) > len(clips) + 12
    assert len(heard) == 12 and heard.isdisjoint(material.test_fingerprints)
    assert notes[0].startswith("15 unlabelled")


def test_a_teacher_adds_clips_to_each_word(small_whisper, tmp_path):
    data, more = write_sounds(tmp_path / "clips", 12), write_sounds(tmp_path / "more", 1, seed=1)
    labels = (SILENCE, UNKNOWN, *KINDS)
    material = gather(Inputs(data=str(data)), labels, no_progress)
    taught, heard = words_taught_by(
        Teaching.of(small_whisper, (str(more),)), material, 0, no_progress
    )
    assert len(heard) == 3 and taught.key != material.key
    assert set(taught.clip_classes[len(material.clips) :]) >= {2, 3, 4}
    assert len(taught.clips) == len(taught.clip_classes) == len(taught.clip_weights)


def test_train_takes_a_teacher(small_whisper, tmp_path):
    data, more = write_sounds(tmp_path / "clips", 12), write_sounds(tmp_path / "more", 1, seed=1)
    run, options = tmp_path / "run", {"teacher": small_whisper, "unlabelled": [more]}
    result = kws_tiny.train(data=data, out=run, model="dnn", epochs=1, **options)
    assert result.training_clips > 36
    assert kws_tiny.info(run).networks[0].recipe.settings["teacher"] == small_whisper.name
    assert set(map(Fingerprint.of, more.glob("*/*"))) <= open_run(run).fingerprints("trained")


@pytest.mark.parametrize("name", ["openai/whisper-tiny", "wav2vec2"])
def test_real_weights_find_and_save_a_sound_like_an_example(name, tmp_path):
    try:
        Teacher(name)
    except kws_tiny.KwsError as error:
        pytest.skip(str(error))
    rng = np.random.default_rng(0)
    write_wav(tmp_path / "example.wav", clip("whistle", rng))
    parts = [clip(kind, rng, 1.5, 4) for kind in ("hum", "rattle", "whistle", "rattle")]
    write_wav(tmp_path / "long.wav", np.concatenate(parts))
    result = kws_tiny.search(
        None, [tmp_path], like=tmp_path / "example.wav", model=name, top=1, save=tmp_path / "found"
    )
    (hit,) = result.hits
    assert hit.start_s < 10 < hit.end_s
    assert (result.files, len(list((tmp_path / "found").iterdir()))) == (1, 1)


def test_real_weights_transcribe_speech_for_the_encoders_recipe(tmp_path):
    try:
        Teacher("openai/whisper-tiny")
    except kws_tiny.KwsError as error:
        pytest.skip(str(error))
    said = espeak("Please open the window in 7 minutes.", words_per_minute=140)
    write_wav(tmp_path / "untranscribed" / "a.wav", np.pad(said // 2, 8000))
    transcribe_speech.main(tmp_path / "out", [tmp_path / "untranscribed"])
    (transcribed,) = read_recordings(tmp_path / "out").clips
    assert {"open", "window", "seven"} <= set(transcribed.text.lower().split())
