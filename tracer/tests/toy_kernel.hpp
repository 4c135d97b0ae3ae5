// The one kernel that the stand-in programs launch, under any name. tests/tracing/toy.py says what it does.
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "core/launch.hpp"
#include "tests/cpu_warps.hpp"

namespace toy {

constexpr gcl::Dim3 kBlock{10, 2, 2};  // a full warp and a quarter of one
constexpr unsigned kSms = 4;

inline gcl::Dim3 grid_of(unsigned blocks) { return blocks % 2 ? gcl::Dim3{blocks, 1, 1} : gcl::Dim3{blocks / 2, 2, 1}; }

struct Lane {
  bool guard;
  gcl::Word addresses[2];  // by memory operand
  std::uint32_t result;
};

// Called for each step of each warp, with the index of the instruction and what each lane does in it.
using Step = std::function<void(cpu::Warp&, unsigned instruction, unsigned active, const Lane* lanes)>;

inline void run_warp(cpu::Warp& warp, unsigned block, gcl::Word base, const Step& step) {
  const unsigned present = warp.index == 0 ? 0xffffffff : 0xff;
  const auto execute = [&](unsigned instruction, unsigned active) {
    Lane lanes[gcl::kLanes];
    for (unsigned lane = 0; lane < gcl::kLanes; ++lane) {
      const unsigned thread = block * 40 + warp.index * gcl::kLanes + lane;
      lanes[lane] = {instruction != 1 || lane % 2 == 0, {base + thread * 4}, thread};
      if (instruction == 1) lanes[lane].result = -(thread * thread);
      if (instruction == 2) lanes[lane] = {true, {lane * 16, base + 0x10000 + thread * 16}, 0};
      if (instruction == 4) lanes[lane].addresses[0] += 0x20000;
    }
    step(warp, instruction, active & present, lanes);
  };
  for (const unsigned instruction : {0, 1, 2}) execute(instruction, ~0u);
  execute(3, 0xf);
  execute(3, ~0xfu);
  execute(4, ~0u);
  execute(5, ~0u);  // an EXIT that two lanes outlive
  execute(6, 0x3);
}

// All warps run at once. Block b is on SM (b + 1) % 4, so a grid of three leaves SM 0 idle.
inline void run(const std::string& name, const gcl::Dim3& grid, const Step& step) {
  const gcl::Word base = 0x7f1000000000 + (gcl::Word(name[0] - 'a') << 20);
  std::vector<std::thread> warps;
  for (unsigned block = 0; block < grid[0] * grid[1]; ++block) {
    for (unsigned index = 0; index < 2; ++index) {
      warps.emplace_back([&, block, index] {
        cpu::Warp warp{{grid[0], grid[1], 1},
                       {kBlock[0], kBlock[1], kBlock[2]},
                       {block % grid[0], block / grid[0], 0},
                       index,
                       (block + 1) % kSms};
        run_warp(warp, block, base, step);
      });
    }
  }
  for (std::thread& warp : warps) warp.join();
}

}  // namespace toy
