#include "core/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "core/xz.hpp"

namespace gcl {
namespace {

constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
constexpr char kStatusName[] = "status.txt";

[[noreturn]] void fail(const char* verb, const std::string& path) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), std::string("cannot ") + verb + " " + path);
}

void append_line(const std::string& path, const std::string& line, int flags = kAppend) {
  File file(path, flags);
  file.write(line + "\n");
  file.close();
}

}  // namespace

File::File(std::string path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open", path_);
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write", path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void File::read_at(std::uint64_t offset, void* bytes, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const auto got = ::pread(descriptor_, static_cast<char*>(bytes) + done, size - done, offset + done);
    if (got == 0) errno = EIO;
    if (got <= 0 && errno != EINTR) fail("read", path_);
    if (got > 0) done += got;
  }
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail("write", path_);
}

std::string partial_name(const std::string& path) {
  const auto name = path.rfind('/') + 1;
  return path.substr(0, name) + "." + path.substr(name) + ".partial";
}

CompressedFile::CompressedFile(const std::string& path)
    : path_(path), partial_path_(partial_name(path)), file_(partial_path_, O_RDWR | O_CREAT | O_TRUNC) {}

CompressedFile::~CompressedFile() { ::unlink(partial_path_.c_str()); }

void CompressedFile::flush() {
  if (pending_.empty()) return;
  const std::string stream = compress_xz(pending_);
  file_.write(stream);
  file_size_ += stream.size();
  pending_.clear();
}

void CompressedFile::commit(std::string_view front) {
  if (file_size_ && !front.empty()) {
    // An xz file is a series of streams, so those already written are copied as they are.
    flush();
    CompressedFile whole(path_ + ".whole");
    whole.path_ = path_;
    whole.write(front);
    whole.flush();
    for (std::uint64_t offset = 0; offset < file_size_; offset += pending_.size()) {
      pending_.resize(std::min<std::uint64_t>(kChunkBytes, file_size_ - offset));
      file_.read_at(offset, pending_.data(), pending_.size());
      whole.file_.write(pending_);
    }
    return whole.commit();
  }
  pending_.insert(0, front);
  flush();
  file_.close();
  if (std::rename(partial_path_.c_str(), path_.c_str()) != 0) fail("write", path_);
}

bool Directory::claim(std::string_view run) const {
  if (::mkdir(path_.c_str(), 0777) != 0 && errno != EEXIST) fail("create", path_);
  try {
    append_line(file(kStatusName), "gcl-tracer 1 " + std::string(run), kAppend | O_EXCL);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::file_exists) return false;
    throw;
  }
  return true;
}

void Directory::list(const std::string& trace_name) const { append_line(file("kernelslist.g"), trace_name); }

void Directory::report(std::string_view kind, std::string_view text) const noexcept {
  std::string line = std::string(kind) + " " + std::string(text);
  for (char& character : line) {
    if (static_cast<unsigned char>(character) < ' ') character = '?';
  }
  try {
    append_line(file(kStatusName), line);
  } catch (const std::exception&) {
    std::fprintf(stderr, "gcl-sampler: %s\n", line.c_str());
  }
}

}  // namespace gcl
