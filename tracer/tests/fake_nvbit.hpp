// NVBit's interface as its header describes it, for the toy kernel. It runs the inserted calls with the
// arguments that the tool asked for, so a wrong order or size of argument shows.
#pragma once

#include <atomic>
#include <map>

#include "tests/fake_driver.hpp"
#include "tests/toy_kernel.hpp"

namespace fake {

using InstrType::OperandType;

struct Argument {
  int bits;
  std::function<gcl::Word(const toy::Lane&, gcl::Word launch)> value;
};

struct Probe {
  std::string name;
  ipoint_t point;
  std::vector<Argument> arguments;
};

struct Code {
  std::string opcode;
  std::uint32_t offset;
  std::vector<InstrType::operand_t> operands;
  std::vector<Probe> probes;
  std::string sass{};
};

inline std::map<const Instr*, Code> code;

inline InstrType::operand_t operand(OperandType type, std::int64_t number = 0) {
  InstrType::operand_t made{};
  made.type = type;
  if (type == OperandType::REG) made.u.reg.num = number;
  if (type == OperandType::IMM_UINT64) made.u.imm_uint64.value = static_cast<std::uint32_t>(number);
  if (type == OperandType::MREF) made.u.mref.has_ra = true, made.u.mref.ra_num = number;
  return made;
}

constexpr std::size_t kToyLength = 7;

// What the kernels of these names run once, straight after the toy kernel's first instruction.
inline std::vector<Code> further_code(const std::string& name) {
  const auto reg = [](int number) { return operand(OperandType::REG, number); };
  const auto value = [](int number) { return operand(OperandType::IMM_UINT64, number); };
  const auto other = operand(OperandType::GENERIC);
  const std::map<std::string, std::vector<Code>> by_name{
      {"barriers",
       {{"BAR.SYNC", 0x100, {value(1), value(0x20)}, {}},
        {"BAR.ARV", 0x110, {value(2), value(0x40)}, {}},
        {"BAR.SYNC", 0x120, {value(3)}, {}},
        {"DEPBAR.LE", 0x130, {other, value(1), value(4)}, {}},
        {"LOP3.LUT", 0x140, {reg(1), reg(2), value(7), reg(3), value(0xc0)}, {}}}},
      {"barrier_in_register",
       {{"BAR.SYNC", 0x100, {value(1), value(0x20)}, {}}, {"BAR.SYNC", 0x110, {reg(2), value(0x20)}, {}}}},
      {"collective",
       {{"CALL.REL.NOINC", 0x100, {value(0x120)}, {}},
        {"CALL.ABS.NOINC", 0x110, {value(0)}, {}},
        {"WARPSYNC.COLLECTIVE", 0x120, {reg(15), value(0x150)}, {}},
        {"SHFL.IDX", 0x130, {other, reg(1), reg(2)}, {}},
        {"ENDCOLLECTIVE", 0x140, {}, {}},
        {"NOP", 0x150, {}, {}},
        {"WARPSYNC", 0x160, {value(-1)}, {}},
        {"WARPSYNC.COLLECTIVE.ALL", 0x170, {value(0x190)}, {}},
        {"ENDCOLLECTIVE", 0x180, {}, {}},
        {"EXIT", 0x190, {}, {}}}},
      {"hopper",
       {{"HGMMA.64x8x16.F32", 0x100, {reg(24), other, reg(24)}, {}, "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24 ;"},
        {"HGMMA.64x8x16.F32", 0x110, {reg(24), other, reg(24)}, {}, "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0 ;"},
        {"UTMALDG.2D", 0x120, {operand(OperandType::MREF, 255)}, {}}}},
  };
  return by_name.count(name) ? by_name.at(name) : std::vector<Code>{};
}

inline void add_argument(const Instr* instr, Argument argument) {
  code[instr].probes.back().arguments.push_back(std::move(argument));
}

}  // namespace fake

struct CUfunc_st {
  std::string name;
  std::vector<Instr*> instrs;
  bool enabled = false;
  gcl::Word launch_word = ~gcl::Word{0};
  gcl::Dim3 node_grid{};
  std::atomic<int> queued{0};

  explicit CUfunc_st(std::string given) : name(std::move(given)) {
    using fake::operand, fake::OperandType;
    const auto reg = [](int number) { return operand(OperandType::REG, number); };
    const auto memory = [](int number) { return operand(OperandType::MREF, number); };
    const auto carry = operand(OperandType::PRED);
    const fake::Code listing[] = {
        {"S2R", 0x00, {reg(0), operand(OperandType::GENERIC)}, {}},
        {"LDG.E", 0x10, {reg(2), memory(4)}, {}},
        {"LDGSTS.E.128", 0x20, {memory(1), memory(6)}, {}},
        {"IADD3", 0x30, {reg(3), carry, reg(0), operand(OperandType::IMM_UINT64, -5), reg(255)}, {}},
        {"STG.E", 0x40, {memory(4), reg(2)}, {}},
        {"EXIT", 0x50, {}, {}},
        {"EXIT", 0x60, {}, {}},
    };
    for (const auto& line : listing) fake::code[instrs.emplace_back(new Instr(""))] = line;
    for (const auto& line : fake::further_code(name)) fake::code[instrs.emplace_back(new Instr(""))] = line;
  }

  // The work of one launch, fixed as the function stands now.
  std::function<void()> snapshot(gcl::Dim3 grid) {
    std::vector<std::vector<fake::Probe>> probes;
    for (const Instr* instr : instrs) probes.push_back(enabled ? fake::code[instr].probes : std::vector<fake::Probe>{});
    std::printf("%s %s\n", name.c_str(), enabled ? "probed" : "untouched");
    ++queued;
    return [this, grid, probes, word = launch_word] {
      toy::run(name, grid, [&](cpu::Warp& warp, unsigned index, unsigned active, const toy::Lane* lanes) {
        const auto execute = [&](std::size_t instruction) {
          for (const fake::Probe& probe : probes[instruction]) {
            warp.run(active, [&](unsigned lane) { call(probe, lanes[lane], word); });
          }
        };
        execute(index);
        for (auto further = fake::kToyLength; index == 0 && further < probes.size(); ++further) execute(further);
      });
      --queued;
    };
  }

  static void call(const fake::Probe& probe, const toy::Lane& lane, gcl::Word word) {
    const bool before = probe.point == IPOINT_BEFORE;
    cpu::require(probe.name == (before ? "gcl_before" : "gcl_after"), "the probe exists");
    const int bits[] = {32, 32, before ? 64 : 32, 64, 64};
    cpu::require(probe.arguments.size() == 5, "a probe gets five arguments");
    gcl::Word values[5];
    for (int index = 0; index < 5; ++index) {
      cpu::require(probe.arguments[index].bits == bits[index], "an argument has its parameter's size");
      values[index] = probe.arguments[index].value(lane, word);
    }
    if (before) gcl::gcl_before(values[0], values[1], values[2], values[3], values[4]);
    if (!before) gcl::gcl_after(values[0], values[1], values[2], values[3], values[4]);
  }
};

Instr::Instr(const char*) {}
uint32_t Instr::getOffset() { return fake::code[this].offset; }
const char* Instr::getOpcode() { return fake::code[this].opcode.c_str(); }
const char* Instr::getSass() { return fake::code[this].sass.c_str(); }
bool Instr::hasPred() { return getOffset() == 0x10; }
int Instr::getPredNum() { return 1; }
bool Instr::isPredNeg() { return true; }
bool Instr::isPredUniform() { return false; }
int Instr::getNumOperands() { return fake::code[this].operands.size(); }
const InstrType::operand_t* Instr::getOperand(int index) { return &fake::code[this].operands.at(index); }

std::vector<CUfunction> nvbit_get_related_functions(CUcontext, CUfunction) { return {}; }
const std::vector<Instr*>& nvbit_get_instrs(CUcontext, CUfunction function) { return function->instrs; }
const char* nvbit_get_func_name(CUcontext, CUfunction function, bool mangled) {
  return mangled ? function->name.c_str() : "demangled";
}
uint64_t nvbit_get_shmem_base_addr(CUcontext) { return 0x7f0001000000; }
uint64_t nvbit_get_local_mem_base_addr(CUcontext) { return 0x7f0002000000; }
void nvbit_get_func_config(CUcontext, CUfunction function, func_config_t* config) {
  const auto [x, y, z] = function->node_grid;
  *config = {toy::kBlock[0], toy::kBlock[1], toy::kBlock[2], x, y, z, 256, 64, 24};
}
void nvbit_insert_call(const Instr* instr, const char* name, ipoint_t point) {
  fake::code[instr].probes.push_back({name, point, {}});
}
void nvbit_add_call_arg_guard_pred_val(const Instr* instr, bool) {
  fake::add_argument(instr, {32, [](auto& lane, auto) { return lane.guard; }});
}
void nvbit_add_call_arg_const_val32(const Instr* instr, uint32_t value, bool) {
  fake::add_argument(instr, {32, [=](auto&, auto) { return value; }});
}
void nvbit_add_call_arg_const_val64(const Instr* instr, uint64_t value, bool) {
  fake::add_argument(instr, {64, [=](auto&, auto) { return value; }});
}
void nvbit_add_call_arg_reg_val(const Instr* instr, int number, bool) {
  cpu::require(number == fake::code[instr].operands[0].u.reg.num, "results are read from the destination");
  fake::add_argument(instr, {32, [](auto& lane, auto) { return lane.result; }});
}
void nvbit_add_call_arg_mref_addr64(const Instr* instr, int operand, bool) {
  fake::add_argument(instr, {64, [=](auto& lane, auto) { return lane.addresses[operand]; }});
}
void nvbit_add_call_arg_launch_val64(const Instr* instr, int offset, bool) {
  cpu::require(offset == 0, "the launch value's offset can only be 0");
  fake::add_argument(instr, {64, [](auto&, auto launch) { return launch; }});
}
void nvbit_enable_instrumented(CUcontext, CUfunction function, bool on, bool) {
  cpu::require(function->enabled == on || !function->queued, "a function's code is not switched while it is queued");
  function->enabled = on;
}
void nvbit_set_at_launch(CUcontext, CUfunction function, uint64_t word, CUstream, uint64_t launch_handle) {
  cpu::require(fake::inside_graph_launch == (launch_handle != 0), "a graph node's word goes with its handle");
  function->launch_word = word;
}

extern "C" CUresult cuKernelGetFunction(CUfunction*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; }
extern "C" CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  cpu::require(!fake::inside_graph_launch, "the driver is not called from a graph node's callback");
  *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 24 : attribute == CU_FUNC_ATTRIBUTE_BINARY_VERSION ? 75 : 256;
  return CUDA_SUCCESS;
}
