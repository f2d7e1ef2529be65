"""The sizes of a pipeline's C types and tables on a 32-bit core, as the C compiler gives them.

Only declarations are compiled, with the compiler that builds the host's C, so this is quick and
needs no cross-compiler.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kws_tiny.compiler.emit import templates
from kws_tiny.compiler.steps import round_up
from kws_tiny.device.boards import emulated_board
from kws_tiny.graph import Graph, Layer, Tensor, write_graph
from kws_tiny.pipeline.bundle import Bundle, build_bundle
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import Model
from kws_tiny.support.native import run_compiler
from kws_tiny.support.storage import cached_folder, digest, read_firmware, write_sources

ALIGNMENT_BYTES = 16
"""Of a model's input, state and scratch memory, as its header requires."""
_MOST_WINDOW_FRAMES = 1000
_FLAGS = ("-target", "thumb-linux-musleabi", "-mcpu=cortex_m4", "-fshort-enums", "-fno-pic")
_APP_FILES = ("kws_app.h", "kws_audio_ring.h", "kws_link.h", "kws_service.h", "kws_remote.c")
_OBJECT = re.compile(r"^\s*\.type\s+(\S+),%object.*?\.size\s+\1, (\d+)", re.MULTILINE | re.DOTALL)
_EMPTY_MODEL = """#include "{name}.h"
kws_status_t {name}_init(void *state) {{ return (void)state, KWS_OK; }}
void {name}_reset(void *state) {{ (void)state; }}
kws_status_t {name}_step(void *state, void *scratch, const int8_t *input, int8_t *output)
{{
    return (void)state, (void)scratch, (void)input, (void)output, KWS_OK;
}}
"""


@dataclass(frozen=True)
class PipelineSizes:
    """In bytes, without the models and their windows of features."""

    frontend_state: int
    """With the recent features that verifiers and modes read."""
    gate_audio: int
    other_state: int
    """Of decoders and verifiers, and the application's room to report on them."""
    scratch: int
    audio_block: int
    tables: int


def empty_model(graph: Graph, *, name: str = "kws_model") -> Any:
    """An engine whose models compute nothing and take no memory."""
    graph = replace(graph, float_input=False, float_output=False)
    plan = SimpleNamespace(state_bytes=0, scratch_bytes=0)
    header = templates().get_template("model.h.j2").render(name=name, graph=graph, plan=plan)
    files = {f"{name}.h": header, f"{name}.c": _EMPTY_MODEL.format(name=name)}
    return SimpleNamespace(files=files | read_firmware("core", "kws_status.h"), layer_names=[])


def shell_file(input_bytes: int, output_bytes: int, scale: float = 1, zero_point: int = 0) -> bytes:
    """A `.tflite` file that has nothing but the sizes of its ends, and its input's quantization."""
    source = Tensor("input", (1, input_bytes), scales=(scale,), zero_points=(zero_point,))
    result = Tensor("output", (1, output_bytes))
    return write_graph(Graph(source, result, (Layer("RELU", (source,), (result,)),)))


def bundle_without_models(run: Run) -> Bundle:
    """The run's pipeline around empty models. The run need not be quantized."""
    manifest, contents = run.manifest, dict(run.contents)

    def shell(model: Model) -> Model:
        frames = min(model.window_frames, _MOST_WINDOW_FRAMES)
        content = shell_file(frames * manifest.frontend.width, model.output_bytes)
        contents[digest(content)] = content
        timing = {"window_frames": frames, "interval_frames": min(model.interval_frames, frames)}
        plain = {"streamed": False, "stateful": False, "files": {"int8": digest(content)}}
        return model.model_copy(update=timing | plain)

    verifiers = tuple(
        each.model_copy(update={"model": shell(each.model)})
        if isinstance(each.model, Model)
        else each
        for each in manifest.verifiers
    )
    parts = {"models": tuple(map(shell, manifest.models)), "verifiers": verifiers}
    return build_bundle(
        Run(run.folder, manifest.model_copy(update=parts), contents), emit_model=empty_model
    )


def _object_sizes(unit: str, includes: dict[str, str]) -> dict[str, int]:
    """The size of each variable and constant that a C file defines."""

    def build(folder: Path) -> None:
        write_sources(folder, {**includes, "sizes.c": unit})
        run_compiler([*_FLAGS, "-O1", "-g0", "-I.", "-S", "-o", "sizes.s", "sizes.c"], folder)

    folder = cached_folder("host", digest(unit, sorted(includes.items()), _FLAGS), build)
    assembly = (folder / "sizes.s").read_text(encoding="utf-8", errors="replace")
    return {name: int(size) for name, size in _OBJECT.findall(assembly)}


def pipeline_sizes(run: Run) -> PipelineSizes:
    bundle = bundle_without_models(run)
    pipeline, manifest = bundle.pipeline, bundle.run.manifest
    types = {
        "state": "kws_state_t",
        "scratch": "kws_scratch_t",
        "block": "kws_audio_block_t",
        "frontend": "kws_frontend_t",
        "reply": "reply",
        **({"gate": "((kws_state_t *)0)->gate_ring"} if pipeline.gate else {}),
    }
    unit = '#include "kws_remote.c"\n#include "kws_config.c"\n' + "".join(
        f"char size_of_{name}[sizeof({each})] = {{1}};\n" for name, each in types.items()
    )
    includes = emulated_board("cortex-m4").read_sources() | read_firmware("app", *_APP_FILES)
    objects = _object_sizes(unit, includes | bundle.files)
    size = {name: objects.pop(f"size_of_{name}") for name in types}
    width, gate = manifest.frontend.width, size.get("gate", 0)
    frontend = size["frontend"] + pipeline.recent_frames * width
    windows = (round_up(m.window_frames * width, ALIGNMENT_BYTES) for m in manifest.frame_models)
    constants = (each for name, each in objects.items() if not name.startswith("reply"))
    return PipelineSizes(
        frontend_state=frontend,
        gate_audio=gate,
        other_state=size["state"] - frontend - gate - sum(windows) + size["reply"],
        scratch=size["scratch"],
        audio_block=size["block"],
        tables=sum(constants) + sum(each.nbytes for each in manifest.frontend.tables().values()),
    )
