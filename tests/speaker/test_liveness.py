"""`kws train-liveness`, its verifier, and `kws trials --spoof`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

import kws_tiny
from kws_tiny.audio.files import read_audio, to_pcm
from kws_tiny.datasets.clips import Clip
from kws_tiny.datasets.replays import read_protocols, with_held_out
from kws_tiny.device import connect
from kws_tiny.frontends import Frontend
from kws_tiny.pipeline.bundle import build_bundle
from kws_tiny.pipeline.detector import HostDetector
from kws_tiny.pipeline.verifiers import liveness
from kws_tiny.reports.liveness import render_liveness
from kws_tiny.reports.speakers import trial_tables
from kws_tiny.runs.configuration import with_thresholds
from kws_tiny.runs.folder import open_run
from kws_tiny.speaker.liveness import LivenessScorer, speech_windows
from kws_tiny.support.errors import KwsAdvice, KwsError
from tests.corpora import write_wav
from tests.speaker.voices import VOICES, take, takes_of
from tools import speaker_figures


def replayed(pcm):
    """Through a small loudspeaker, which has no bass."""
    return to_pcm(signal.sosfilt(signal.butter(3, 500, "high", fs=16000, output="sos"), pcm))


def in_a_row(takes):
    pause = np.random.default_rng(0).normal(0, 8, 24000).astype(np.int16)
    return np.concatenate([*(part for each in takes for part in (pause, each)), pause])


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for number, variant in enumerate(("f1", "m1", "f2", "m2", "f4", "m4")):
        takes = [take(f"en-us+{variant}", 30 + 8 * number, at) for at in range(5)]
        for kind, heard in (("live", takes), ("replayed", map(replayed, takes))):
            recording = write_wav(folder / "memo.wav", in_a_row(heard))
            kws_tiny.record(
                "marvin", out=folder, speaker=variant, recording=recording, liveness=kind
            )
    return folder


@pytest.fixture(scope="module")
def trained(pairs):
    folders = {kind: pairs / kind for kind in ("live", "replayed")}
    return kws_tiny.train_liveness(**folders, out=pairs / "run", epochs=3)


def test_a_model_learns_from_recorded_pairs_and_is_tested_on_an_unseen_speaker(trained):
    assert (trained.training_recordings, trained.test.live, trained.test.replayed) == (40, 5, 5)
    assert trained.has_unseen_speakers and trained.test.eer == 0
    assert trained.test.replays_accepted == 0
    assert "1 unseen speaker." in render_liveness(trained)
    assert "--liveness" in kws_tiny.info(trained.run).next_step.command
    with pytest.raises(KwsError, match="is a liveness model"):
        kws_tiny.cascade(trained.run, out=Path(trained.run).parent / "wrong")


def test_silence_around_the_speech_changes_no_window():
    frontend, pcm = Frontend(open_run("speaker").manifest.frontend), take(*VOICES["ben"], 0)
    for speech in (pcm, np.tile(pcm, 3)):
        plain, padded = (
            speech_windows(frontend.features(np.pad(speech, 320 * hops)), 40) for hops in (0, 37)
        )
        assert len(np.unique(plain)) > 50 and (len(plain) > 1) == (speech is not pcm)
        np.testing.assert_array_equal(plain, padded)


@pytest.fixture(scope="module")
def chain(trained, tmp_path_factory):
    """With a threshold midway, since the stored one refuses some live words by design."""
    out, run = tmp_path_factory.mktemp("chain"), open_run(trained.run)
    scorer, frontend = LivenessScorer(run), Frontend(run.manifest.frontend)
    pcm = take(*VOICES["ben"], 9)
    middle = np.mean([scorer(frontend.features(each)).mean() for each in (pcm, replayed(pcm))])
    kws_tiny.cascade("marvin", speaker="speaker", liveness=trained.run, out=out)
    run = open_run(out)
    run = run.with_liveness(run.liveness.with_changes(threshold=int(middle)), {})
    run = with_thresholds(run, {"": 0.2})
    run.save()
    return run


@pytest.fixture(scope="module")
def attempts():
    takes = [take(*VOICES[name], number) for name in ("anna", "ben") for number in range(8)]
    return in_a_row([*takes, *map(replayed, takes)])


def test_the_verifier_rejects_replays_and_scores_as_the_host_does(chain, attempts):
    assert [each.kind for each in chain.manifest.verifiers] == ["liveness", "speaker"]
    bundle = build_bundle(chain.with_parts(gate=None))
    output, frames = HostDetector(bundle).process(attempts), Frontend(chain.manifest.frontend)
    assert len(output.triggers) >= 20
    for each in output.triggers:
        is_replay = each.sample_index > len(attempts) // 2
        assert each.verdict == liveness.Part.verdict * is_replay
    features, scorer = frames.features(attempts), LivenessScorer(chain)
    ends = [chain.manifest.frontend.frames_in(each.sample_index) for each in output.triggers]
    recent = bundle.pipeline.verifiers[0].recent_frames
    host = [scorer(features[end - recent : end]) for end in ends]
    assert np.concatenate(host).tolist() == output.scores[1][:, 0].tolist()


@pytest.mark.slow
def test_the_whole_chain_decides_as_the_host_on_a_cortex_m4(chain, attempts):
    expected = HostDetector(build_bundle(chain)).process(attempts)
    assert len(expected.triggers) >= 20
    with connect(chain, board="qemu-m4") as device:
        assert device.process(attempts).equals(expected)
    assert kws_tiny.budget(chain.folder, estimate=True).boards


def test_spoofs_are_tried_against_their_victim_or_else_everyone(chain, tmp_path):
    for name in ("anna", "ben"):
        takes_of(name, tmp_path / "people", 4)
    for number in range(4, 7):
        write_wav(tmp_path / "copies" / "anna" / f"{number}.wav", take(*VOICES["anna"], number))
        write_wav(tmp_path / "copies" / f"{number}.wav", take(*VOICES["cleo"], number))
        write_wav(
            tmp_path / "played" / "ben" / f"{number}.wav", replayed(take(*VOICES["ben"], number))
        )
    result = kws_tiny.trials("speaker", data=tmp_path / "people", spoof=tmp_path / "copies")
    assert list(result.spoofs.recordings.values()) == [3, 3]
    assert list(result.spoofs.passed.values()) == [1, 0]
    assert trial_tables(result)[-1][2][0] == ["of an enrolled speaker", "3", "100.0%", "-"]
    for spoof, share in (("played", 0), ("people/ben", 1)):
        checked = kws_tiny.trials(chain.folder, data=tmp_path / "people", spoof=tmp_path / spoof)
        assert checked.spoofs.passed_with_liveness == {"of an enrolled speaker": share}


def test_protocols_name_the_speakers_and_the_test(tmp_path):
    for name in ("T_1", "T_2", "D_1"):
        write_wav(tmp_path / "audio" / f"{name}.wav", np.zeros(100, np.int16))
    train, test = tmp_path / "PA.cm.train.trn.txt", tmp_path / "V2_dev.trl.txt"
    train.write_text("P1 T_1 aaa - bonafide\nP2 T_2 aaa AB spoof\nP2 T_3 aaa AB spoof\n")
    test.write_text("D_1.wav genuine M11 S06 - - -\n")
    with pytest.warns(KwsAdvice, match="1 recordings of PA.cm.train"):
        clips = read_protocols([train, test], tmp_path / "audio")
    assert [(each.speaker, each.word, each.split) for each in clips] == [
        ("P1", "live", "train"),
        ("P2", "replayed", "train"),
        ("M11", "live", "test"),
    ]
    train.write_text("T_1 yes\n")
    with pytest.raises(KwsError, match="line 1"):
        read_protocols([train], tmp_path / "audio")


@pytest.mark.parametrize("people", [1, 2, 3, 20])
def test_every_split_has_both_kinds_and_speakers_stay_in_one_if_they_can(people):
    clips = [
        Clip(Path(kind, f"{number}.wav"), kind, f"p{number % people}")
        for kind in ("live", "replayed")
        for number in range(40)
    ]
    clips = with_held_out(clips)
    assert len({(each.word, each.split) for each in clips}) == 6
    assert (len({(each.speaker, each.split) for each in clips}) == people) == (people >= 3)


def test_examples_that_cannot_teach_are_refused(pairs, tmp_path):
    few = write_wav(tmp_path / "a.wav", read_audio(next(pairs.glob("replayed/*/*.wav"))))
    for other, message in ((pairs / "live", "both as live and as replayed"), (few, "1 replayed")):
        with pytest.raises(KwsError, match=message):
            kws_tiny.train_liveness(live=pairs / "live", replayed=other, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_asvspoofs_files_decode_although_libflac_refuses_them(real_data):
    paths = sorted(real_data.glob("more/asvspoof/**/PA_T_*.flac"))[:40]
    if not paths:
        pytest.skip("KWS_TEST_DATA holds no more/asvspoof")
    assert [len(read_audio(each)) for each in paths] == [soundfile.info(p).frames for p in paths]


@pytest.mark.slow
def test_it_tells_asvspoofs_replays_by_unseen_speakers(real_data, tmp_path):
    if not (folder := real_data / "more" / "asvspoof").is_dir():
        pytest.skip("KWS_TEST_DATA has no more/asvspoof")
    with pytest.warns(KwsAdvice, match="are not in"):
        test = speaker_figures.liveness(folder, tmp_path)["test"]
    assert test["live"] == test["replayed"] == 150
    assert test["eer"] <= 0.2
