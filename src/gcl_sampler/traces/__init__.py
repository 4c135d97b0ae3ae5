"""Read and write Accel-Sim traces, in place and streamed. Inputs are never changed."""

from gcl_sampler.traces.header import Header
from gcl_sampler.traces.reading import grouped_text, read_header, read_launch, read_records, write_grouped
from gcl_sampler.traces.records import Instruction, Records
from gcl_sampler.traces.summary import Summary, summarise
from gcl_sampler.traces.workload import Launch, Workload, open_workload
from gcl_sampler.traces.writing import format_records, trace_text, write_trace

__all__ = [
    "Header",
    "Instruction",
    "Launch",
    "Records",
    "Summary",
    "Workload",
    "format_records",
    "grouped_text",
    "open_workload",
    "read_header",
    "read_launch",
    "read_records",
    "summarise",
    "trace_text",
    "write_grouped",
    "write_trace",
]
