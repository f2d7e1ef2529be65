"""Mixing in the mel domain, against mixing the audio itself."""

import numpy as np
import pytest

from kws_tiny.audio import augment
from kws_tiny.audio.files import to_pcm
from kws_tiny.frontends import Frontend, LogMel, Micro
from kws_tiny.frontends.log_mel import DB_PER_STEP
from kws_tiny.frontends.registry import parse_frontend
from kws_tiny.training.band_levels import features_of_levels
from kws_tiny.training.feature_bank import REFERENCE_RMS, bank_frames, random_rows
from kws_tiny.training.mixing import Acoustics, Mixer, can_mix

RNG = np.random.default_rng(0)
SPEECH, NOISE = (augment.coloured_noise(RNG, 48000, slope) * REFERENCE_RMS for slope in (1, 1))
# Half of each row has the voice, and half is a pause.
VOICE = SPEECH * (np.arange(len(SPEECH)) < len(SPEECH) // 2)
ONLY_NOISE = {"talk_share": 0, "music_share": 0, "noise_share": 1, "hiss_share": 0}


def mixed(rows=400, quiet=None, **acoustics):
    voice, noise = bank_frames([VOICE, NOISE])
    mixer = Mixer([noise] * 3, Acoustics(**acoustics))
    return mixer(np.stack([voice[::2]] * rows), np.random.default_rng(1), quiet)


def contrast_db(features):
    """How far the voice stands above the pause, in the lower bands."""
    lower = features[..., :20].astype(float)
    return DB_PER_STEP * (lower[..., :70, :].mean() - lower[..., 80:, :].mean())


@pytest.mark.parametrize("snr_db", [0, 10, 20])
def test_a_mixture_of_features_is_that_of_the_audio(snr_db):
    (expected,) = bank_frames([VOICE + NOISE * augment.gain_factor(-snr_db)])
    mixture = mixed(**ONLY_NOISE, sound_snr_db=(snr_db, snr_db), band_limit_share=0)
    assert contrast_db(mixture.features) == pytest.approx(contrast_db(expected[::2]), abs=1)
    assert not mixture.has_talk.any()


def test_talk_is_reported_for_the_rows_that_have_it():
    mixture = mixed(talk_share=0.5, music_share=0, noise_share=0, hiss_share=0)
    is_audible = mixture.features[:, 80:, 5:15].mean(axis=(1, 2)) > -100
    np.testing.assert_array_equal(mixture.has_talk, is_audible)
    assert 150 < is_audible.sum() < 250


def test_a_quiet_row_gets_no_background_and_the_others_keep_theirs():
    quiet, acoustics = np.arange(400) % 2 == 0, {"talk_share": 1, "hiss_share": 0}
    usual, mixture = mixed(**acoustics), mixed(quiet=quiet, **acoustics)
    np.testing.assert_array_equal(mixture.has_talk, ~quiet)
    np.testing.assert_array_equal(mixture.features[~quiet], usual.features[~quiet])
    assert mixture.features[quiet, 80:, 5:15].mean(axis=(1, 2)).max() < -100


def test_a_band_limit_takes_away_the_highest_bands():
    whole, limited = (mixed(**ONLY_NOISE, band_limit_share=share).features for share in (0, 1))
    loss_db = DB_PER_STEP * (whole - limited).mean(axis=(0, 1))
    assert loss_db[-1] > 30
    assert abs(loss_db[15]) < 1


def test_rows_keep_within_the_bank_and_the_tempo():
    rows = random_rows(np.random.default_rng(0), 1000, 200, 101, (0.7, 1.2))
    assert 0 <= rows.min() < rows.max() < 1000
    tempo = (rows[:, -1] - rows[:, 0]) % 1000 / 200
    assert 0.69 <= tempo.min() < 0.75 < 1.15 < tempo.max() <= 1.2


def test_only_the_banks_own_features_are_mixed():
    frontends = (LogMel(hop_samples=320), LogMel(hop_samples=384), parse_frontend("micro-speech"))
    assert [can_mix(each) for each in (Micro(), *frontends)] == [True, True, False, False]


@pytest.mark.parametrize("gain_db", [-30, 0, 10])
def test_levels_give_the_features_of_the_micro_front_end(gain_db):
    bursts = SPEECH * (np.arange(len(SPEECH)) % 12000 > 9000)
    audio = (bursts + 0.05 * NOISE) * augment.gain_factor(gain_db)
    (levels,) = bank_frames([audio], Micro())
    (features,) = features_of_levels(Micro(), levels[None].astype(np.float32))
    # The front end itself starts with no estimate of the noise.
    expected = Frontend(Micro()).features(to_pcm(audio))[150:]
    assert expected.std() > 40
    assert abs(features[150:] - expected).mean() < 2.5
