"""Puts a gate before a run, and a second stage and checks of the voice after it."""

from pathlib import Path

from kws_tiny.frontends import SAMPLE_RATE_HZ, FrontendSettings
from kws_tiny.pipeline.bundle import build_bundle
from kws_tiny.runs.combine import with_liveness_model, with_second_stage, with_speaker_model
from kws_tiny.runs.folder import Run, open_run
from kws_tiny.runs.manifest import LONGEST_HANGOVER_MS, Gate
from kws_tiny.speaker.profiles import (
    Profiles,
    made_by,
    model_for,
    profiles_file,
    profiles_in,
    read_profiles,
)
from kws_tiny.support.errors import KwsError


def _gate_for(frontend: FrontendSettings) -> Gate:
    """A gate that closed sooner would leave the last sound in the front end's noise estimate."""
    settling_ms = frontend.settling_frames * frontend.hop_samples * 1000 // SAMPLE_RATE_HZ
    return Gate(hangover_ms=max(Gate().hangover_ms, min(settling_ms, LONGEST_HANGOVER_MS)))


def _with_people(run: Run, enrolled: Profiles, path: Path) -> Run:
    if not enrolled.speakers:
        raise KwsError(
            f"Nobody is enrolled in {path}, so the speaker check would accept everyone. "
            "`kws enroll` adds someone. For firmware that enrols by itself, give only --speaker, "
            "and a run without profiles."
        )
    run = with_speaker_model(run, model_for(run, enrolled))
    return run.with_speaker(run.speaker, {"profiles": made_by(run, enrolled, path).to_bytes()})


def assemble_cascade(
    model: str | Path,
    second: str | Path | None,
    *,
    gate: bool,
    speaker: str | Path | None,
    profiles: str | Path | None,
    liveness: str | Path | None = None,
) -> Run:
    """The untuned cascade. It still has the folder of `model`, so that errors name that run.

    A personalised run keeps its people, unless `profiles` names others.
    """
    first = open_run(model)
    first.require_quantized()
    run, copied = (
        first.with_parts(gate=_gate_for(first.manifest.frontend) if gate else None, duty=None),
        [first],
    )
    if second:
        copied.append(open_run(second))
        run = with_second_stage(run, copied[-1])
    if liveness:
        copied.append(open_run(liveness))
        run = with_liveness_model(run, copied[-1])
    if speaker or (profiles and not run.manifest.speaker):
        copied.append(open_run(speaker or "speaker"))
        run = with_speaker_model(run, copied[-1])
    if profiles:
        run = _with_people(run, read_profiles(profiles_file(profiles)), Path(profiles))
    elif first.manifest.is_personal:
        run = _with_people(run, profiles_in(first), first.folder)
    if not (run.manifest.gate or run.manifest.verifiers):
        raise KwsError(
            "Without the gate, name a second stage, --speaker, --profiles or --liveness."
        )
    build_bundle(run)  # A run that cannot build should fail before it is tuned.
    return run.made_of(copied)
