#include "tape.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace timing {
namespace {

constexpr std::size_t fewest_spilled_bytes = 128 << 10;

}  // namespace

std::unique_ptr<Spill> Spill::of(const void* data, std::size_t bytes) {
    if (bytes < fewest_spilled_bytes) return nullptr;
    const char* directory = std::getenv("TMPDIR");
    std::string path = std::string(directory && *directory ? directory : "/tmp") + "/gcl-sampler-XXXXXX";
    const int file = mkstemp(path.data());
    if (file < 0) return nullptr;
    unlink(path.c_str());
    const bool written = write(file, data, bytes) == static_cast<ssize_t>(bytes);
    void* mapped = written ? mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    return mapped == MAP_FAILED ? nullptr : std::make_unique<Spill>(mapped, bytes);
}

Spill::~Spill() { munmap(data_, bytes_); }

void Spill::page_out() const { madvise(data_, bytes_, MADV_DONTNEED); }

}  // namespace timing
