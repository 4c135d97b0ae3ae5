"""Read and write traces, in place and streamed. Inputs are never changed.

`formats` opens a path as a `Workload`, whose launches all yield Accel-Sim's text, whatever they are stored
as. `reading` and `summary` stream that text through the native scanner, and `survey` caches the outcome.
"""

from gcl_sampler.traces.formats import open_workload
from gcl_sampler.traces.header import Header
from gcl_sampler.traces.launch import Launch
from gcl_sampler.traces.reading import grouped_text, read_header, read_launch, read_records, write_grouped
from gcl_sampler.traces.records import Instruction, Records
from gcl_sampler.traces.summary import Summary, summarise
from gcl_sampler.traces.workload import Workload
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
