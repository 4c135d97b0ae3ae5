import pytest

from gcl_sampler._native import _opcodes
from gcl_sampler._native._timing import Unit
from gcl_sampler.gpu.opcodes import INSTRUCTION_KINDS, OPCODES, facts_of
from gcl_sampler.gpu.spellings import canonical_opcode
from gcl_sampler.graphs.opcodes import FAMILIES
from gcl_sampler.traces import open_workload, summarise


def test_each_opcode_has_one_row_whose_family_and_unit_exist():
    assert sum(len(bases.split()) for *_, bases in _opcodes.ROWS) == len(OPCODES)
    assert {facts.family for facts in OPCODES.values()} == set(FAMILIES)
    assert {facts.unit for facts in OPCODES.values()} == set(Unit.__members__)


@pytest.mark.parametrize(
    ("opcode", "kind", "unit", "access"),
    [
        ("LDS.U.128", "shared_load", "MEMORY", ("shared", "load")),
        ("RED.E.ADD.STRONG.GPU", "global_atomic", "MEMORY", ("global", "atomic")),
        ("MEMBAR.GPU", "barrier", "MEMORY", None),
        ("MUFU.RCP", "special_function", "SPECIAL", None),
        ("I2F.RP", "float", "INTEGER", None),
        ("UNHEARD.OF", "other", "UNIFORM", None),
        ("NEW", "other", "INTEGER", None),
    ],
)
def test_facts_of_an_opcode(opcode, kind, unit, access):
    facts = facts_of(opcode)
    assert (facts.kind, facts.unit, facts.access) == (kind, unit, access)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("LDG", "LDG.E LDG.E.SYS LDG.E.CONSTANT.SYS LDG.E.U8"),
        ("LDG.128", "LDG.E.128 LDG.E.128.CONSTANT.SYS LDG.E.LTC128B.128"),
        ("LDG.STRONG", "LDG.E.STRONG.GPU"),
        ("LDS.64", "LDS.U.64 LDS.64"),
        ("BAR", "BAR.SYNC BAR.SYNC.DEFER_BLOCKING"),
        ("MOV", "MOV MOV32I IMAD.MOV.U32"),
        ("IMAD.WIDE", "IMAD.WIDE IMAD.WIDE.U32"),
        ("F2F", "F2F.F16.F32 F2FP.PACK_AB F2FP.F16.F32.PACK_AB"),
        ("HADD2", "HADD2 HADD2_32I"),
        ("NEW", "NEW.THING"),
    ],
)
def test_spellings_of_one_operation_share_a_name(name, spellings):
    assert {canonical_opcode(each) for each in [name, *spellings.split()]} == {name}


def _first_launches(root, generation):
    workload = open_workload(root / "data" / generation / "matmul.tar.xz")
    return [summarise(workload.launch(number)) for number in range(1, 9)]


def test_a_program_compiled_for_ada_uses_the_operations_that_it_uses_on_turing(pytestconfig):
    turing, ada = (
        {opcode for launch in _first_launches(pytestconfig.rootpath, name) for opcode in launch.opcode_counts}
        for name in ("turing", "ada")
    )
    assert {"LDG.E", "BAR.SYNC.DEFER_BLOCKING"} <= ada - turing
    # Ada's global accesses need a descriptor, which ULDC loads.
    assert set(map(canonical_opcode, ada)) - set(map(canonical_opcode, turing)) <= {"ULDC"}


def test_the_scanner_counts_kinds_as_python_names_them(pytestconfig):
    launch = _first_launches(pytestconfig.rootpath, "turing")[0]
    expected = dict.fromkeys(INSTRUCTION_KINDS, 0)
    for opcode, count in launch.opcode_counts.items():
        expected[facts_of(opcode).kind] += count
    assert launch.counters["mix"].tolist() == list(expected.values())
