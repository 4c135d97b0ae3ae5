// Copying and setting memory. Each call is a case of the three-dimensional, asynchronous one.
#include "context.hpp"

namespace gcl::cudart {
namespace {

// Rows that lie `pitch` bytes apart, in slices of `slice_rows` rows.
struct Rows {
  char* first;
  size_t pitch;
  size_t slice_rows;

  Rows(const void* start, size_t pitch, size_t slice_rows = 0)
      : first(static_cast<char*>(const_cast<void*>(start))), pitch(pitch), slice_rows(slice_rows) {}
  explicit Rows(cudaPitchedPtr pitched, cudaPos at = {}) : Rows(pitched.ptr, pitched.pitch, pitched.ysize) {
    first = row(at.y, at.z) + at.x;
  }
  char* row(size_t y, size_t z) const { return first + (z * slice_rows + y) * pitch; }
};

template <typename Action>
cudaError_t for_each_row(cudaExtent extent, Action action) {
  for (size_t z = 0; z < extent.depth && extent.width; ++z) {
    for (size_t y = 0; y < extent.height; ++y) {
      if (const cudaError_t error = action(y, z)) return error;
    }
  }
  return cudaSuccess;
}

bool reads_device(cudaMemcpyKind kind) { return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice; }
bool writes_device(cudaMemcpyKind kind) { return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice; }

cudaError_t copy_rows(Rows to, Rows from, cudaExtent extent, cudaMemcpyKind kind, cudaStream_t stream) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) return remember(cudaErrorInvalidMemcpyDirection);
  if (extent.width > to.pitch || extent.width > from.pitch) return remember(cudaErrorInvalidPitchValue);
  return submit(stream, [=](Context& c, uint64_t) {
    return for_each_row(extent, [&](size_t y, size_t z) {
      char *destination = to.row(y, z), *source = from.row(y, z);
      if (writes_device(kind) && !c.memory.is_known(destination)) return cudaErrorInvalidValue;
      if (reads_device(kind) && !c.memory.is_known(source)) return cudaErrorInvalidValue;
      return c.memory.copy(destination, source, extent.width);
    });
  });
}

cudaError_t fill_rows(Rows rows, int value, cudaExtent extent, cudaStream_t stream) {
  if (extent.width > rows.pitch) return remember(cudaErrorInvalidValue);
  return submit(stream, [=](Context& c, uint64_t) {
    return for_each_row(extent, [&](size_t y, size_t z) { return c.memory.fill(rows.row(y, z), value, extent.width); });
  });
}

// Finds the address of `size` bytes at an offset in a variable.
cudaError_t locate(void** pointer, const void* symbol, size_t offset, size_t size) {
  return call([&](Context& c) {
    const Allocation* variable = c.variable(symbol);
    if (!variable) return cudaErrorInvalidSymbol;
    *pointer = pointer_to(variable->address + offset);
    return variable->holds(address_of(*pointer), size) ? cudaSuccess : cudaErrorInvalidValue;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  if (!copy || copy->srcArray || copy->dstArray) return remember(cudaErrorInvalidValue);
  const Rows to(copy->dstPtr, copy->dstPos), from(copy->srcPtr, copy->srcPos);
  return copy_rows(to, from, copy->extent, copy->kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_rows({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, stream);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                                cudaStream_t stream) {
  if (to_device || from_device) return remember(cudaErrorInvalidDevice);
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyBatchAsync(void* const* to, const void* const* from, const size_t* sizes, size_t count,
                                 cudaMemcpyAttributes*, size_t*, size_t, cudaStream_t stream) {
  for (size_t i = 0; i < count; ++i) {
    if (const cudaError_t error = cudaMemcpyAsync(to[i], from[i], sizes[i], cudaMemcpyDefault, stream)) return error;
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  if (!writes_device(kind) && kind != cudaMemcpyDefault) return remember(cudaErrorInvalidMemcpyDirection);
  void* to;
  if (const cudaError_t error = locate(&to, symbol, offset, size)) return error;
  return cudaMemcpyAsync(to, from, size, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  if (!reads_device(kind) && kind != cudaMemcpyDefault) return remember(cudaErrorInvalidMemcpyDirection);
  void* from;
  if (const cudaError_t error = locate(&from, symbol, offset, size)) return error;
  return cudaMemcpyAsync(to, from, size, kind, stream);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr pitched, int value, cudaExtent extent, cudaStream_t stream) {
  return fill_rows(Rows(pitched), value, extent, stream);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return fill_rows({to, pitch}, value, {width, height, 1}, stream);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, size, value, size, 1, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) { return cudaMemcpy3DAsync(copy, cudaStreamLegacy); }

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, cudaStreamLegacy);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, size, kind, cudaStreamLegacy);
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, cudaStreamLegacy);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, cudaStreamLegacy);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, cudaStreamLegacy);
}

cudaError_t cudaMemset3D(cudaPitchedPtr pitched, int value, cudaExtent extent) {
  return cudaMemset3DAsync(pitched, value, extent, cudaStreamLegacy);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, cudaStreamLegacy);
}

cudaError_t cudaMemset(void* to, int value, size_t size) { return cudaMemsetAsync(to, value, size, cudaStreamLegacy); }

}  // extern "C"
}  // namespace gcl::cudart
