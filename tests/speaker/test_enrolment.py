import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import kws_tiny
from kws_tiny.audio.files import read_audio, to_pcm
from kws_tiny.evaluation.conditions import SHARED_CHANNEL
from kws_tiny.evaluation.speakers import under
from kws_tiny.runs.folder import open_run
from kws_tiny.speaker.backend import model_id
from kws_tiny.speaker.embedder import Embedder
from kws_tiny.speaker.profiles import read_profiles
from kws_tiny.support.errors import KwsAdvice, KwsError
from tests.corpora import kws, kws_json, write_wav
from tests.speaker.voices import VOICES, takes_of


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    return {name: takes_of(name, folder, 5) for name in VOICES}


@pytest.fixture
def profiles(takes, tmp_path):
    kws_tiny.enroll("speaker", takes["anna"][:3], name="Änna", profiles=tmp_path / "voices")
    return tmp_path / "voices"


def test_the_enrolled_are_named_and_others_are_strangers(takes, profiles):
    def verified(name):
        return kws_json("verify", "speaker", takes[name][4], "--profiles", profiles)

    alone = verified("ben")
    kws_json("enroll", "speaker", *takes["ben"][:4], "--name", "Ben", "--profiles", profiles)
    assert [verified(name)["speaker"] for name in VOICES] == ["Änna", "Ben", None]
    assert alone["speaker"] is None
    assert alone["threshold"] < verified("ben")["threshold"]
    assert kws_json("forget", "BEN", "--profiles", profiles)["speakers"] == ["Änna"]
    assert kws("verify", "speaker", takes["ben"][4], "--profiles", profiles)[1].startswith(
        "stranger"
    )


def test_a_profile_is_private_versioned_and_too_small_for_audio(profiles):
    assert stat.S_IMODE(profiles.stat().st_mode) == 0o600
    assert json.loads(profiles.read_text())["format_version"] == 1
    assert profiles.stat().st_size < 1000


@pytest.mark.parametrize(
    "reason", ["silent", "too short", "too noisy", "clipped", "odd", "repeats"]
)
def test_a_bad_take_is_named_with_its_reason(takes, tmp_path, reason):
    good, rng = read_audio(takes["anna"][3]), np.random.default_rng(0)
    bad = {
        "silent": rng.normal(0, 2, 16000),
        "too short": np.pad(rng.normal(0, 3000, 900), 8000),
        "too noisy": good + rng.normal(0, 2 * good.std(), len(good)),
        "clipped": good * 30.0,
        "odd": read_audio(takes["ben"][0]),
        "repeats": read_audio(takes["anna"][0]),
    }[reason]
    files = [*takes["anna"][:2], write_wav(tmp_path / "bad.wav", to_pcm(bad))]
    with pytest.raises(KwsError, match=rf"bad\.wav (is )?{reason}"):
        kws_tiny.enroll("speaker", files, name="Anna", profiles=tmp_path / "voices")
    assert not (tmp_path / "voices").exists()
    result = kws_tiny.enroll(
        "speaker", [*files, takes["anna"][2]], name="Anna", profiles=tmp_path / "voices"
    )
    assert (result.takes, [each.file for each in result.rejected]) == (3, [str(files[2])])


def test_nothing_is_replaced_unasked(takes, profiles, tmp_path):
    before, other = profiles.read_bytes(), shutil.copy(takes["ben"][4], tmp_path)
    with pytest.raises(KwsError, match="--overwrite"):
        kws_tiny.enroll("speaker", takes["ben"][:3], name="änna", profiles=profiles)
    with pytest.raises(KwsError, match="no file of kws-tiny's"):
        kws_tiny.enroll("speaker", takes["ben"][:3], name="Ben", profiles=other)
    assert profiles.read_bytes() == before
    assert read_audio(tmp_path / "4.wav").any()


def test_people_who_enrol_at_once_are_all_kept(takes, tmp_path):
    def enroll(number):
        return kws_tiny.enroll("speaker", takes["anna"][:3], name=str(number), profiles=tmp_path)

    with ThreadPoolExecutor(4) as pool:
        assert max(len(each.speakers) for each in pool.map(enroll, range(16))) == 16
    with pytest.raises(KwsError, match="the most it can"):
        enroll(16)


def test_another_model_refuses_the_profiles(takes, profiles, tmp_path):
    run = replace(open_run("speaker"), folder=tmp_path / "other")
    scoring = "centred" if run.speaker.scoring == "cosine" else "cosine"
    run.with_speaker(run.speaker.with_changes(scoring=scoring), {}).save()
    with pytest.raises(KwsError, match="Another speaker model"):
        kws_tiny.verify(run.folder, takes["anna"][4], profiles=profiles)


def test_silence_around_a_take_and_its_loudness_change_nothing(takes):
    embedder, pcm = Embedder(open_run("speaker")), np.pad(read_audio(takes["anna"][0]), 640) // 2
    expected = embedder.embed(pcm)[0]
    assert len(set(expected)) > 20
    for changed in (np.pad(pcm, (320 * 7, 12345)), np.pad(pcm, (320 * 500, 0)), 2 * pcm):
        np.testing.assert_allclose(embedder.embed(changed)[0], expected, atol=1)


def in_the_kitchen(paths, folder):
    return [
        write_wav(folder / path.name, under(SHARED_CHANNEL, read_audio(path), number))
        for number, path in enumerate(paths)
    ]


def test_takes_from_another_place_extend_a_profile(takes, tmp_path):
    gains = []
    for voice, own in takes.items():
        profiles, kitchen = tmp_path / voice, in_the_kitchen(own, tmp_path / "kitchen" / voice)
        kws_tiny.enroll("speaker", own[:3], name="Änna", profiles=profiles)
        before = kws_tiny.verify("speaker", kitchen[4], profiles=profiles).score
        result = kws_json(
            "enroll", "speaker", *kitchen[:4], "--name", "änna", "--add", "--profiles", profiles
        )
        assert (result["speakers"], result["takes"]) == (["Änna"], 4)
        there, here = (
            kws_tiny.verify("speaker", each[4], profiles=profiles) for each in (kitchen, own)
        )
        assert there.speaker == here.speaker == "Änna"
        assert read_profiles(profiles).speakers[0].places == 2
        gains.append(there.score - before)
    # A voice that scores well in the kitchen already has nothing to gain.
    assert np.mean(gains) > 0.3


def test_another_persons_takes_extend_no_profile(takes, profiles):
    def refused(name, message, **options):
        before = profiles.read_bytes()
        with pytest.raises(KwsError, match=message):
            kws_tiny.enroll(
                "speaker", takes["ben"][2:], name=name, profiles=profiles, add=True, **options
            )
        assert profiles.read_bytes() == before

    refused("Änna", "too little like Änna")
    refused("Ben", "has no Ben")
    refused("Änna", "either --add", overwrite=True)
    kws_tiny.enroll("speaker", takes["ben"][:3], name="Ben", profiles=profiles)
    refused("Änna", "like Ben, not like Änna")


def test_profiles_of_the_earlier_model_keep_it_until_everyone_enrols_again(takes, tmp_path):
    old, new = (model_id(open_run(name)) for name in ("speaker-v1", "speaker"))
    path = tmp_path / "voices"
    kws_tiny.enroll("speaker-v1", takes["anna"][:3], name="Anna", profiles=path)
    kws_tiny.cascade("marvin", speaker="speaker-v1", out=tmp_path / "earlier")
    with pytest.warns(KwsAdvice, match="enrol everyone again") as advice:
        kws_tiny.enroll("speaker", takes["ben"][:3], name="Ben", profiles=path)
        assert kws_tiny.verify("speaker", takes["ben"][4], profiles=path).speaker == "Ben"
        kws_tiny.cascade("marvin", profiles=path, out=tmp_path / "run")
    assert len(advice) == 3
    assert read_profiles(path).model == model_id(open_run(tmp_path / "run")) == old != new
    kws_tiny.forget("Ben", profiles=path)
    kws_tiny.enroll("speaker", takes["anna"][:3], name="Anna", profiles=path, overwrite=True)
    kws_tiny.cascade(tmp_path / "earlier", profiles=path, out=tmp_path / "later")
    assert read_profiles(path).model == model_id(open_run(tmp_path / "later")) == new
