"""Keep the traces that train an encoder apart from those that validate and test it."""

from collections import Counter
from dataclasses import dataclass
from itertools import product

from gcl_sampler.gpu import resolve_gpu
from gcl_sampler.pipeline.params import Params, WorkloadEntry
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import text_digest
from gcl_sampler.traces import open_workload
from gcl_sampler.traces.facts import Facts
from gcl_sampler.traces.survey import default_gpu, open_survey

# Programs on one library may begin with the very same launch, which clears a buffer, say.
_HARMLESS_SHARE = 0.01


@dataclass(frozen=True)
class _Contents:
    digest: str
    instructions: Counter[str]  # by the identity of the launch

    def share_in(self, other: "_Contents") -> float:
        shared = sum(count for launch, count in self.instructions.items() if launch in other.instructions)
        return shared / max(self.instructions.total(), 1)


def require_disjoint(params: Params) -> dict[str, str]:
    """Refuse training traces that are also held out, under any name. Return each workload's digest."""
    entries = params.workloads | params.other_generations()
    contents = {name: _read(entry) for name, entry in entries.items()}
    training = [name for name, entry in entries.items() if entry.split == "train"]
    held_out = [name for name in entries if name not in training]
    for trained, held in product(training, held_out):
        first, second = contents[trained], contents[held]
        if max(first.share_in(second), second.share_in(first)) > _HARMLESS_SHARE:
            other = entries[held]
            raise InputError(
                f"the train workload {trained} has the same traces as the {other.split} workload {held}"
                f" ({other.traces}), so training would see what is to judge it.",
                entries[trained].traces,
                hint="Remove one of them from conf/workloads/, and run `make params`.",
            )
    return {name: one.digest for name, one in contents.items()}


def _read(entry: WorkloadEntry) -> _Contents:
    workload = open_workload(entry.traces)
    gpu = resolve_gpu(entry.gpu) if entry.gpu else default_gpu(workload)
    instructions: Counter[str] = Counter()
    with open_survey(workload, gpu.sm_count) as survey:
        survey.read()
        for _, facts in survey:
            if facts:
                instructions[_identity(facts)] += int(facts.fields["warp_instructions"])
    return _Contents(text_digest(*instructions.items()), instructions)


def _identity(facts: Facts) -> str:
    """A digest of what a launch executed and touched, whatever its number or its text's layout."""
    shape = (
        facts.fields[name].tolist() for name in ("grid", "block", "binary_version", "thread_instructions")
    )
    return text_digest(facts.name, *shape, sorted(facts.opcode_counts.split()), facts.footprint_runs.hex())
