"""Estimates and verdicts against linked images. `python -m tools.fit_budget` renews the fit."""

from itertools import islice
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from kws_tiny.budgeting.allowance import WHOLE_CHIP
from kws_tiny.budgeting.catalogue import Part
from kws_tiny.budgeting.estimate import estimate_firmware
from kws_tiny.budgeting.measure import bundle_of, measure_firmware
from kws_tiny.budgeting.sizes import bundle_without_models
from kws_tiny.budgeting.targets import BudgetTarget
from kws_tiny.budgeting.verdict import all_met, part_demands
from kws_tiny.device.application import build_application
from kws_tiny.device.boards import Region, emulated_board, open_board
from kws_tiny.device.engines import open_engine
from kws_tiny.device.image import DoesNotFit
from kws_tiny.models import ARCHITECTURES
from kws_tiny.pipeline.bundle import build_bundle
from kws_tiny.runs.folder import shipped_models
from kws_tiny.targets import TARGETS
from kws_tiny.workflows.budget import budget, open_model
from kws_tiny.workflows.profile import profile
from tests.runs import random_run
from tools.budget_models import HELD_OUT_SEED, linked_runs, seeded_models
from tools.check_budget import TOLERANCES, errors_of

CORES = list(TARGETS)
ONE_FOR_EACH_KERNEL_FAMILY = ["cortex-m0", "cortex-m4", "cortex-m55", "rv32imc"]


def held_out(count):
    return [model for _, model in islice(seeded_models(HELD_OUT_SEED), count)]


def smallest_kb_that_fits(model, firmware, memory):
    roomy = BudgetTarget("", Part(core=firmware.core, ram_kb=1, flash_kb=1))
    return part_demands(roomy, model, firmware, WHOLE_CHIP)[memory].needed / 1024


def check(model, core):
    errors = errors_of(model, core)
    assert {key: error for key, error in errors.items() if abs(error) > TOLERANCES[key]} == {}

    # The smallest chip that gets a "fits" must link, and one with 10% to spare must get it.
    estimate = estimate_firmware(model, "compiled", core)
    measured = measure_firmware(model, estimate, core, None, None)
    board, bundle = emulated_board(core), bundle_of(model, open_engine("compiled", core))
    tight = {
        memory: Region(
            start=getattr(board, memory).start,
            bytes=int(1024 * smallest_kb_that_fits(model, estimate, memory)),
        )
        for memory in ("ram", "flash")
    }
    build_application(bundle, board.model_copy(update=tight))
    assert measured.ram_bytes <= tight["ram"].bytes
    spare = Part(
        core=core,
        ram_kb=measured.ram_bytes / 0.9 / 1024,
        flash_kb=measured.flash_bytes / 0.9 / 1024,
    )
    assert all_met(part_demands(BudgetTarget("", spare), model, estimate, WHOLE_CHIP))


@pytest.mark.parametrize("core", ONE_FOR_EACH_KERNEL_FAMILY)
def test_all_the_work_of_unseen_graphs_has_a_cost(core):
    for model in held_out(12):
        assert estimate_firmware(model, "compiled", core).instructions > 0


@pytest.mark.parametrize("core, index", [("cortex-m4", 1), ("cortex-m0plus", 2), ("cortex-m55", 4)])
def test_a_few_unseen_graphs(core, index):
    check(held_out(5)[index], core)


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_thirty_unseen_graphs_shared_among_the_cores(core):
    """`python -m tools.check_budget` tries every graph on every core."""
    for model in held_out(30)[CORES.index(core) :: len(CORES)]:
        check(model, core)


@pytest.mark.slow
@pytest.mark.parametrize("model", [*ARCHITECTURES, *shipped_models()])
def test_our_models(model):
    check(open_model(model), "cortex-m4")


@pytest.mark.slow
@pytest.mark.parametrize("core", ONE_FOR_EACH_KERNEL_FAMILY)
def test_public_models(peer_models, core):
    paths = sorted(peer_models.glob("*.tflite"))
    assert paths
    for path in paths:
        check(open_model(path), core)


@pytest.mark.slow
def test_public_models_on_tflite_micro(peer_models, tflm_dir):
    for path in sorted(peer_models.glob("*.tflite")):
        errors = errors_of(open_model(path), "cortex-m4", tflm_dir)
        assert all(abs(errors[key]) <= TOLERANCES[key] for key in errors), (path, errors)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return random_run(tmp_path_factory.mktemp("run"), streamed=True)


def test_measured_figures_are_those_of_the_profile(run):
    ours = budget(run.folder, board="qemu-m4").firmware[0]
    theirs = profile(run.folder, board="qemu-m4")
    assert ours.basis == "measured"
    for key in ("ram_bytes", "flash_bytes", "instructions_per_audio_second", "worst_hop_cycles"):
        assert getattr(ours, key) == getattr(theirs, key)
    assert ours.instructions == pytest.approx(theirs.instructions, rel=0.01)


def test_measured_sizes_are_those_of_the_image_that_users_flash(run):
    firmware = budget(run.folder, board="nrf52840-dk").firmware[0]
    image = build_application(build_bundle(run), open_board("nrf52840-dk"))
    assert Path(firmware.image) == image.elf
    with image.elf.open("rb") as file:
        sizes = {section.name: section["sh_size"] for section in ELFFile(file).iter_sections()}
    statics = sizes.get(".data", 0) + sizes[".bss"]
    assert firmware.ram_bytes == statics + firmware.ram_terms["stack"]
    assert firmware.ram_bytes == sum(firmware.ram_terms.values())
    assert firmware.flash_bytes == len(image.elf.with_suffix(".bin").read_bytes())
    assert firmware.flash_bytes == sum(firmware.flash_terms.values())
    estimate = budget(run.folder, board="nrf52840-dk", estimate=True).firmware[0]
    assert estimate.ram_bytes == pytest.approx(firmware.ram_bytes, rel=0.05)
    assert estimate.flash_bytes == pytest.approx(firmware.flash_bytes, rel=0.05)


def test_a_measured_verdict_turns_where_the_linker_does(run, tmp_path):
    def try_ram(ram_bytes):
        (tmp_path / "board.toml").write_text(f'base = "qemu-m4"\nram.bytes = {ram_bytes}\n')
        return budget(run.folder, board=tmp_path, reserve_ram=0).boards[0]

    needed = try_ram(1 << 20).demands["ram"].needed
    assert try_ram(needed).fits
    build_application(build_bundle(run), open_board(tmp_path))
    assert not try_ram(needed - 4).fits
    with pytest.raises(DoesNotFit):
        build_application(build_bundle(run), open_board(tmp_path))


def test_the_runs_that_fit_the_costs_have_every_verifier_and_build():
    bundles = [bundle_without_models(run) for run in linked_runs()]
    kinds = {each.kind for bundle in bundles for each in bundle.run.manifest.verifiers}
    assert len(kinds) == 3
