// All the launches of one CUDA context: which to record, where their packets go, and when they are listed.
// Every method may be called from any thread. None waits for the GPU, and none throws: a fault goes to the
// status file and ends the recording, while packets are still taken so that no kernel is left waiting.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "core/history.hpp"
#include "core/recording.hpp"
#include "core/settings.hpp"

namespace gcl {

class Session {
 public:
  // `settings` must outlive the session, and its directory must have been claimed.
  Session(const Settings& settings, std::uint32_t context);

  // Returns the site that the instruction's probes are to send.
  std::uint32_t add_instruction(Instruction instruction);

  void set_profiling(bool on);
  bool records_next_launch() const;
  bool has_recorded_all() const;
  // False if all that can ever be wanted of this kernel is its accesses.
  bool needs_every_instruction(const std::string& kernel_name) const;
  bool needs_results() const { return !settings_.schedule; }
  bool instruments_all() const { return settings_.instruments_all; }
  // Whether no launch of this kernel will be recorded, so that it must run as it is.
  bool leaves_out(const std::string& kernel_name);

  // Gives the launch the next id, and returns its launch word. Unless that is 0, end() or cancel() must follow.
  Word begin(Launch launch);
  // For a source that sends a launch's warps one after another, in the order of a trace: the packets that
  // follow are this warp's, and go straight to the file.
  void begin_warp(Word word, std::uint64_t block, std::uint32_t warp, std::uint64_t length);
  void consume(const Packet* packets, std::size_t count);
  // All the launch's packets must have been consumed. Returns once its trace is on disk.
  void end(Word word, const Counts& counts);
  void cancel(Word word);

  bool is_idle() const;  // no launch is between begin() and end()
  void warn_once(const std::string& text);
  void fail(const std::string& cause);
  void close();

 private:
  // A launch between begin() and end().
  struct Flight {
    std::uint64_t id;
    Launch launch;
    std::string file_stem;
    bool awaits_history = false;  // a sample that has sent nothing yet
    std::unique_ptr<Recording> recording;
  };

  const Schedule::Entry* scheduled(std::uint64_t id) const;
  Word mode(std::uint64_t id) const;  // the launch word without its handle; 0 if nothing is recorded
  bool matches_first_pass(std::uint64_t id, const Launch& launch);
  const KernelPattern* pattern_of(const std::string& kernel_name);
  void list_left_out(std::uint64_t id, const KernelPattern& pattern);
  void route(const Packet& packet);
  std::unique_ptr<Flight> land(Word word);
  void list_finished();
  void stop(const std::string& cause, const char* kind = "error");
  std::string describe(std::uint64_t id) const;

  const Settings& settings_;
  const Directory directory_;
  const std::uint32_t context_;

  mutable std::mutex mutex_;
  std::deque<Site> sites_;  // a deque, because recordings point into it
  std::uint64_t launch_count_ = 0;
  bool profiling_ = false;
  bool stopped_ = false;
  std::vector<std::unique_ptr<Flight>> flights_;  // by handle
  std::vector<std::uint32_t> free_handles_;
  std::uint64_t buffered_bytes_ = 0;
  std::set<std::uint64_t> unfinished_;             // ids
  std::map<std::uint64_t, std::string> unlisted_;  // finished traces that wait for an earlier launch
  History history_;
  std::unordered_map<std::string, const KernelPattern*> patterns_;  // by kernel name; null for a traced kernel
  std::map<const KernelPattern*, std::uint64_t> left_out_counts_;
  std::set<std::string> warnings_;
};

}  // namespace gcl
