"""Encoders that differ only in a note, and a gate that reads their errors from that note."""

import onnx

from gcl_sampler.encoder import released_encoder_path
from gcl_sampler.registry import Registry, open_tracking_store
from gcl_sampler.registry.gate import GateSettings, ProgramScore, judge_candidate

RELEASED_ERROR = 20
SETTINGS = GateSettings(
    seeds=1, least_gain_percent=5, confidence=0.9, program_tolerance_percent=50, sampling_tolerance_percent=25
)


def scores(*errors, sampling=0.5, speedup=40):
    return {f"program{place}": ProgramScore(error, sampling, speedup) for place, error in enumerate(errors)}


def error_of(path):
    note = onnx.load(path).doc_string
    return float(note.removeprefix("errs by ")) if note.startswith("errs by ") else RELEASED_ERROR


def register(directory, error, grounds="the corpus", while_measuring=lambda: None):
    model, path = onnx.load(released_encoder_path()), directory / f"errs-by-{error}.onnx"
    model.doc_string = f"errs by {error}"
    onnx.save(model, path)

    def against(champion):
        name, file = champion
        while_measuring()
        held = error_of(file) * (10 if grounds == "harder programs" else 1)
        return judge_candidate(scores(*[error] * 3), (name, scores(*[held] * 3)), {}, SETTINGS)

    with open_tracking_store() as store, store.run(path.stem, key=path.stem) as run:
        return Registry(store).register(path, run, against, grounds)
