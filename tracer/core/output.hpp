// Files that are whole or absent, and the directory that one process fills. Failures throw.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gcl {

class File {
 public:
  File(std::string path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  void write(std::string_view bytes);
  void read_at(std::uint64_t offset, void* bytes, std::size_t size) const;
  void close();  // network file systems report a full disk only here

 private:
  std::string path_;
  int descriptor_;
};

// Appears under its name on commit(), and leaves nothing behind otherwise.
class CompressedFile {
 public:
  explicit CompressedFile(const std::string& path);
  ~CompressedFile();

  // The bytes that are not yet compressed, for appending to.
  std::string& buffer() {
    if (pending_.size() >= kChunkBytes) flush();
    return pending_;
  }
  void write(std::string_view bytes) { buffer() += bytes; }
  // `front` goes before all that was written.
  void commit(std::string_view front = {});

 private:
  static constexpr std::size_t kChunkBytes = 2 << 20;

  void flush();

  std::string path_;
  std::string partial_path_;
  File file_;
  std::uint64_t file_size_ = 0;
  std::string pending_;
};

// The hidden name under which work on `path` goes on.
std::string partial_name(const std::string& path);

// Holds the traces, the kernel list, and status.txt, through which the tracer reports to the `trace` command.
// Lines are appended in single writes, so any thread may add one and a kill cannot cut one short.
class Directory {
 public:
  explicit Directory(std::string path) : path_(std::move(path)) {}

  // Creates the directory and its status. False if another process has done so.
  bool claim(std::string_view run) const;
  std::string file(std::string_view name) const { return path_ + "/" + std::string(name); }
  void list(const std::string& trace_name) const;
  // Adds a line to the status, which traces/status.py reads. Falls back on stderr instead of throwing.
  void report(std::string_view kind, std::string_view text) const noexcept;

 private:
  std::string path_;
};

}  // namespace gcl
