// The functions that NVBit calls around each instruction: the device's end of core/protocol.hpp.
// They are pasted into other people's kernels, so they use no shared memory and no variables, and the
// only warp-wide operations are the vote and the shuffle, which NVBit's own examples rely on.
#include "core/protocol.hpp"

// The tests supply their own, and run this file on the CPU.
#ifdef __CUDACC__
#include "tool/primitives.cuh"
#endif

namespace gcl {
namespace {

__device__ __forceinline__ std::uint32_t thread_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

__device__ __forceinline__ std::uint32_t block_in_grid() {
  return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

__device__ __forceinline__ bool leads(std::uint32_t active) {
  return thread_in_block() % kLanes + 1 == static_cast<std::uint32_t>(__ffs(active));
}

__device__ __forceinline__ void wait_for_lanes(std::uint32_t active) { __ballot_sync(active, 1); }

// The same for every lane of a warp.
__device__ __forceinline__ bool is_selected(Word launch) {
  if (!(launch & kOneSm)) return false;
  const std::uint32_t selector = launch >> 32;
  return launch & kHardwareSm ? sm_id() == selector : block_in_grid() % selector == 0;
}

__device__ __forceinline__ Tally::Stripe& stripe(const Channel& channel, Word launch) {
  return in_global_memory(channel.tallies + launch % kHandles).stripes[sm_id() % Tally::kStripes];
}

__device__ __forceinline__ Word draw_ticket(Channel& channel, Word launch) {
  const Word ticket = atomicAdd(&channel.next_ticket, Word{1});
  atomicMax(&stripe(channel, launch).tickets_end, ticket + 1);
  while (ticket >= load_fresh(&channel.known_consumed) + channel.slot_count) {
    atomicMax(&channel.known_consumed, load_fresh(channel.consumed));
  }
  return ticket;
}

__device__ __forceinline__ bool draw_access(const Channel& channel, Word launch) {
  Word* const count = &in_global_memory(channel.tallies + launch % kHandles).stripes[0].accesses;
  return load_fresh(count) <= kMostAccesses && atomicAdd(count, Word{1}) < kMostAccesses;
}

// Called by all the lanes of `active` together.
__device__ __forceinline__ void send(Channel& channel, Word launch, std::uint32_t site, std::uint32_t active,
                                     std::uint32_t mask, Word payload) {
  const bool leader = leads(active);
  const Word ticket = __shfl_sync(active, leader ? draw_ticket(channel, launch) : 0, __ffs(active) - 1);
  Packet& packet = channel.slots[ticket & (channel.slot_count - 1)];
  if (site & (kSiteHasAddress | kSiteIsResult)) packet.lanes[thread_in_block() % kLanes] = payload;
  if (leader) {
    packet.site = site;
    packet.handle = launch % kHandles;
    packet.block = block_in_grid();
    packet.warp = thread_in_block() / kLanes;
    packet.active = active;
    packet.mask = mask;
  }
  // The host must not see the stamp before any lane's write.
  __threadfence_system();
  wait_for_lanes(active);
  if (leader) store_fresh(&packet.stamp, ticket + 1);
}

}  // namespace

extern "C" __device__ __noinline__ void gcl_before(int guard, std::uint32_t site, Word address, Word launch,
                                                   Word channel_address) {
  const bool wants_access = (launch & kAccesses) && (site & kSiteReachesL2);
  if (!(launch & kCount) && !wants_access) return;
  Channel& channel = in_global_memory(reinterpret_cast<Channel*>(channel_address));
  const std::uint32_t active = __activemask();
  const std::uint32_t mask = __ballot_sync(active, guard);
  if ((launch & kCount) && leads(active)) {
    Tally::Stripe& counters = stripe(channel, launch);
    atomicAdd(&counters.warp_instructions, Word{1});
    atomicAdd(&counters.thread_instructions, static_cast<Word>(__popc(mask)));
  }
  bool sends = (launch & kEverything) || is_selected(launch) || (wants_access && mask);
  if (!sends && (launch & kFootprint) && (site & kSiteReachesL2) && mask) {
    sends = __ballot_sync(active, leads(active) && draw_access(channel, launch));
    site |= kSiteIsElsewhere;
  }
  if (sends) send(channel, launch, site, active, mask, address);
  wait_for_lanes(active);  // the lanes must return together, or the next record would be split
}

extern "C" __device__ __noinline__ void gcl_after(int guard, std::uint32_t site, std::uint32_t value,
                                                  Word launch, Word channel_address) {
  if (!is_selected(launch)) return;
  Channel& channel = in_global_memory(reinterpret_cast<Channel*>(channel_address));
  const std::uint32_t active = __activemask();
  const std::uint32_t mask = __ballot_sync(active, guard);
  if (mask) send(channel, launch, site, active, mask, value);
  wait_for_lanes(active);
}

}  // namespace gcl
