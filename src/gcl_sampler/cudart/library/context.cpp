#include "context.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>

namespace gcl::cudart {
namespace {

pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

// As on a GPU, a process that was forked after its parent's first call cannot use CUDA.
void disconnect_child() {
  mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  context().is_forked = true;
  context().channel.close();
}

std::string environment_text() {
  std::string text;
  for (char** entry = environ; *entry; ++entry) text.append(*entry).push_back('\0');
  return text;
}

cudaFuncAttributes first_attributes(const Context& c, int registers, size_t shared_bytes, size_t local_bytes,
                                    int bound_threads, int ptx_version, int binary_version) {
  // Each of an SM's four partitions deals its registers to whole warps, 256 at a time.
  const int warps = c.properties.regsPerBlock / 4 / round_up(std::max(registers, 1) * 32, 256) * 4;
  cudaFuncAttributes attributes{};
  attributes.numRegs = registers;
  attributes.sharedSizeBytes = shared_bytes;
  attributes.localSizeBytes = local_bytes;
  attributes.maxThreadsPerBlock = std::min(bound_threads, warps * 32);
  attributes.ptxVersion = ptx_version;
  attributes.binaryVersion = binary_version;
  attributes.maxDynamicSharedSizeBytes = c.properties.sharedMemPerBlock - shared_bytes;
  attributes.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  return attributes;
}

}  // namespace

Lock::Lock() { pthread_mutex_lock(&mutex); }
Lock::~Lock() { pthread_mutex_unlock(&mutex); }
Unlock::Unlock() { pthread_mutex_unlock(&mutex); }
Unlock::~Unlock() { pthread_mutex_lock(&mutex); }

Context& context() {
  // Never destroyed, because exit handlers still call the runtime.
  static auto* const instance = new Context;
  return *instance;
}

void lacks(const char* what) {
  const Lock lock;
  context().channel.ask(Request::kLacks, {}, what);
  stop_program();
}

void refuse_driver_call(const void* return_address) {
  Dl_info caller{};
  dladdr(return_address, &caller);
  const Lock lock;
  context().channel.ask(Request::kDriver, {}, caller.dli_fname ? caller.dli_fname : "");
  stop_program();
}

Context::Context() {
  const Reply reply = channel.ask(Request::kHello, {}, environment_text(), memory.file());
  const auto& n = reply.numbers;
  gpu = {n[0], n[1], n[2], n[3], n[4], n[5], reply.bytes};
  properties = properties_of(gpu);
  properties.totalGlobalMem = memory.capacity();
  pthread_atfork(nullptr, nullptr, disconnect_child);
}

void Context::reset() {
  memory.release_all();
  preferences = {};
  fault = cudaSuccess;
  kernels_.clear();
  // Loading a module again gives its variables their first values.
  for (const auto& [module, number] : std::map(modules_)) {
    if (module->managed_variables.empty()) modules_.erase(module);
  }
}

uint64_t Context::load(const Module* module) {
  if (const auto loaded = modules_.find(module); loaded != modules_.end()) return loaded->second;
  // With -rdc, each translation unit that names a managed variable has its own pointer to it.
  std::map<std::string, void*> placed;
  std::vector<uint64_t> addresses;
  std::string names;
  for (const auto& [pointer, name, size] : module->managed_variables) {
    if (!placed.count(name)) {
      if (memory.allocate(&placed[name], size, MemoryKind::kManagedVariable)) stop_program("out of managed memory");
      addresses.push_back(address_of(placed[name]));
      names.append(name).push_back('\0');
    }
    *pointer = placed[name];
  }
  return modules_[module] = channel.ask(Request::kLoad, addresses, names.append(module->fatbin)).numbers[0];
}

Kernel* Context::kernel(const void* stand_in) {
  const auto symbol = registry().kernels.find(stand_in);
  if (symbol == registry().kernels.end()) return nullptr;
  const auto& [module, name] = symbol->second;
  const auto key = std::pair(module, stand_in);
  if (!kernels_.count(key)) {
    const Reply reply = channel.ask(Request::kFindKernel, {load(module)}, name);
    if (reply.status) return nullptr;
    const auto& n = reply.numbers;
    kernels_[key] = {n[0], name, first_attributes(*this, n[1], n[2], n[3], n[4], n[5], n[6]), static_cast<int>(n[4]),
                     {n.begin() + 7, n.end()}};
  }
  return &kernels_[key];
}

const Allocation* Context::variable(const void* stand_in) {
  const auto symbol = registry().variables.find(stand_in);
  if (symbol == registry().variables.end()) {
    // A managed variable has no stand-in: the program passes its real address.
    const Allocation* managed = memory.find(stand_in);
    return managed && managed->kind == MemoryKind::kManagedVariable ? managed : nullptr;
  }
  const Reply reply = channel.ask(Request::kFindVariable, {load(symbol->second.module)}, symbol->second.name);
  if (reply.status) return nullptr;
  memory.add_variable(reply.numbers[0], reply.numbers[1]);
  return memory.find(pointer_to(reply.numbers[0]));
}

}  // namespace gcl::cudart
