"""Launch tables made directly, so that a test can set each launch's size, code and true cycles."""

from pathlib import Path

import numpy as np

from gcl_sampler.encoder.prediction import Prediction
from gcl_sampler.gpu import PRESETS
from gcl_sampler.plans import LaunchTable, Results
from gcl_sampler.plans.table import TRAFFIC
from gcl_sampler.sampling import SamplingSettings, make_plan
from gcl_sampler.traces.facts import FACTS


def table_of(codes, instructions, blocks=1, names=None, cold=False):
    """Each launch runs one of several codes, `instructions` long, in `blocks` blocks of one warp."""
    codes, instructions, blocks, cold = np.broadcast_arrays(codes, instructions, blocks, cold)
    count = len(codes)
    facts, traffic = np.zeros(count, FACTS), np.zeros(count, TRAFFIC)
    facts["kernel_id"] = np.arange(count) + 1
    facts["grid"], facts["block"] = (1, 1, 1), (32, 1, 1)
    facts["grid"][:, 0] = blocks
    facts["warp_instructions"] = instructions * blocks
    facts["thread_instructions"] = 32 * instructions * blocks
    facts["basic_blocks"] = np.eye(32)[codes % 32]
    counters = facts["counters"]
    counters["warp_instructions"] = facts["warp_instructions"]
    counters["blocks"] = blocks
    counters["slowest_block_trips"], counters["slowest_block_cycles"] = 1, 250 + 12 * instructions
    counters["block_trips"], counters["block_cycles"] = blocks, blocks * (250 + 12 * instructions)
    counters["global_load_sectors"] = counters["l1_fills"] = counters["l1_read_fills"] = 4 * blocks
    traffic["read_misses"], traffic["read_hits"] = 4 * blocks * cold, 4 * blocks * ~cold.astype(bool)
    behaviours, behaviour = np.unique(codes, return_inverse=True)
    distinct_names, name_index = np.unique(codes if names is None else names, return_inverse=True)
    cycles = (300 + 9.0 * instructions + 120 * cold) * np.ceil(blocks / 120)
    return LaunchTable(
        stored_prediction=Prediction(
            cycles, np.full(count, 0.1, np.float32), np.zeros((count, 2), np.float32)
        ),
        gpu=PRESETS["turing"],
        launch_count=count,
        launches=np.arange(count) + 1,
        facts=facts,
        traffic=traffic,
        name_index=name_index,
        context_index=np.zeros(count, np.int64),
        behaviour=behaviour,
        embeddings=np.eye(256, dtype=np.float32)[behaviours] * 4,
        distinct_names=tuple(map(str, distinct_names)),
        distinct_contexts=(None,),
        opcodes={},
        encoder_digest="test",
        skipped={},
    )


def truth_of(table, cycles, **counters):
    return Results(table.launches, {"cycles": np.asarray(cycles, float), **counters})


def plan_of(table, method="gcl", **settings):
    return make_plan(table, Path("traces"), method, SamplingSettings(**settings))


def cluster_sets(plan):
    return {
        frozenset(launch for launch, own in enumerate(plan.clusters, 1) if own == cluster)
        for cluster in set(plan.clusters)
    }
