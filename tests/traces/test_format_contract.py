"""What every trace format in the registry must do. A new format needs a writer here."""

import pickle
import shutil

import pytest

from gcl_sampler.simulation.hyfiss.convert import write_application
from gcl_sampler.support.errors import InputError
from gcl_sampler.traces import Launch, open_workload, read_launch, read_records, summarise
from gcl_sampler.traces.formats import FORMATS
from tests.traces.decoded import warps_of
from tests.traces.synthetic import streaming, write_kernel, write_workload

KERNEL = streaming(blocks=3, threads=48, trips=2)


def write_accel_sim(root):
    return write_workload(root, [KERNEL]) / "kernel-1.traceg"


def write_hyfiss(root):
    source = write_kernel(root.parent / "source", KERNEL)
    write_application(root, *read_launch(Launch.from_file(source)), sm_count=80)
    return root / "sass_traces/kernel-1/kernel_1_block_2.sass"


# Each writes KERNEL as a workload of one launch, and returns a file that holds some of its records.
WRITERS = {"accel-sim": write_accel_sim, "hyfiss": write_hyfiss}


@pytest.fixture(params=FORMATS)
def name(request):
    return request.param


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my traces"


@pytest.fixture(autouse=True)
def records_file(name, root):
    return WRITERS[name](root)


def test_it_is_the_first_format_to_recognise_its_traces(name, root):
    assert next(found for found, module in FORMATS.items() if module.recognises(root)) == name


def test_it_gives_every_warps_instructions_masks_and_addresses(root):
    workload = open_workload(root)
    assert (workload.path, len(workload), workload.calls()[1][1:]) == (root, 1, ((3, 1, 1), (48, 1, 1)))
    for (block, warp), records in (read := warps_of(read_records(workload.launch(1)))).items():
        steps = KERNEL.blocks[block][warp]
        expected = [(step.opcode, step.mask, list(step.addresses or ())) for step in steps]
        assert [(instruction[1], mask, addresses) for instruction, mask, addresses in records] == expected
    assert len(read) == 6


def test_reading_changes_nothing(root):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}

    before = contents()
    summarise(open_workload(root).launch(1))
    assert contents() == before


def test_launch_can_be_sent_to_a_worker(root):
    launch = pickle.loads(pickle.dumps(open_workload(root).launch(1)))
    assert summarise(launch).warp_instructions == KERNEL.warp_instructions


def test_identity_changes_with_the_content_and_digest_does_not_with_the_place(root, records_file):
    launch, moved = open_workload(root).launch(1), shutil.copytree(root, root.with_name("moved"))
    identity = launch.file.identity()
    assert open_workload(root).launch(1).file.identity() == identity
    assert summarise(open_workload(moved).launch(1)).digest == summarise(launch).digest
    records_file.write_bytes(records_file.read_bytes() + b"\n")
    assert open_workload(root).launch(1).file.identity() != identity


def test_cut_trace_opens_and_is_refused_by_file_and_line_when_read(root, records_file):
    records_file.write_bytes(records_file.read_bytes()[:-30])
    launch = open_workload(root).launch(1)
    with pytest.raises(InputError) as raised:
        summarise(launch)
    assert str(raised.value.path) == str(records_file)
    assert raised.value.line
