#include "core/settings.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>

namespace gcl {
namespace {

std::optional<std::uint64_t> parse_number(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  std::uint64_t number = 0;
  const char* end = text->data() + text->size();
  const auto parsed = std::from_chars(text->data(), end, number);
  if (parsed.ec != std::errc{} || parsed.ptr != end) return std::nullopt;
  return number;
}

}  // namespace

std::optional<std::string> process_environment(const char* name) {
  const char* value = std::getenv(name);
  if (!value) return std::nullopt;
  return value;
}

std::optional<std::uint64_t> rank_of(const Environment& environment) {
  // Innermost launcher first: torchrun often runs inside a Slurm task.
  for (const char* name :
       {"RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = parse_number(environment(name))) return rank;
  }
  return std::nullopt;
}

Schedule::Schedule(const std::string& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  if (!file) return;
  while (!(file >> std::ws).eof()) {
    std::uint32_t context;
    std::uint64_t id;
    char action;
    Entry entry;
    std::string name;
    file >> context >> id >> action >> entry.number;
    for (auto& size : entry.grid) file >> size;
    for (auto& size : entry.block) file >> size;
    if (!std::getline(file.ignore(), name)) throw std::runtime_error("cannot read the schedule " + path);
    entry.action = static_cast<Action>(action);
    entry.name = &*names.insert(name).first;
    entries.emplace(std::pair{context, id}, entry);
    if (entry.action == Action::kSample) {
      sampled_names.insert(name);
      last_sample[context] = std::max(last_sample[context], id);
    }
  }
}

KernelPattern::KernelPattern(std::string text) : text_(std::move(text)) {
  if (const int error = regcomp(&compiled_, text_.c_str(), REG_EXTENDED | REG_NOSUB)) {
    char reason[128];
    regerror(error, &compiled_, reason, sizeof reason);
    throw std::invalid_argument(reason);
  }
}

bool KernelPattern::matches(const std::string& mangled_name) const {
  const auto is_in = [this](const char* name) { return name && regexec(&compiled_, name, 0, nullptr, 0) == 0; };
  // The demangler would take a plain name such as "f" for a type.
  const bool is_mangled = mangled_name.rfind("_Z", 0) == 0;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      is_mangled ? abi::__cxa_demangle(mangled_name.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  return is_in(mangled_name.c_str()) || is_in(demangled.get());
}

Settings::Settings(const Environment& environment) {
  const auto text = [&](const std::string& name) { return environment(("GCL_TRACER_" + name).c_str()); };
  const auto number = [&](const std::string& name) {
    const auto value = parse_number(text(name));
    if (text(name) && !value) throw std::runtime_error("GCL_TRACER_" + name + " is not a whole number");
    return value;
  };
  if (!text("OUTPUT") || !number("SM_COUNT").value_or(0)) {
    throw std::runtime_error("the tracer has no settings; start the program with `gcl-sampler trace`");
  }
  const auto rank = rank_of(environment);
  const std::string rank_name = rank ? "rank-" + std::to_string(*rank) : "";
  directory = *text("OUTPUT") + (rank ? "/" + rank_name : "");
  run = text("RUN").value_or("");
  whole = number("WHOLE").value_or(0);
  sm_count = *number("SM_COUNT");
  hardware_sm = number("SM");
  first_id = number("FIRST").value_or(1);
  last_id = number("LAST").value_or(UINT64_MAX);
  waits_for_profiler = number("PROFILER").value_or(0);
  std::istringstream patterns(text("SKIP_KERNELS").value_or(""));
  for (std::string pattern; std::getline(patterns, pattern);) skipped_kernels.emplace_back(pattern);
  instruments_all = number("INSTRUMENT_ALL").value_or(0);
  buffer_bytes = number("BUFFER_BYTES").value_or(256 << 20);
  history_bytes = number("HISTORY_BYTES").value_or(0);
  if (const auto schedules = text("SCHEDULES")) schedule.emplace(*schedules + "/" + (rank ? rank_name : "only"));
}

}  // namespace gcl
