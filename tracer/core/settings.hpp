// What to record. The `trace` command passes it in environment variables; tracing/settings.py sets them.
#pragma once

#include <regex.h>

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>

#include "core/launch.hpp"

namespace gcl {

// The value of a variable, or nothing if it is not set.
using Environment = std::function<std::optional<std::string>(const char* name)>;
std::optional<std::string> process_environment(const char* name);

// The rank that torchrun, an MPI launcher or Slurm gave this process.
std::optional<std::uint64_t> rank_of(const Environment& environment);

// The first pass's launches, and what the second is to do with each.
struct Schedule {
  enum class Action : char { kCheck = 'c', kHistory = 'h', kSample = 's' };
  struct Entry {
    Action action;
    std::uint64_t number;  // in the plan
    Dim3 grid;
    Dim3 block;
    const std::string* name;
  };

  // Each line is `context id action number grid-x grid-y grid-z block-x block-y block-z name`.
  // A missing file is an empty schedule: the plan has no launch of this rank.
  explicit Schedule(const std::string& path);
  Schedule(const Schedule&) = delete;

  std::map<std::pair<std::uint32_t, std::uint64_t>, Entry> entries;  // by context and id
  std::map<std::uint32_t, std::uint64_t> last_sample;                // by context
  std::unordered_set<std::string> names;
  std::unordered_set<std::string> sampled_names;
};

// An extended regular expression, which may match any part of a kernel's mangled or demangled name.
class KernelPattern {
 public:
  explicit KernelPattern(std::string text);  // throws std::invalid_argument with the reason
  KernelPattern(const KernelPattern&) = delete;
  ~KernelPattern() { regfree(&compiled_); }

  const std::string& text() const { return text_; }
  bool matches(const std::string& mangled_name) const;

 private:
  std::string text_;
  regex_t compiled_;
};

struct Settings {
  explicit Settings(const Environment& environment);

  std::string directory;  // this rank's
  std::string run;        // tells the `trace` command which directories its own program filled
  bool whole;
  std::uint32_t sm_count;
  std::optional<std::uint32_t> hardware_sm;
  std::uint64_t first_id;
  std::uint64_t last_id;
  bool waits_for_profiler;
  std::list<KernelPattern> skipped_kernels;
  bool instruments_all;         // also the instructions that NVBit is known to mishandle
  std::uint64_t buffer_bytes;   // records beyond this wait on disk
  std::uint64_t history_bytes;  // how much recently touched memory to keep for each sample
  std::optional<Schedule> schedule;  // makes it a second pass
};

}  // namespace gcl
