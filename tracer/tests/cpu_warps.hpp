// Runs the real probes on the CPU. A warp is a thread, and its lanes are coroutines that meet at every vote
// and shuffle. Lanes that disagree about one end the process, as they would hang a GPU.
#pragma once

#include <sched.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>

#include "core/protocol.hpp"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace cpu {

inline void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "broken rule: %s\n", rule);
  std::_Exit(70);
}

struct Index {
  unsigned x, y, z;
};

struct Warp {
  static constexpr unsigned kScheduler = gcl::kLanes;
  static constexpr std::size_t kStackBytes = 1 << 16;

  Index grid, block, block_index;
  unsigned index, sm;

  unsigned active = 0, lane = 0;
  const std::function<void(unsigned)>* body = nullptr;
  ucontext_t contexts[gcl::kLanes + 1]{};
  void* fibers[gcl::kLanes + 1]{};  // ThreadSanitizer must be told of every change of stack
  std::unique_ptr<char[]> stacks{new char[gcl::kLanes * kStackBytes]};
  unsigned meetings[gcl::kLanes]{};
  unsigned finished = 0;
  gcl::Word offers[2][gcl::kLanes]{};

  static Warp*& current() {
    thread_local Warp* warp;
    return warp;
  }

  void switch_lanes(unsigned from, unsigned to) {
#ifdef __SANITIZE_THREAD__
    fibers[from] = __tsan_get_current_fiber();
    if (!fibers[to]) fibers[to] = __tsan_create_fiber(0);
    __tsan_switch_to_fiber(fibers[to], 0);
#endif
    swapcontext(&contexts[from], &contexts[to]);
  }

  ~Warp() {
#ifdef __SANITIZE_THREAD__
    for (unsigned each = 0; each < gcl::kLanes; ++each) {
      if (fibers[each]) __tsan_destroy_fiber(fibers[each]);
    }
#endif
  }

  static void serve() {
    for (Warp& warp = *current();;) {
      (*warp.body)(warp.lane);
      warp.finished |= 1u << warp.lane;
      warp.switch_lanes(warp.lane, kScheduler);
    }
  }

  void start_lane() {
    getcontext(&contexts[lane]);
    contexts[lane].uc_stack = {&stacks[lane * kStackBytes], 0, kStackBytes};
    makecontext(&contexts[lane], serve, 0);
  }

  // The leading lane goes first in every round, so that a missing wait for the others shows.
  void run(unsigned lanes, const std::function<void(unsigned lane)>& work) {
    current() = this;
    active = lanes, body = &work, finished = 0;
    for (unsigned& count : meetings) count = 0;
    while (finished != active) {
      require(finished == 0, "all active lanes take part in a vote or shuffle");
      for (lane = 0; lane < gcl::kLanes; ++lane) {
        if (!(active >> lane & 1)) continue;
        if (!contexts[lane].uc_stack.ss_sp) start_lane();
        switch_lanes(kScheduler, lane);
      }
    }
  }

  const gcl::Word* meet(unsigned mask, gcl::Word offer) {
    require(mask == active, "a vote or shuffle names the active lanes");
    gcl::Word* const round = offers[meetings[lane]++ % 2];
    round[lane] = offer;
    switch_lanes(lane, kScheduler);
    return round;
  }

  Index thread_index() const {
    const unsigned thread = index * gcl::kLanes + lane;
    return {thread % block.x, thread / block.x % block.y, thread / block.x / block.y};
  }
};

}  // namespace cpu

namespace gcl {

inline unsigned __activemask() { return cpu::Warp::current()->active; }
inline Word __shfl_sync(unsigned mask, Word value, int lane) { return cpu::Warp::current()->meet(mask, value)[lane]; }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  const Word* votes = cpu::Warp::current()->meet(mask, vote != 0);
  unsigned ballot = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) ballot |= (mask >> lane & votes[lane] & 1) << lane;
  return ballot;
}
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline Word atomicAdd(Word* place, Word value) { return __atomic_fetch_add(place, value, __ATOMIC_RELAXED); }
inline void atomicMax(Word* place, Word value) {
  Word old = __atomic_load_n(place, __ATOMIC_RELAXED);
  while (old < value && !__atomic_compare_exchange_n(place, &old, value, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  if (old >= value) sched_yield();  // a spinning warp must leave the few cores to the receiver
}
// A warp's lanes share one thread here, so the release in store_fresh stands for the fence.
inline void __threadfence_system() {}
inline Word load_fresh(const Word* place) { return __atomic_load_n(place, __ATOMIC_ACQUIRE); }
inline void store_fresh(Word* place, Word value) { __atomic_store_n(place, value, __ATOMIC_RELEASE); }
inline unsigned sm_id() { return cpu::Warp::current()->sm; }
template <typename Object>
Object& in_global_memory(Object* place) {
  return *place;
}

}  // namespace gcl

#define __device__
#define __forceinline__ inline
#define __noinline__
#define threadIdx (cpu::Warp::current()->thread_index())
#define blockIdx (cpu::Warp::current()->block_index)
#define blockDim (cpu::Warp::current()->block)
#define gridDim (cpu::Warp::current()->grid)
#include "tool/probes.cu"
#undef __noinline__
