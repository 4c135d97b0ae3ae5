"""Each generation's timing, as the options that a gpgpusim.config and a trace.config would set.

The values are those of Accel-Sim's RTX 2060, RTX 3070 and QV100. Ada is the RTX 3070 at another size.
"""

from gcl_sampler.gpu.l2 import LINE_BYTES
from gcl_sampler.gpu.presets import GENERATIONS, PRESETS, WARP_LANES, Gpu

_L2_SETS = 64
_UPPER_ADDRESS_BITS = "00000000.00000000.00000000.00000000.0000RRRR.RRRRRRRR"

_TURING = {
    "gpgpu_clock_domains": "1365:1365:1365:3500.5",
    "gpgpu_kernel_launch_latency": "0",
    "gpgpu_num_sched_per_core": "4",
    "gpgpu_scheduler": "lrr",
    "gpgpu_operand_collector_num_units_gen": "8",
    "gpgpu_num_reg_banks": "8",
    "gpgpu_reg_file_port_throughput": "2",
    "gpgpu_num_int_units": "4",
    "gpgpu_num_sp_units": "4",
    "gpgpu_num_dp_units": "4",
    "gpgpu_num_sfu_units": "4",
    "trace_opcode_latency_initiation_int": "2,2",
    "trace_opcode_latency_initiation_sp": "2,2",
    "trace_opcode_latency_initiation_dp": "64,64",
    "trace_opcode_latency_initiation_sfu": "21,8",
    "trace_opcode_latency_initiation_spec_op_1": "4,4",
    "trace_opcode_latency_initiation_spec_op_2": "200,4",
    "trace_opcode_latency_initiation_spec_op_3": "16,16",
    "trace_opcode_latency_initiation_spec_op_4": "4,1",
    "gpgpu_smem_latency": "30",
    "gpgpu_shmem_num_banks": "32",
    "gpgpu_adaptive_cache_config": "1",
    "gpgpu_unified_l1d_size": "96",
    "gpgpu_shmem_option": "32,64",
    "gpgpu_cache:dl1": "S:4:128:64,L:T:m:L:L,A:256:32,16:0,32",
    "gpgpu_l1_latency": "32",
    "gpgpu_l1_banks": "4",
    "gpgpu_l1_cache_write_ratio": "25",
    "gpgpu_gmem_skip_L1D": "0",
    "icnt_in_buffer_limit": "512",
    "icnt_out_buffer_limit": "512",
    "gpgpu_n_mem": "12",
    "gpgpu_n_sub_partition_per_mchannel": "2",
    "gpgpu_memory_partition_indexing": "0",
    "gpgpu_l2_rop_latency": "194",
    "dram_latency": "96",
    "gpgpu_n_mem_per_ctrlr": "1",
    "gpgpu_dram_buswidth": "2",
    "dram_data_command_freq_ratio": "4",
    "gpgpu_dram_burst_length": "16",
    "gpgpu_dram_scheduler": "1",
    "gpgpu_frfcfs_dram_sched_queue_size": "64",
    "gpgpu_dram_return_queue_size": "192",
    "dram_dual_bus_interface": "0",
    "gpgpu_mem_addr_mapping": f"dramid@8;{_UPPER_ADDRESS_BITS}.RBBBCCCC.BCCSSSSS",
    "gpgpu_dram_timing_opt": "nbk=16:CCD=4:RRD=12:RCD=24:RAS=55:RP=24:RC=78:CL=24:WL=8:CDLR=10:WR=24:"
    "nbkgrp=4:CCDL=6:RTPL=4",
}
_AMPERE = _TURING | {
    "gpgpu_clock_domains": "1132:1132:1132:3500.5",
    "trace_opcode_latency_initiation_sp": "2,1",
    "trace_opcode_latency_initiation_spec_op_3": "32,32",
    "gpgpu_smem_latency": "29",
    "gpgpu_unified_l1d_size": "128",
    "gpgpu_shmem_option": "0,8,16,32,64,100",
    "gpgpu_cache:dl1": "S:4:128:256,L:T:m:L:L,A:384:48,16:0,32",
    "gpgpu_l1_latency": "39",
    "gpgpu_n_mem": "16",
    "gpgpu_memory_partition_indexing": "2",
    "gpgpu_l2_rop_latency": "187",
    "dram_latency": "254",
}
_VOLTA = _TURING | {
    "gpgpu_clock_domains": "1132:1132:1132:850",
    "gpgpu_num_reg_banks": "16",
    "trace_opcode_latency_initiation_dp": "8,4",
    "trace_opcode_latency_initiation_sfu": "20,8",
    "trace_opcode_latency_initiation_spec_op_3": "2,2",
    "gpgpu_smem_latency": "20",
    "gpgpu_unified_l1d_size": "128",
    "gpgpu_shmem_option": "0,8,16,32,64,96",
    "gpgpu_cache:dl1": "S:4:128:64,L:T:m:L:L,A:512:8,16:0,32",
    "gpgpu_l1_latency": "20",
    "gpgpu_n_mem": "32",
    "gpgpu_memory_partition_indexing": "2",
    "gpgpu_l2_rop_latency": "160",
    "dram_latency": "100",
    "gpgpu_dram_buswidth": "16",
    "dram_data_command_freq_ratio": "2",
    "gpgpu_dram_burst_length": "2",
    "dram_dual_bus_interface": "1",
    "gpgpu_mem_addr_mapping": f"dramid@8;{_UPPER_ADDRESS_BITS}.RBBBCCCB.CCCSSSSS",
    "gpgpu_dram_timing_opt": "nbk=16:CCD=1:RRD=3:RCD=12:RAS=28:RP=12:RC=40:CL=12:WL=2:CDLR=3:WR=10:"
    "nbkgrp=4:CCDL=2:RTPL=3",
}

_TIMINGS = {"volta": _VOLTA, "turing": _TURING, "ampere": _AMPERE, "ada": _AMPERE}

# For each generation without a timing of its own, the generation that lends it one.
STAND_INS = {name: each.timing for name, each in GENERATIONS.items() if each.timing != name}


def preset_options(gpu: Gpu) -> dict[str, str]:
    """A preset as simulator options: the timing of its generation, at its own size."""
    timing = _TIMINGS[GENERATIONS[gpu.name].timing]
    slices = int(timing["gpgpu_n_mem"]) * int(timing["gpgpu_n_sub_partition_per_mchannel"])
    lines = max(1, gpu.l2_bytes // (slices * LINE_BYTES))
    # A slice that is too small for the usual sets gets the largest power of two that it can fill.
    sets = min(_L2_SETS, 1 << lines.bit_length() - 1)
    ways = lines // sets
    return timing | {
        "gpgpu_n_clusters": str(gpu.sm_count),
        "gpgpu_shader_core_pipeline": f"{gpu.threads_per_sm}:{WARP_LANES}",
        "gpgpu_shader_cta": str(gpu.blocks_per_sm),
        "gpgpu_shader_registers": str(gpu.registers_per_sm),
        "gpgpu_shmem_size": str(gpu.shared_bytes_per_sm),
        "gpgpu_cache:dl2": f"S:{sets}:{LINE_BYTES}:{ways},L:B:m:L:P,A:192:4,32:0,32",
    }


MODELLED_OPTIONS = frozenset({*preset_options(PRESETS["turing"]), "gpgpu_n_cores_per_cluster"})
