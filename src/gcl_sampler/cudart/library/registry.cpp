#include "registry.hpp"

#include <fatbinary_section.h>

#include "context.hpp"

namespace gcl::cudart {
namespace {

struct FatbinHeading {
  uint32_t magic;
  uint16_t version;
  uint16_t heading_bytes;
  uint64_t content_bytes;
};

Module* module_of(void** handle) { return reinterpret_cast<Module*>(handle); }

void forget(std::map<const void*, Symbol>& symbols, const Module* module) {
  for (auto entry = symbols.begin(); entry != symbols.end();) {
    entry = entry->second.module == module ? symbols.erase(entry) : std::next(entry);
  }
}

}  // namespace

Registry& registry() {
  // Never destroyed, because exit handlers still call the runtime.
  static auto* const instance = new Registry;
  return *instance;
}

extern "C" {

// A Module is never freed, so that its address names no other module later.
void** __cudaRegisterFatBinary(void* wrapper) {
  const auto* heading = reinterpret_cast<const FatbinHeading*>(static_cast<__fatBinC_Wrapper_t*>(wrapper)->data);
  const size_t size = heading->heading_bytes + heading->content_bytes;
  return reinterpret_cast<void**>(new Module{{reinterpret_cast<const char*>(heading), size}, {}});
}

void __cudaRegisterFatBinaryEnd(void**) {}

void __cudaUnregisterFatBinary(void** handle) {
  const Lock lock;
  forget(registry().kernels, module_of(handle));
  forget(registry().variables, module_of(handle));
}

void __cudaRegisterFunction(void** handle, const char* stand_in, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  const Lock lock;
  registry().kernels.insert({stand_in, {module_of(handle), name}});
}

void __cudaRegisterVar(void** handle, char* stand_in, char*, const char* name, int, size_t, int, int) {
  const Lock lock;
  registry().variables.insert({stand_in, {module_of(handle), name}});
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* name, int, size_t size, int, int) {
  const Lock lock;
  module_of(handle)->managed_variables.push_back({pointer, name, size});
}

// Called before the host first touches a managed variable.
char __cudaInitModule(void** handle) {
  const Lock lock;
  context().load(module_of(handle));
  return true;
}

// These serve features of later GPUs and of other compilers.
void __cudaRegisterHostVar(void**, const char*, char*, size_t) {}
void __cudaRegisterUnifiedTable(void**, void*, size_t, void*, size_t) {}

// A kernel's handle is its stand-in's address, so every call that takes a kernel accepts either.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stand_in) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stand_in));
  return cudaSuccess;
}

}  // extern "C"
}  // namespace gcl::cudart
