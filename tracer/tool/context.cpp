#include "tool/context.hpp"

#include <chrono>
#include <thread>

namespace gcl {

constexpr std::chrono::seconds kLongestWaitAtExit{10};

Context::Context(CUcontext handle, const Settings& settings, std::uint32_t number)
    : handle_(handle), session_(settings, number), instrumenter_(handle, session_) {}

void Context::enter(Phase phase) {
  if (phase_ == phase) return;
  // NVBit switches a function's code in place, so nothing queued earlier may still be about to run it.
  if (has_launched_) synchronise(handle_);
  std::call_once(linking_, [this] {
    link_ = new Link([this](const Packet* packets, std::size_t count) { session_.consume(packets, count); });
  });
  phase_ = phase;
}

void Context::probe(const Kernel& kernel) {
  if (session_.leaves_out(nvbit_get_func_name(handle_, kernel.function, /*mangled=*/true))) return;
  instrumenter_.instrument(kernel, link_.load()->channel_address());
  // Should anything fail before the real word is set, the probes must not act on an old one.
  nvbit_set_at_launch(handle_, kernel.function, 0);
  nvbit_enable_instrumented(handle_, kernel.function, true);
}

Launch Context::describe(CUfunction function, CUstream stream) const {
  Launch launch;
  launch.name = nvbit_get_func_name(handle_, function, /*mangled=*/true);
  launch.stream = reinterpret_cast<std::uintptr_t>(stream);
  launch.shared_base = nvbit_get_shmem_base_addr(handle_);
  launch.local_base = nvbit_get_local_mem_base_addr(handle_);
  launch.extra_header = "-nvbit version = " NVBIT_VERSION "\n";
  return launch;
}

Word Context::before_launch(const KernelCall& call) {
  if (session_.records_next_launch()) {
    enter(Phase::kProbing);
  } else if (phase_ == Phase::kProbing && !has_graphs_ && session_.has_recorded_all()) {
    enter(Phase::kAfter);
  }
  has_launched_ = true;

  const Kernel kernel = inspect_kernel(call.function);
  const bool probing = phase_ == Phase::kProbing;
  if (probing) {
    probe(kernel);
  } else if (instrumenter_.has_instrumented(kernel)) {
    nvbit_set_at_launch(handle_, kernel.function, 0);
    nvbit_enable_instrumented(handle_, kernel.function, false);
  }

  Launch launch = describe(kernel.function, call.stream);
  launch.grid = call.grid;
  launch.block = call.block;
  launch.shared_bytes = kernel.static_shared_bytes + call.dynamic_shared_bytes;
  launch.registers = kernel.registers;
  launch.binary_version = kernel.binary_version;
  const Word word = session_.begin(std::move(launch));
  if (probing) nvbit_set_at_launch(handle_, kernel.function, word);
  return word;
}

Word Context::before_graph_node(CUfunction function, CUstream stream, std::uint64_t launch_handle) {
  has_launched_ = true;
  func_config_t config{};
  nvbit_get_func_config(handle_, function, &config);
  Launch launch = describe(function, stream);
  launch.grid = {config.gridDimX, config.gridDimY, config.gridDimZ};
  launch.block = {config.blockDimX, config.blockDimY, config.blockDimZ};
  launch.shared_bytes = config.shmem_static_nbytes + config.shmem_dynamic_nbytes;
  launch.registers = config.num_registers;
  launch.binary_version = instrumenter_.binary_version(launch.name);
  const Word word = session_.begin(std::move(launch));
  nvbit_set_at_launch(handle_, function, word, stream, launch_handle);
  return word;
}

void Context::finish_later(CUstream stream, Word word) {
  Link* const link = link_;
  if (!link) throw std::runtime_error("a kernel started that the tracer had no chance to instrument");
  link->after_launch(stream, word, [this, word](const Counts& counts) { session_.end(word, counts); });
}

void Context::before_graph_building() {
  has_graphs_ = true;
  if (!session_.has_recorded_all()) enter(Phase::kProbing);
}

void Context::add_to_graph(CUfunction function) {
  before_graph_building();
  if (phase_ == Phase::kProbing) probe(inspect_kernel(function));
}

void Context::close(bool may_call_driver) {
  if (!session_.is_idle()) {
    if (may_call_driver) synchronise(handle_);
    const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
    while (!may_call_driver && !session_.is_idle() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  // If a kernel may still be running, the receiver stays: without it the kernel would wait for ever.
  if (link_ && session_.is_idle()) link_.load()->stop();
  session_.close();
}

}  // namespace gcl
