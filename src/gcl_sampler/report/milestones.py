"""The samples' milestones, cut down to what one page can hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gcl_sampler.report.page import Json, number, numbers
from gcl_sampler.report.reasons import diagnose, memory_load
from gcl_sampler.report.subject import SampleRun, Subject
from gcl_sampler.simulation.builtin.milestones import NO_INSTRUCTION, Milestones, Reason, TaskKind

MAX_SAMPLES = 100
MAX_MILESTONES = 250_000  # about 2.7 MB
_MAX_HOTSPOTS = 36


@dataclass(frozen=True)
class MilestoneFiles:
    """The milestone files of one run, by launch."""

    run: SampleRun
    files: Mapping[int, Path]


def describe_milestones(subject: Subject, recorded: MilestoneFiles, sharing: int) -> list[Json]:
    """The data of drill.js for one run's samples.

    The page's limits are divided among `sharing` runs, and a run's part among its samples. Small samples go
    first, so that the larger ones get the room that they leave.
    """
    run, files = recorded.run, recorded.files
    loads = memory_load(subject.sampled(run), subject.busy_cycles(run))
    load_of = dict(zip(subject.plan.launches, loads, strict=True))
    shortened = run.provenance.shrunk_cycles if run.provenance else {}
    chosen = _weightiest(subject, files, max(1, MAX_SAMPLES // sharing))
    loaded = {launch: Milestones.load(files[launch]) for _, launch in chosen}
    described: dict[int, Json] = {}
    budget = MAX_MILESTONES // sharing
    for launch in sorted(loaded, key=lambda launch: len(loaded[launch].time)):
        sample = _describe(loaded[launch], load_of[launch], budget // (len(chosen) - len(described)))
        described[launch] = sample
        budget -= sum(len(warp["waits"]) // 4 for block in sample["blocks"] for warp in block["warps"])
    return [
        {
            "cluster": place,
            "launch": launch,
            "name": subject.kernel_labels[subject.table.name_index[subject.table.rows(launch)]],
            "isShortened": launch in shortened,
            **described[launch],
        }
        for place, launch in chosen
    ]


def _weightiest(subject: Subject, files: Mapping[int, Path], limit: int) -> list[tuple[int, int]]:
    """Choose the samples to show, as (place, launch). Every cluster gets one before any gets a second."""
    rows = subject.sample_rows
    rows = rows[np.argsort(-subject.weights * subject.cost[rows], kind="stable")]
    places, launches = subject.places[rows].tolist(), subject.table.launches[rows].tolist()
    taken: Counter[int] = Counter()
    ranked = []
    for place, launch in zip(places, launches, strict=True):
        if launch in files:
            ranked.append((taken[place], place, launch))
            taken[place] += 1
    kept = sorted(ranked)[:limit]
    return [(place, launch) for _, place, launch in sorted(kept, key=lambda entry: (entry[1], entry[0]))]


def _describe(milestones: Milestones, load: float, budget: int) -> Json:
    bins = max(1, min(len(milestones.timeline), -(-milestones.cycles // milestones.bin_cycles)))
    widths = np.clip(milestones.cycles - milestones.bin_cycles * np.arange(bins), 1, milestones.bin_cycles)
    warps = milestones.timeline[:bins] / widths[:, None]
    totals = milestones.totals.sum(axis=0)
    blocks, hotspots = _blocks(milestones, budget), _hotspots(milestones)
    used = {row[key] for row in hotspots for key in ("instruction", "cause")}
    for block in blocks:
        for warp in block["warps"]:
            used.update(warp["waits"][2::4], warp["waits"][3::4])
    return {
        "cycles": milestones.cycles,
        "verdict": diagnose({reason: float(totals[reason]) for reason in Reason}, load),
        "bins": bins,
        "binCycles": milestones.bin_cycles,
        "timeline": [
            [int(reason), numbers(warps[:, reason].round(2), 3)] for reason in Reason if totals[reason]
        ],
        "blockCount": milestones.block_count,
        "blocks": blocks,
        "hotspots": hotspots,
        "instructions": {
            index: f"{milestones.pcs[index]:04x} {milestones.opcodes[index]}"
            for index in sorted(used - {NO_INSTRUCTION})
        },
    }


def _blocks(milestones: Milestones, budget: int) -> list[Json]:
    """Evenly spaced blocks, as many as the budget allows. If one is too much, its warps are cut short."""
    columns = np.column_stack(
        [milestones.durations(), milestones.reason, milestones.instruction, milestones.cause]
    )
    recorded = np.flatnonzero(milestones.task_kind == TaskKind.BLOCK)
    recorded = recorded[np.isin(recorded, milestones.task_parent)]
    if not len(recorded):
        return []
    count = int(np.clip(len(recorded) * budget // len(columns), 1, len(recorded)))
    kept = recorded[np.linspace(0, len(recorded) - 1, count).round().astype(int)].tolist()
    warps = {block: np.flatnonzero(milestones.task_parent == block).tolist() for block in kept}
    limit = _fair_limit(
        [len(columns[milestones.of_task(warp)]) for own in warps.values() for warp in own], budget
    )

    def task(index: int) -> Json:
        waits = columns[milestones.of_task(index)]
        if len(waits) > limit:
            rest = [waits[limit - 1 :, 0].sum(), Reason.NOT_RECORDED, NO_INSTRUCTION, NO_INSTRUCTION]
            waits = np.vstack([waits[: limit - 1], rest])
        start, end = int(milestones.task_start[index]), int(milestones.task_end[index])
        return {
            "index": int(milestones.task_index[index]),
            "start": start,
            "end": end,
            "waits": waits.ravel().tolist(),
        }

    return [
        {**task(block), "sm": int(milestones.task_sm[block]), "warps": [task(warp) for warp in warps[block]]}
        for block in kept
    ]


def _fair_limit(sizes: Sequence[int], budget: int) -> int:
    """The largest limit on each size under which their sum fits the budget."""
    for place, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - place) > budget:
            return max(4, budget // (len(sizes) - place))
        budget -= size
    return max(4, *sizes)


def _hotspots(milestones: Milestones) -> list[Json]:
    """The instructions and reasons with the most waiting, each with the instruction it most waited for."""
    waiting = milestones.totals.copy()
    waiting[:, Reason.WORK] = 0
    durations, total = milestones.durations(), int(milestones.totals.sum())
    rows = []
    for flat in np.argsort(-waiting, axis=None, kind="stable")[:_MAX_HOTSPOTS].tolist():
        instruction, reason = divmod(flat, waiting.shape[1])
        if not waiting[instruction, reason]:
            break
        own = (milestones.instruction == instruction) & (milestones.reason == reason)
        causes = np.bincount(milestones.cause[own] - NO_INSTRUCTION, durations[own], minlength=1)
        rows.append(
            {
                "instruction": instruction,
                "reason": reason,
                "cause": int(causes.argmax()) + NO_INSTRUCTION,
                "share": number(waiting[instruction, reason] / total, 4),
            }
        )
    return rows
