// What every program of the suite needs on the host: arguments, inputs, device memory and checks.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

// Ends the program with status 1 unless the claim holds.
inline void expect(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "wrong: expected that %s\n", claim);
  std::exit(1);
}

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// The tolerance is absolute for values below 1 and relative above. A NaN is close to nothing.
inline bool is_close(double found, double wanted, double tolerance) {
  return std::fabs(found - wanted) <= tolerance * std::fmax(1.0, std::fabs(wanted));
}

template <typename Found, typename Wanted>
bool all_close(const std::vector<Found>& found, const std::vector<Wanted>& wanted, double tolerance) {
  if (found.size() != wanted.size()) return false;
  for (size_t i = 0; i < found.size(); ++i)
    if (!is_close(found[i], wanted[i], tolerance)) return false;
  return true;
}

__host__ __device__ constexpr int ceil_div(int count, int group) { return (count + group - 1) / group; }

// Arguments of the form name=value. A program's defaults are its sizes in the suite.
class Arguments {
 public:
  Arguments(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      const size_t equals = word.find('=');
      if (equals == std::string::npos) refuse(word + " is not of the form name=value");
      unread_[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }

  std::string text(const std::string& name, const std::string& otherwise) {
    auto entry = unread_.extract(name);
    return entry ? entry.mapped() : otherwise;
  }

  int size(const std::string& name, int otherwise, int multiple_of = 1) {
    const std::string digits = text(name, std::to_string(otherwise));
    char* end = nullptr;
    const long value = std::strtol(digits.c_str(), &end, 10);
    if (*end || value < 1 || value > INT32_MAX || value % multiple_of)
      refuse(name + " must be a positive multiple of " + std::to_string(multiple_of));
    return static_cast<int>(value);
  }

  // Call this after reading them all, so that a misspelt name does not run the program at full size.
  void finish() const {
    if (!unread_.empty()) refuse("there is no argument called " + unread_.begin()->first);
  }

 private:
  [[noreturn]] static void refuse(const std::string& cause) {
    std::fprintf(stderr, "error: %s\n", cause.c_str());
    std::exit(2);
  }

  std::map<std::string, std::string> unread_;
};

// SplitMix64. The distributions of <random> differ between libraries, and the traces must not.
class Random {
 public:
  __host__ __device__ explicit Random(uint64_t seed) : state_(seed) {}

  __host__ __device__ uint32_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return static_cast<uint32_t>((mixed ^ (mixed >> 31)) >> 32);
  }

  __host__ __device__ int below(int bound) { return static_cast<int>(uint64_t{bits()} * bound >> 32); }

  // In [0, 1).
  __host__ __device__ float unit() { return static_cast<float>(bits() >> 8) * 0x1p-24f; }

  __host__ __device__ float between(float low, float high) { return low + (high - low) * unit(); }

 private:
  uint64_t state_;
};

// An array in device memory, which starts as zeros or as a copy. It converts to a pointer for a launch.
template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t size) : size_(size) {
    check(cudaMalloc(&data_, bytes()));
    zero();
  }

  explicit DeviceArray(const std::vector<T>& values) : size_(values.size()) {
    check(cudaMalloc(&data_, bytes()));
    upload(values);
  }

  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  operator T*() const { return data_; }
  size_t size() const { return size_; }
  void zero() { check(cudaMemset(data_, 0, bytes())); }

  void upload(const std::vector<T>& values) {
    expect(values.size() <= size_, "an upload fits its array");
    check(cudaMemcpy(data_, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }

  // This also reports a failed launch, so that launches need no check of their own.
  std::vector<T> download() const {
    check(cudaGetLastError());
    std::vector<T> values(size_);
    check(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

  void swap(DeviceArray& other) {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

 private:
  size_t bytes() const { return size_ * sizeof(T); }

  T* data_ = nullptr;
  size_t size_;
};
