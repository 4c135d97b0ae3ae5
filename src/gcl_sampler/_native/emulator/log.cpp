#include "log.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace gcl::emulator {
namespace {

// pread and pwrite may move fewer bytes than they were asked to.
template <typename Move, typename Byte>
void move_all(Move move, int descriptor, uint64_t offset, Byte* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const auto moved = move(descriptor, bytes + done, size - done, offset + done);
    if (moved > 0) done += moved;
    else if (moved == 0 || errno != EINTR) throw SpillError(moved ? errno : EIO);
  }
}

}  // namespace

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

uint64_t SpillFile::append(const void* bytes, size_t size) {
  if (descriptor_ < 0) {
    std::string path = directory_ + "/gcl-sampler-XXXXXX";
    if ((descriptor_ = ::mkstemp(path.data())) < 0) throw SpillError(errno);
    ::unlink(path.c_str());
  }
  overwrite(end_, bytes, size);
  return (end_ += size) - size;
}

void SpillFile::overwrite(uint64_t offset, const void* bytes, size_t size) {
  move_all(::pwrite, descriptor_, offset, static_cast<const char*>(bytes), size);
}

void SpillFile::read(uint64_t offset, void* bytes, size_t size) const {
  move_all(::pread, descriptor_, offset, static_cast<char*>(bytes), size);
}

WarpLog::WarpLog(SpillFile& file, size_t segment_bytes)
    : file_(file), segment_bytes_(segment_bytes), bytes_(new uint8_t[segment_bytes + kLargestRecord]) {}

void WarpLog::clear() {
  spilled_.clear();
  used_ = taken_ = segments_loaded_ = length_ = drained_ = 0;
}

void WarpLog::spill() {
  spilled_.push_back({file_.append(bytes_.get(), used_), used_});
  used_ = 0;
}

void WarpLog::remove(Position position) {
  const Entry removed{uint32_t(Form::REMOVED), 0};
  if (position.segment == spilled_.size()) std::memcpy(bytes_.get() + position.offset, &removed, sizeof removed);
  else file_.overwrite(spilled_[position.segment].offset + position.offset, &removed, sizeof removed);
  --length_;
}

template <typename Data>
Data WarpLog::take() {
  Data data;
  std::memcpy(&data, bytes_.get() + taken_, sizeof data);
  taken_ += sizeof data;
  return data;
}

template <typename Offset>
void WarpLog::take_offsets(Row& addresses) {
  const auto base = take<uint64_t>();
  const auto offsets = take<std::array<Offset, kLanes>>();
  fill(addresses, [&](int lane) { return base + offsets[lane]; });
}

void WarpLog::load_next_segment() {
  const Segment segment = spilled_.at(segments_loaded_++);
  file_.read(segment.offset, bytes_.get(), segment.size);
  used_ = segment.size;
  taken_ = 0;
}

void WarpLog::drain(Piece& piece, size_t limit) {
  // The newest segment gives up its buffer, through which the older ones are read back.
  if (!spilled_.empty() && !segments_loaded_) spill();
  Row addresses;
  while (!is_drained() && piece.mask.size() < limit) {
    if (taken_ == used_) load_next_segment();
    const auto entry = take<Entry>();
    const auto form = Form(entry.head % (1 << kFormBits));
    switch (form) {
      case Form::REMOVED: continue;
      case Form::PLAIN: break;
      case Form::NEAR: take_offsets<int16_t>(addresses); break;
      case Form::FAR: take_offsets<int32_t>(addresses); break;
      case Form::ANYWHERE: take_offsets<int64_t>(addresses); break;
      case Form::STRIDED: {
        const auto [first, stride] = take<std::array<uint64_t, 2>>();
        uint64_t address = first;
        for (int lane = 0; lane < kLanes; ++lane, address += stride) addresses[lane] = address;
      }
    }
    if (form != Form::PLAIN) {
      int count = kLanes;
      if (entry.mask != kAllLanes) {
        count = 0;
        for_lanes(entry.mask, [&](int lane) { addresses[count++] = addresses[lane]; });
      }
      piece.addresses.insert(piece.addresses.end(), addresses.begin(), addresses.begin() + count);
    }
    piece.instruction.push_back(entry.head >> kFormBits);
    piece.mask.push_back(entry.mask);
    piece.address_offsets.push_back(piece.addresses.size());
    ++drained_;
  }
}

}  // namespace gcl::emulator
