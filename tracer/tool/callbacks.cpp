// The functions that NVBit calls. NVBit may hold a lock of its own meanwhile, so none of them waits without
// limit for another of the program's threads.
#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <utility>

#include "tool/calls.hpp"

namespace gcl {
namespace {

constexpr std::chrono::milliseconds kLongestWaitToLaunch{200};

class Process {
 public:
  // Never destroyed, because the driver calls back while the program's statics are being torn down.
  static Process& get() {
    static Process& process = *new Process;
    return process;
  }

  // Null if this process is not traced. Contexts are numbered as they first launch, which repeats between runs.
  Context* context(CUcontext handle) {
    const std::lock_guard lock(mutex_);
    if (!started_) start();
    if (!settings_ || !handle || getpid() != owner_) return nullptr;
    Context*& context = contexts_[handle];
    if (!context) {
      context = new Context(handle, *settings_, context_count_++);
      context->session().set_profiling(profiling_);
    }
    return context;
  }

  Context* existing(CUcontext handle) {
    const std::lock_guard lock(mutex_);
    const auto found = contexts_.find(handle);
    return found == contexts_.end() ? nullptr : found->second;
  }

  std::vector<Context*> all() {
    const std::lock_guard lock(mutex_);
    std::vector<Context*> contexts;
    for (const auto& entry : contexts_) contexts.push_back(entry.second);
    return contexts;
  }

  void set_profiling(bool on) {
    const std::lock_guard lock(mutex_);
    profiling_ = on;
    for (const auto& entry : contexts_) entry.second->session().set_profiling(on);
  }

  // Closes one context, or all that are left if the handle is null.
  void close(CUcontext handle) {
    if (getpid() != owner_) return;  // a forked child has copies of the tables, but not the threads
    std::map<CUcontext, Context*> closing;
    {
      const std::lock_guard lock(mutex_);
      if (handle) closing.insert(contexts_.extract(handle));
      if (!handle) closing.swap(contexts_);
    }
    for (const auto& entry : closing) entry.second->close(/*may_call_driver=*/handle != nullptr);
  }

 private:
  // Put off until the first launch: launchers leave no directory, and a worker may set its own rank.
  void start() {
    started_ = true;
    try {
      auto settings = std::make_unique<Settings>(process_environment);
      const Directory directory(settings->directory);
      if (!directory.claim(settings->run)) {
        return directory.report("warning", "process " + std::to_string(getpid()) +
                                               " was not traced, because another with the same rank, or none, "
                                               "launched first; give each process its own RANK");
      }
      settings_ = std::move(settings);
      owner_ = getpid();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "gcl-sampler: error: %s\n", error.what());
    }
  }

  std::mutex mutex_;
  bool started_ = false;
  bool profiling_ = false;
  std::atomic<pid_t> owner_{0};
  std::unique_ptr<Settings> settings_;
  std::map<CUcontext, Context*> contexts_;
  std::uint32_t context_count_ = 0;
};

// The launch call that this thread is in, from its entry to its exit.
struct Call {
  Context* context;
  CUstream stream;
  bool is_graph;
  std::unique_lock<std::timed_mutex> lock;
  std::vector<Word> words;
};

// Plain values, because the driver also calls back after a thread's destructors have run.
thread_local Call* current_call = nullptr;
thread_local bool inside_tool = false;  // the tool's own driver calls come back to it too

template <typename Work>
void shielded(CUcontext handle, Work work) {
  const bool was_inside = std::exchange(inside_tool, true);
  try {
    work();
  } catch (const std::exception& error) {
    if (Context* context = Process::get().existing(handle)) context->session().fail(error.what());
  }
  inside_tool = was_inside;
}

void enter_launch(Context& context, const std::optional<KernelCall>& kernel, CUstream stream) {
  if (is_capturing(stream)) {
    if (kernel) context.add_to_graph(kernel->function);
    return;
  }
  // The system clock, because GCC 12's ThreadSanitizer does not see a lock that waits by the steady one.
  const auto deadline = std::chrono::system_clock::now() + kLongestWaitToLaunch;
  current_call = new Call{&context, stream, !kernel, {context.launching, deadline}, {}};
  if (kernel) current_call->words.push_back(context.before_launch(*kernel));
}

void leave_launch(bool launched) {
  const std::unique_ptr<Call> call(std::exchange(current_call, nullptr));
  for (const Word word : call->words) {
    if (word && launched) call->context->finish_later(call->stream, word);
    if (word && !launched) call->context->session().cancel(word);
  }
}

void enter_call(CUcontext handle, nvbit_api_cuda_t call, const char* name, const void* arguments) {
  Process& process = Process::get();
  const auto kernel = kernel_call(call, arguments);
  const auto graph_stream = graph_launch_stream(call, arguments);
  const CUfunction node_kernel = graph_node_kernel(call, arguments);
  if (kernel || graph_stream || node_kernel || begins_capture(call) || is_deprecated_launch(call)) {
    Context* const context = process.context(handle);
    if (!context) return;
    if (kernel || graph_stream) return enter_launch(*context, kernel, kernel ? kernel->stream : *graph_stream);
    if (node_kernel) return context->add_to_graph(node_kernel);
    if (begins_capture(call)) return context->before_graph_building();
    throw std::runtime_error(std::string("the program uses the deprecated ") + name + ", which is not traced");
  }
  if (call == API_CUDA_cuProfilerStart || call == API_CUDA_cuProfilerStop) {
    process.set_profiling(call == API_CUDA_cuProfilerStart);
  } else if (call == API_CUDA_cuModuleUnload) {
    for (Context* context : process.all()) context->forget(static_cast<const cuModuleUnload_params*>(arguments)->hmod);
  } else if (call == API_CUDA_cuLibraryUnload && process.existing(handle)) {
    const CUmodule module = module_of(static_cast<const cuLibraryUnload_params*>(arguments)->library);
    if (module) process.existing(handle)->forget(module);
  }
}

}  // namespace
}  // namespace gcl

void nvbit_at_init() {
  // NVBit may take the tool out of the environment, which would hide the workers that this process starts.
  Dl_info tool{};
  if (dladdr(reinterpret_cast<void*>(&nvbit_at_init), &tool)) setenv("CUDA_INJECTION64_PATH", tool.dli_fname, 0);
}

void nvbit_at_cuda_event(CUcontext context, int is_exit, nvbit_api_cuda_t call, const char* name, void* arguments,
                         CUresult* status) {
  using namespace gcl;
  if (inside_tool) return;
  shielded(context, [&] {
    if (!is_exit) return enter_call(context, call, name, arguments);
    if (current_call && (kernel_call(call, arguments) || graph_launch_stream(call, arguments))) {
      leave_launch(!status || *status == CUDA_SUCCESS);
    }
  });
}

// Comes between the entry and the exit of a graph launch, when the driver must not be called.
void nvbit_at_graph_node_launch(CUcontext context, CUfunction function, CUstream stream, uint64_t launch_handle) {
  using namespace gcl;
  shielded(context, [&] {
    if (!current_call || !current_call->is_graph) {
      return nvbit_set_at_launch(context, function, 0, stream, launch_handle);
    }
    if (Process::get().existing(context) != current_call->context) {
      nvbit_set_at_launch(context, function, 0, stream, launch_handle);
      return current_call->context->session().fail("a graph spans several contexts, which is not traced");
    }
    current_call->words.push_back(current_call->context->before_graph_node(function, stream, launch_handle));
  });
}

void nvbit_at_ctx_term(CUcontext context) {
  if (context) gcl::shielded(context, [&] { gcl::Process::get().close(context); });
}

void nvbit_at_term() {
  gcl::shielded(nullptr, [] { gcl::Process::get().close(nullptr); });
}
