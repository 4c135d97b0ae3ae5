// A stand-in for a traced CUDA program: the whole tool, between a fake driver and a fake NVBit.
// Each argument is one action, and those that launch the toy kernel read ACTION:NAME:BLOCKS.
#include <csignal>
#include <set>
#include <sstream>

#include "tests/fake_nvbit.hpp"

namespace {

CUctx_st contexts[2];
CUcontext context = contexts;
CUstream stream = nullptr;
std::map<std::pair<CUcontext, std::string>, std::unique_ptr<CUfunc_st>> functions;
std::vector<std::pair<CUfunction, gcl::Dim3>> graph;

void driver_call(nvbit_api_cuda_t call, void* arguments, const std::function<void()>& work = [] {},
                 CUresult result = CUDA_SUCCESS) {
  CUresult status = CUDA_ERROR_UNKNOWN;
  nvbit_at_cuda_event(context, 0, call, "cuLaunch", arguments, &status);
  work();
  status = result;
  nvbit_at_cuda_event(context, 1, call, "cuLaunch", arguments, &status);
}

void launch(const std::string& action, const std::string& name, gcl::Dim3 grid) {
  auto& owned = functions[{context, name}];
  if (!owned) owned = std::make_unique<CUfunc_st>(name);
  const CUfunction function = owned.get();
  const auto [x, y, z] = grid;
  const auto [width, height, depth] = toy::kBlock;
  const auto start = [&] {
    CUstream_st& queue = fake::stream(action == "per-thread" ? CU_STREAM_PER_THREAD : stream);
    queue.capturing ? graph.push_back({function, grid}) : queue.enqueue(function->snapshot(grid));
  };
  if (action == "plain" || action == "refused") {
    cuLaunchKernel_params call{function, x, y, z, width, height, depth, 64, stream, nullptr, nullptr};
    if (action == "plain") driver_call(API_CUDA_cuLaunchKernel, &call, start);
    if (action == "refused") driver_call(API_CUDA_cuLaunchKernel, &call, [] {}, CUDA_ERROR_INVALID_VALUE);
  } else if (action == "per-thread") {
    cuLaunchKernel_ptsz_params call{function, x, y, z, width, height, depth, 64, nullptr, nullptr, nullptr};
    driver_call(API_CUDA_cuLaunchKernel_ptsz, &call, start);
  } else if (action == "cooperative") {
    cuLaunchCooperativeKernel_params call{function, x, y, z, width, height, depth, 64, stream, nullptr};
    driver_call(API_CUDA_cuLaunchCooperativeKernel, &call, start);
  } else if (action == "extended") {
    const CUlaunchConfig config{x, y, z, width, height, depth, 64, stream, nullptr, 0};
    cuLaunchKernelEx_params call{&config, function, nullptr, nullptr};
    driver_call(API_CUDA_cuLaunchKernelEx, &call, start);
  } else {
    cpu::require(action == "node", "the action exists");
    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = function;
    cuGraphAddKernelNode_v2_params call{nullptr, nullptr, nullptr, 0, &node};
    driver_call(API_CUDA_cuGraphAddKernelNode_v2, &call, [&] { graph.push_back({function, grid}); });
  }
}

void launch_graph(int repeats) {
  cuGraphLaunch_params call{nullptr, stream};
  driver_call(API_CUDA_cuGraphLaunch, &call, [&] {
    for (const auto& [function, grid] : graph) {
      function->node_grid = grid;
      fake::inside_graph_launch = true;
      nvbit_at_graph_node_launch(context, function, stream, 1);
      fake::inside_graph_launch = false;
      for (int repeat = 0; repeat < repeats; ++repeat) fake::stream(stream).enqueue(function->snapshot(grid));
    }
  });
}

// The same handles come back, with code that has no probes.
void reload_module() {
  cuCtxSynchronize();
  cuModuleUnload_params call{&fake::module};
  driver_call(API_CUDA_cuModuleUnload, &call);
  for (auto& [instr, code] : fake::code) code.probes.clear();
  for (auto& [key, function] : functions) function->enabled = false;
}

}  // namespace

int main(int argument_count, char** arguments) {
  nvbit_at_init();
  std::promise<void> gate;
  bool destroys_contexts = true;
  const std::map<std::string, std::function<void()>> actions{
      {"stream-1", [] { stream = &fake::streams[1]; }},
      {"stream-2", [] { stream = &fake::streams[2]; }},
      {"other-context", [] { context = context == contexts ? contexts + 1 : contexts; }},
      {"capture", [] { driver_call(API_CUDA_cuStreamBeginCapture_v2, nullptr, [] { stream->capturing = true; }); }},
      {"end-capture", [] { stream->capturing = false; }},
      {"graph", [] { launch_graph(1); }},
      {"graph-loop", [] { launch_graph(2); }},
      {"start", [] { driver_call(API_CUDA_cuProfilerStart, nullptr); }},
      {"stop", [] { driver_call(API_CUDA_cuProfilerStop, nullptr); }},
      {"deprecated", [] { driver_call(API_CUDA_cuLaunch, nullptr); }},
      {"reload", reload_module},
      {"hold", [&] { fake::stream(stream).enqueue([&] { gate.get_future().wait(); }); }},
      {"release", [&] { gate.set_value(); }},
      {"wait", [] { fake::stream(stream).wait(); }},
      {"die", [] { std::raise(SIGKILL); }},
      {"keep-contexts", [&] { destroys_contexts = false; }},
  };
  for (int index = 1; index < argument_count; ++index) {
    std::istringstream argument(arguments[index]);
    std::string action, name;
    unsigned blocks = 0;
    std::getline(std::getline(argument, action, ':'), name, ':') >> blocks;
    blocks ? launch(action, name, toy::grid_of(blocks)) : actions.at(action)();
  }
  for (CUctx_st& each : contexts) {
    if (destroys_contexts) nvbit_at_ctx_term(&each);
  }
  nvbit_at_term();
  std::fflush(stdout);
  std::_Exit(0);
}
