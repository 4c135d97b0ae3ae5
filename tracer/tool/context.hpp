// The tracing of one CUDA context. Its kernels run as they are until one is wanted, then with the probes,
// and as they are again once the last wanted one is over. Failures throw.
#pragma once

#include <atomic>
#include <mutex>

#include "tool/instrumenter.hpp"

namespace gcl {

struct KernelCall {
  CUfunction function;
  Dim3 grid;
  Dim3 block;
  std::uint32_t dynamic_shared_bytes;
  CUstream stream;
};

class Context {
 public:
  Context(CUcontext handle, const Settings& settings, std::uint32_t number);

  Session& session() { return session_; }

  // These two return the launch word, which goes to finish_later() or Session::cancel() unless it is 0.
  Word before_launch(const KernelCall& call);
  Word before_graph_node(CUfunction function, CUstream stream, std::uint64_t launch_handle);
  void finish_later(CUstream stream, Word word);

  // Nobody can tell when a graph will run, so its kernels carry the probes from the start to the end.
  void before_graph_building();
  void add_to_graph(CUfunction function);

  void forget(CUmodule module) { instrumenter_.forget(module); }
  void close(bool may_call_driver);

  // NVBit keeps one launch word for each function, so a launch should be handed over before the next is prepared.
  std::timed_mutex launching;

 private:
  enum class Phase { kBefore, kProbing, kAfter };

  void enter(Phase phase);
  void probe(const Kernel& kernel);
  Launch describe(CUfunction function, CUstream stream) const;

  CUcontext handle_;
  Session session_;
  Instrumenter instrumenter_;
  std::once_flag linking_;
  std::atomic<Link*> link_{nullptr};
  std::atomic<Phase> phase_{Phase::kBefore};
  std::atomic<bool> has_launched_{false};
  std::atomic<bool> has_graphs_{false};
};

}  // namespace gcl
