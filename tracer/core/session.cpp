#include "core/session.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace gcl {
namespace {

constexpr char kTraceSuffix[] = ".traceg.xz";
constexpr char kHistorySuffix[] = ".touched.xz";
constexpr char kLeftOutSuffix[] = ".left-out";  // traces/kernel_list.py knows it too
constexpr std::uint64_t kMostBlocks = (1u << 31) - 1;

std::string shape_text(const std::string& name, const Dim3& grid, const Dim3& block) {
  return name + " on " + dim3_text(grid) + " blocks of " + dim3_text(block);
}

std::string context_suffix(std::uint32_t context) {
  char suffix[16] = "";
  if (context) std::snprintf(suffix, sizeof suffix, "-ctx_0x%x", context);
  return suffix;
}

}  // namespace

Session::Session(const Settings& settings, std::uint32_t context)
    : settings_(settings),
      directory_(settings.directory),
      context_(context),
      history_(settings.history_bytes) {}

std::uint32_t Session::add_instruction(Instruction instruction) {
  const std::uint32_t flags = site_flags(instruction);
  const std::lock_guard lock(mutex_);
  sites_.emplace_back(std::move(instruction));
  return (sites_.size() - 1) | flags;
}

void Session::set_profiling(bool on) {
  const std::lock_guard lock(mutex_);
  profiling_ = on;
}

bool Session::records_next_launch() const {
  const std::lock_guard lock(mutex_);
  return mode(launch_count_ + 1) != 0;
}

bool Session::has_recorded_all() const {
  const std::lock_guard lock(mutex_);
  if (stopped_) return true;
  if (!settings_.schedule) return launch_count_ >= settings_.last_id;
  const auto last = settings_.schedule->last_sample.find(context_);
  return last == settings_.schedule->last_sample.end() || launch_count_ >= last->second;
}

bool Session::needs_every_instruction(const std::string& kernel_name) const {
  return !settings_.schedule || settings_.schedule->sampled_names.count(kernel_name);
}

bool Session::leaves_out(const std::string& kernel_name) {
  // A kernel that the first pass left out is not in the schedule, so the second needs no patterns.
  if (settings_.schedule) return !settings_.schedule->names.count(kernel_name);
  const std::lock_guard lock(mutex_);
  return pattern_of(kernel_name) != nullptr;
}

const KernelPattern* Session::pattern_of(const std::string& kernel_name) {
  const auto& patterns = settings_.skipped_kernels;
  if (patterns.empty()) return nullptr;
  const auto [known, is_new] = patterns_.try_emplace(kernel_name, nullptr);
  if (is_new) {
    const auto matches = [&](const KernelPattern& pattern) { return pattern.matches(kernel_name); };
    const auto found = std::find_if(patterns.begin(), patterns.end(), matches);
    if (found != patterns.end()) known->second = &*found;
  }
  return known->second;
}

// The launch keeps its place in the list, so that every total says that it is missing.
void Session::list_left_out(std::uint64_t id, const KernelPattern& pattern) {
  ++left_out_counts_[&pattern];
  unlisted_[id] = "kernel-" + std::to_string(id) + context_suffix(context_) + kLeftOutSuffix;
  try {
    list_finished();
  } catch (const std::exception& error) {
    stop(error.what());
  }
}

const Schedule::Entry* Session::scheduled(std::uint64_t id) const {
  if (!settings_.schedule) return nullptr;
  const auto entry = settings_.schedule->entries.find({context_, id});
  return entry == settings_.schedule->entries.end() ? nullptr : &entry->second;
}

Word Session::mode(std::uint64_t id) const {
  if (stopped_) return 0;
  if (settings_.schedule) {
    const auto* entry = scheduled(id);
    if (!entry || entry->action == Schedule::Action::kCheck) return 0;
    return entry->action == Schedule::Action::kSample ? kCount | kEverything : kAccesses;
  }
  if (id < settings_.first_id || id > settings_.last_id) return 0;
  if (settings_.waits_for_profiler && !profiling_) return 0;
  const Word selector = settings_.hardware_sm.value_or(settings_.sm_count);
  return kCount | kOneSm | (settings_.hardware_sm ? kHardwareSm : 0) | (settings_.whole ? kEverything : 0) |
         selector << 32;
}

bool Session::matches_first_pass(std::uint64_t id, const Launch& launch) {
  const auto* first = scheduled(id);
  if (!first || (*first->name == launch.name && first->grid == launch.grid && first->block == launch.block)) {
    return true;
  }
  stop(describe(id) + " is " + shape_text(launch.name, launch.grid, launch.block) + ", but was " +
           shape_text(*first->name, first->grid, first->block),
       "differs");
  return false;
}

Word Session::begin(Launch launch) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t id = ++launch_count_;
  if (!matches_first_pass(id, launch) || !mode(id)) return 0;
  if (const KernelPattern* pattern = pattern_of(launch.name)) {
    list_left_out(id, *pattern);
    return 0;
  }
  if (launch.block_count() > kMostBlocks) {
    stop(describe(id) + " has more than the limit of " + std::to_string(kMostBlocks) + " blocks");
    return 0;
  }
  if (free_handles_.empty()) {
    if (flights_.size() == kHandles) {
      stop("more than the limit of " + std::to_string(kHandles) + " launches are under way at once");
      return 0;
    }
    free_handles_.push_back(flights_.size());
    flights_.emplace_back();
  }
  const std::uint32_t handle = free_handles_.back();
  free_handles_.pop_back();
  Word word = mode(id) | handle;
  // Nearly every warp accesses memory, so with more warps than this the attempt would be wasted.
  if ((word & kOneSm) && !(word & kEverything) && launch.block_count() * launch.block_warps() <= kMostAccesses) {
    word |= kFootprint;
  }

  // A sample is named by its number in the plan, which is unique across ranks and contexts.
  const auto* entry = scheduled(id);
  auto& flight = *(flights_[handle] = std::make_unique<Flight>());
  flight.id = id;
  flight.launch = std::move(launch);
  flight.file_stem =
      "kernel-" + (entry ? std::to_string(entry->number) : std::to_string(id) + context_suffix(context_));
  if (word & kCount) {
    flight.awaits_history = entry != nullptr;
    flight.recording =
        std::make_unique<Recording>(flight.launch, id, word, directory_.file(flight.file_stem + kTraceSuffix));
  }
  unfinished_.insert(id);
  return word;
}

void Session::begin_warp(Word word, std::uint64_t block, std::uint32_t warp, std::uint64_t length) {
  const std::lock_guard lock(mutex_);
  try {
    const auto& recording = flights_[word % kHandles]->recording;
    if (recording && !stopped_) recording->begin_warp(block, warp, length);
  } catch (const std::exception& error) {
    stop(error.what());
  }
}

void Session::consume(const Packet* packets, std::size_t count) {
  const std::lock_guard lock(mutex_);
  try {
    for (std::size_t index = 0; index < count && !stopped_; ++index) route(packets[index]);
    if (stopped_ || buffered_bytes_ <= settings_.buffer_bytes) return;
    for (const auto& flight : flights_) {
      if (flight && flight->recording) flight->recording->store().spill();
    }
    buffered_bytes_ = 0;
  } catch (const std::exception& error) {
    stop(error.what());
  }
}

void Session::route(const Packet& packet) {
  const std::uint32_t index = packet.site & kSiteIndex;
  if (index >= sites_.size() || packet.handle >= flights_.size() || !flights_[packet.handle]) {
    throw std::runtime_error("the GPU sent a record that belongs to no launch under way");
  }
  const Site& site = sites_[index];
  Flight& flight = *flights_[packet.handle];
  if (std::exchange(flight.awaits_history, false)) {
    // The ring keeps the order of execution, so at this moment the history ends where the sample starts.
    CompressedFile file(directory_.file(flight.file_stem + kHistorySuffix));
    history_.write(file);
    file.commit();
  }
  if (settings_.schedule && site.access) history_.add(flight.launch, site, packet);
  if (flight.recording) {
    const std::size_t before = flight.recording->store().bytes_in_memory();
    flight.recording->add(site, packet);
    buffered_bytes_ += flight.recording->store().bytes_in_memory() - before;
  }
}

std::unique_ptr<Session::Flight> Session::land(Word word) {
  const std::uint32_t handle = word % kHandles;
  auto flight = std::move(flights_[handle]);
  free_handles_.push_back(handle);
  if (flight->recording && !stopped_) buffered_bytes_ -= flight->recording->store().bytes_in_memory();
  return flight;
}

void Session::end(Word word, const Counts& counts) {
  std::unique_lock lock(mutex_);
  const auto flight = land(word);
  const bool has_trace = flight->recording && !stopped_;
  lock.unlock();  // other launches' packets keep flowing while this one is compressed
  try {
    try {
      if (has_trace) flight->recording->write(counts);
      if (const auto* entry = scheduled(flight->id); entry && has_trace) {
        directory_.report("sample", std::to_string(entry->number) + " " + std::to_string(counts.warp_instructions));
      }
    } catch (const UnsoundRecording& error) {
      // It is still listed, so that a reader sees the gap.
      directory_.report("error", describe(flight->id) + " has no trace, because " + error.what());
    }
    lock.lock();
    unfinished_.erase(flight->id);
    if (has_trace) unlisted_[flight->id] = flight->file_stem + kTraceSuffix;
    list_finished();
  } catch (const std::exception& error) {
    if (!lock) lock.lock();
    unfinished_.erase(flight->id);
    stop(error.what());
  }
}

void Session::cancel(Word word) {
  {
    const std::lock_guard lock(mutex_);
    flights_[word % kHandles]->recording.reset();
  }
  end(word, {});
}

void Session::list_finished() {
  while (!unlisted_.empty() && (unfinished_.empty() || unlisted_.begin()->first < *unfinished_.begin())) {
    directory_.list(unlisted_.extract(unlisted_.begin()).mapped());
  }
}

bool Session::is_idle() const {
  const std::lock_guard lock(mutex_);
  return unfinished_.empty();
}

void Session::warn_once(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (warnings_.insert(text).second) directory_.report("warning", text);
}

void Session::fail(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  stop(cause);
}

void Session::stop(const std::string& cause, const char* kind) {
  if (!std::exchange(stopped_, true)) directory_.report(kind, cause);
}

void Session::close() {
  const std::lock_guard lock(mutex_);
  if (!unfinished_.empty()) stop(describe(*unfinished_.begin()) + " did not finish");
  for (const KernelPattern& pattern : settings_.skipped_kernels) {
    directory_.report("warning", "--skip-kernel '" + pattern.text() + "' left out " +
                                     std::to_string(left_out_counts_[&pattern]) + " of " + std::to_string(launch_count_) +
                                     " launches" + (context_ ? " of context " + std::to_string(context_) : ""));
  }
  directory_.report("launches", std::to_string(context_) + " " + std::to_string(launch_count_));
}

std::string Session::describe(std::uint64_t id) const {
  return "launch " + std::to_string(id) + (context_ ? " of context " + std::to_string(context_) : "");
}

}  // namespace gcl
