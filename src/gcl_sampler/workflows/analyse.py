"""From traces to the launch table: read, embed each distinct behaviour once, follow the L2, and predict."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from gcl_sampler.encoder import Embedder, Encoder, load_encoder
from gcl_sampler.encoder.onnx_encoder import released_encoder
from gcl_sampler.gpu import Gpu, resolve_gpu
from gcl_sampler.gpu.parameters import parameters_of
from gcl_sampler.plans.table import LaunchTable
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import text_digest
from gcl_sampler.support.threads import one_library_thread
from gcl_sampler.traces import Summary, Workload
from gcl_sampler.traces.counts import L2Ladder, LaunchCounts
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


def choose_gpu(choice: GpuChoice, workload: Workload, cache: bool = True) -> Gpu:
    if choice is None:
        return default_gpu(workload, cache)
    return choice if isinstance(choice, Gpu) else resolve_gpu(choice)


@dataclass
class _BehaviourEmbedder:
    """Embeds a behaviour the first time that it is met.

    If the encoder cannot predict cycles, the released one does, and both embeddings are stored end to end.
    """

    encoder: Embedder
    use_values: bool
    claimed: set[str] = field(default_factory=set)

    @property
    def predictor(self) -> Encoder:
        return (
            self.encoder
            if isinstance(self.encoder, Encoder) and self.encoder.predicts
            else released_encoder()
        )

    @property
    def embeds_twice(self) -> bool:
        """Whether the predictor needs its own embedding: it is another network, or must not see values."""
        return self.use_values or self.predictor is not self.encoder

    @cached_property
    def _prefix(self) -> str:
        return text_digest(
            FACTS_VERSION,
            self.encoder.embedding_digest,
            self.embeds_twice and self.predictor.embedding_digest,
        )

    def key(self, facts: Facts) -> str:
        return f"{self._prefix}:{facts.valued_behaviour if self.use_values else facts.behaviour}"

    def __call__(self, summary: Summary, facts: Facts) -> dict[str, bytes]:
        key = self.key(facts)
        if key in self.claimed:
            return {}
        self.claimed.add(key)
        embeddings = [self.encoder.embed(summary.representative, summary.header, self.use_values)]
        if self.embeds_twice:
            embeddings.append(self.predictor.embed(summary.representative, summary.header))
        return {key: np.concatenate(embeddings, dtype=np.float32).tobytes()}


def _unfinished(survey: Survey, embed: _BehaviourEmbedder) -> list[int]:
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
    cache: bool = True,
) -> LaunchTable:
    """Describe every launch. What the cache already knows is not read again.

    Without `cache`, nothing is opened but the launches themselves, which may be in memory.
    """
    if cache and is_second_pass(workload.path):
        hint = "Sample the first pass, and give this one to `gcl-sampler simulate PLAN --traces`."
        raise InputError("is a second pass: it holds only a plan's samples.", workload.path, hint=hint)
    embed = _BehaviourEmbedder(choose_encoder(encoder), use_values)
    gpu = choose_gpu(gpu, workload, cache)
    with open_survey(workload, gpu.sm_count, cache) as survey:
        survey.read(_unfinished(survey, embed), embed, jobs, executor)
        return _tabulate(survey, embed, gpu, survey.report_damage(skip_damaged))


def _tabulate(survey: Survey, embed: _BehaviourEmbedder, gpu: Gpu, skipped: dict[int, str]) -> LaunchTable:
    count = len(survey.workload) - len(survey.damage)
    rows = bytearray(count * FACTS.itemsize)
    indices = np.zeros((count, 4), np.int64)
    names: dict[str, int] = {}
    contexts: dict[str | None, int] = {}
    behaviours: dict[str, int] = {}
    opcodes = _OpcodeTotals()
    ladder = L2Ladder(gpu.l2_bytes, count)
    for row, (number, facts) in enumerate((number, facts) for number, facts in survey if facts):
        rows[row * FACTS.itemsize : (row + 1) * FACTS.itemsize] = facts.row
        ladder.run(row, facts)
        indices[row] = (
            number,
            names.setdefault(facts.name, len(names)),
            contexts.setdefault(survey.workload.launch(number).context, len(contexts)),
            behaviours.setdefault(embed.key(facts), len(behaviours)),
        )
        opcodes.add(facts.opcode_counts)
    stored = [survey.store.get(key) for key in behaviours]
    if None in stored or not indices[:, 0].all():
        raise InputError("the traces changed while they were being read.", survey.workload.path)
    launches, name_index, context_index, behaviour = np.ascontiguousarray(indices.T)
    predictor, counts = (
        embed.predictor,
        LaunchCounts(gpu, np.frombuffer(rows, FACTS), ladder.traffic, ladder.dram_traffic),
    )
    both = np.frombuffer(b"".join(filter(None, stored)), np.float32).reshape(len(stored), -1)
    predictor_embeddings = both[:, -predictor.embedding_size :]
    return LaunchTable(
        gpu=gpu,
        launch_count=len(survey.workload),
        launches=launches,
        facts=counts.facts,
        traffic=counts.traffic,
        dram_traffic=counts.dram_traffic,
        name_index=name_index,
        context_index=context_index,
        behaviour=behaviour,
        embeddings=both[:, : -predictor.embedding_size] if embed.embeds_twice else both,
        distinct_names=tuple(names),
        distinct_contexts=tuple(contexts),
        opcodes=opcodes.totals(),
        encoder_digest=embed.encoder.digest,
        skipped=skipped,
        stored_prediction=predictor.predict(counts, predictor_embeddings, behaviour, parameters_of(gpu)),
        sampler_constants=predictor.metadata.sampler_constants,
        predictor=predictor,
        predictor_digest=predictor.digest,
        predictor_embeddings=predictor_embeddings if embed.embeds_twice else None,
    )


class _OpcodeTotals:
    """Sums the launches' opcode counts. Most repeat another's, so each distinct list is parsed once."""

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
