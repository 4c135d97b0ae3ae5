"""From traces to the launch table: read, embed each distinct behaviour once, and follow the L2."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gcl_sampler.encoder import Embedder, load_encoder
from gcl_sampler.encoder.protocol import EMBEDDING_SIZE
from gcl_sampler.gpu import Gpu, resolve_gpu
from gcl_sampler.gpu.l2 import L2Model
from gcl_sampler.plans.table import TRAFFIC, LaunchTable
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import Summary, Workload
from gcl_sampler.traces.facts import FACTS, FACTS_VERSION, Facts
from gcl_sampler.traces.summary import parse_opcode_counts
from gcl_sampler.traces.survey import Survey, default_gpu, open_survey
from gcl_sampler.traces.touched import is_second_pass

EncoderChoice = Embedder | Path | str | None
GpuChoice = Gpu | Path | str | None

_MAX_PENDING_OPCODE_LISTS = 1 << 14


def choose_encoder(choice: EncoderChoice) -> Embedder:
    """A loaded encoder as it is; otherwise the one at a path or `models:/` URI, or the released one."""
    if isinstance(choice, str) and choice.startswith("models:"):
        from gcl_sampler.registry import resolve_encoder

        return load_encoder(resolve_encoder(choice))
    if choice is None or isinstance(choice, str | Path):
        return load_encoder(None if choice is None else Path(choice))
    return choice


def choose_gpu(choice: GpuChoice, workload: Workload) -> Gpu:
    if choice is None:
        return default_gpu(workload)
    return choice if isinstance(choice, Gpu) else resolve_gpu(choice)


@dataclass
class _Embed:
    """Embeds a behaviour the first time that it is met."""

    encoder: Embedder
    use_values: bool
    claimed: set[str] = field(default_factory=set)

    def key(self, facts: Facts) -> str:
        behaviour = facts.valued_behaviour if self.use_values else facts.behaviour
        return f"{FACTS_VERSION}:{self.encoder.digest}:{behaviour}"

    def __call__(self, summary: Summary, facts: Facts) -> dict[str, bytes]:
        key = self.key(facts)
        if key in self.claimed:
            return {}
        self.claimed.add(key)
        embedding = self.encoder.embed(summary.representative, summary.header, self.use_values)
        return {key: embedding.astype(np.float32).tobytes()}


def _unfinished(survey: Survey, embed: _Embed) -> list[int]:
    """The unread launches, and one launch for each behaviour that this encoder has not embedded."""
    numbers, checked = [], set()
    for number, facts in survey:
        if facts is None:
            numbers.append(number)
        elif (key := embed.key(facts)) not in checked:
            checked.add(key)
            if survey.store.get(key) is None:
                numbers.append(number)
            else:
                embed.claimed.add(key)
    return numbers


@one_library_thread()
def analyse(
    workload: Workload,
    encoder: EncoderChoice = None,
    gpu: GpuChoice = None,
    *,
    use_values: bool = False,
    skip_damaged: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> LaunchTable:
    """Describe every launch. What the cache already knows is not read again."""
    if is_second_pass(workload.path):
        hint = "Sample the first pass, and give this one to `gcl-sampler simulate PLAN --traces`."
        raise InputError("is a second pass: it holds only a plan's samples.", workload.path, hint=hint)
    embed = _Embed(choose_encoder(encoder), use_values)
    gpu = choose_gpu(gpu, workload)
    with open_survey(workload, gpu.sm_count) as survey:
        survey.read(_unfinished(survey, embed), embed, jobs, executor)
        return _tabulate(survey, embed, gpu, survey.report_damage(skip_damaged))


def _tabulate(survey: Survey, embed: _Embed, gpu: Gpu, skipped: dict[int, str]) -> LaunchTable:
    count = len(survey.workload) - len(survey.damage)
    rows = bytearray()
    traffic = np.zeros(count, TRAFFIC)
    indices = np.zeros((count, 4), np.int64)
    names: dict[str, int] = {}
    contexts: dict[str | None, int] = {}
    behaviours: dict[str, int] = {}
    opcodes = _OpcodeTotals()
    l2 = L2Model(gpu.l2_bytes)
    for row, (number, facts) in enumerate((number, facts) for number, facts in survey if facts):
        rows += facts.row
        traffic[row] = facts.touch(l2, gpu.l2_bytes)
        indices[row] = (
            number,
            names.setdefault(facts.name, len(names)),
            contexts.setdefault(survey.workload.launch(number).context, len(contexts)),
            behaviours.setdefault(embed.key(facts), len(behaviours)),
        )
        opcodes.add(facts.opcode_counts)
    embeddings = [survey.store.get(key) for key in behaviours]
    if None in embeddings or len(rows) != count * FACTS.itemsize:
        raise InputError("the traces changed while they were being read.", survey.workload.path)
    launches, name_index, context_index, behaviour = np.ascontiguousarray(indices.T)
    return LaunchTable(
        gpu=gpu,
        launch_count=len(survey.workload),
        launches=launches,
        facts=np.frombuffer(rows, FACTS),
        traffic=traffic,
        name_index=name_index,
        context_index=context_index,
        behaviour=behaviour,
        embeddings=np.frombuffer(b"".join(filter(None, embeddings)), np.float32).reshape(-1, EMBEDDING_SIZE),
        distinct_names=tuple(names),
        distinct_contexts=tuple(contexts),
        opcodes=opcodes.totals(),
        encoder_digest=embed.encoder.digest,
        skipped=skipped,
    )


class _OpcodeTotals:
    """Most launches repeat another's counts, so each distinct list is parsed once."""

    def __init__(self) -> None:
        self._pending: Counter[str] = Counter()
        self._totals: Counter[str] = Counter()

    def add(self, opcode_counts: str) -> None:
        self._pending[opcode_counts] += 1
        if len(self._pending) > _MAX_PENDING_OPCODE_LISTS:
            self.totals()

    def totals(self) -> Counter[str]:
        for text, launches in self._pending.items():
            for opcode, executions in parse_opcode_counts(text).items():
                self._totals[opcode] += launches * executions
        self._pending.clear()
        return self._totals
