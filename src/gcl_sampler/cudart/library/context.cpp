#include "context.hpp"

#include <pthread.h>

namespace gcl::cudart {
namespace {

pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

}  // namespace

Lock::Lock() { pthread_mutex_lock(&mutex); }
Lock::~Lock() { pthread_mutex_unlock(&mutex); }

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

Context::Context() {
  const Reply reply = channel.ask(Request::kHello, {}, {}, memory.file());
  const auto& n = reply.numbers;
  gpu = {n[0], n[1], n[2], n[3], n[4], n[5], n[6], reply.bytes};
}

uint64_t Context::load(const Module* module) {
  if (!modules_.count(module)) modules_[module] = channel.ask(Request::kLoad, {}, module->fatbin).numbers[0];
  return modules_[module];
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
    kernels_[key] = {n[0], n[1], n[2], n[3], n[4], {n.begin() + 5, n.end()}};
  }
  return &kernels_[key];
}

const Allocation* Context::variable(const void* stand_in) {
  const auto symbol = registry().variables.find(stand_in);
  if (symbol == registry().variables.end()) return nullptr;
  const Reply reply = channel.ask(Request::kFindVariable, {load(symbol->second.module)}, symbol->second.name);
  if (reply.status) return nullptr;
  memory.add_variable(reply.numbers[0], reply.numbers[1]);
  return memory.find(pointer_to(reply.numbers[0]));
}

}  // namespace gcl::cudart
