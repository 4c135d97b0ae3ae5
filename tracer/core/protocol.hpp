// What the GPU and the host share. Both compilers read this file, so it holds plain data only.
//
// Packets travel through a ring of slots in pinned host memory:
//   1. A warp draws the next ticket from a counter in device memory.
//   2. It waits until the host has consumed the ticket that used its slot one lap earlier.
//   3. It fills the slot, fences, and stamps the slot with ticket + 1.
//   4. The host consumes the slots in ticket order and publishes how many it has consumed.
// A slot is never overwritten unread, so nothing is dropped. The oldest unstamped ticket belongs to a warp
// that is already running and waits for the host alone, and the host waits for nothing but that stamp.
#pragma once

#include <cstdint>

namespace gcl {

using Word = unsigned long long;  // the type of CUDA's 64-bit atomics

constexpr std::uint32_t kLanes = 32;

// The launch word tells the probes what to do in one launch. Zero turns them off.
// Bits 0-15 are the launch's handle, 16-31 these flags, and 32-63 the selector.
constexpr std::uint32_t kHandles = 1u << 16;
constexpr std::uint32_t kCount = 1u << 16;       // count every SM's instructions
constexpr std::uint32_t kOneSm = 1u << 17;       // send the selected blocks' instructions and results
constexpr std::uint32_t kHardwareSm = 1u << 18;  // select by SM id, not every selector-th block
constexpr std::uint32_t kEverything = 1u << 19;  // send every instruction
constexpr std::uint32_t kAccesses = 1u << 20;    // send every access that may reach the L2
constexpr std::uint32_t kFootprint = 1u << 21;   // the same from the other SMs, up to kMostAccesses of them

// Bounds what a first pass spends on the other SMs. A launch that has more gets no footprint.
constexpr Word kMostAccesses = 1 << 14;

// A site is an instruction's index in the host's table, with these flags on top.
constexpr std::uint32_t kSiteHasAddress = 1u << 31;
constexpr std::uint32_t kSiteReachesL2 = 1u << 30;
constexpr std::uint32_t kSiteIsResult = 1u << 29;  // the lanes hold register values
constexpr std::uint32_t kSiteIsElsewhere = 1u << 28;  // an access of another SM, for the footprint only
constexpr std::uint32_t kSiteIndex = kSiteIsElsewhere - 1;

struct alignas(32) Packet {
  Word stamp;
  std::uint32_t site;
  std::uint32_t handle;
  std::uint32_t block;   // linear, x fastest
  std::uint32_t warp;    // within the block
  std::uint32_t active;  // the lanes that reached the instruction
  std::uint32_t mask;    // those of them whose guard predicate held
  Word lanes[kLanes];    // addresses or results, set for the lanes of `mask` only
};

// One launch's counters, in stripes so that the SMs do not all queue for one sector.
struct Tally {
  static constexpr std::uint32_t kStripes = 8;
  struct alignas(32) Stripe {
    Word warp_instructions;
    Word thread_instructions;
    Word tickets_end;  // one past the launch's last ticket
    Word accesses;     // under kFootprint, in the first stripe only; counting stops soon after the limit
  } stripes[kStripes];
};

// Lives in device memory, and every pointer in it is a device address.
struct Channel {
  Word next_ticket;
  Word known_consumed;  // a recent copy of *consumed, to spare most warps a trip over the bus
  Word* consumed;
  Packet* slots;
  Tally* tallies;  // by handle
  Word slot_count;  // a power of two
};

}  // namespace gcl
