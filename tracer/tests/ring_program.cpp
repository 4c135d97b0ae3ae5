// A stand-in for a traced program that needs neither CUDA nor NVBit: the real probes, ring and session.
// Arguments: NAME:BLOCKS launches the toy kernel, and `die` is killed halfway through a launch.
// A kernel named `large` starts with only ten accesses left of its footprint's allowance.
#include <csignal>

#include "core/receiver.hpp"
#include "core/session.hpp"
#include "tests/toy_kernel.hpp"

int main(int argument_count, char** arguments) {
  const gcl::Settings settings(gcl::process_environment);
  cpu::require(gcl::Directory(settings.directory).claim(settings.run), "the directory is free");
  gcl::Session session(settings, 0);

  const gcl::Instruction code[] = {
      {0x00, "S2R", {0}, {}, 0, 0, ""},
      {0x10, "LDG.E", {2}, {4}, 4, 0, "@!P1"},
      {0x20, "LDGSTS.E.128", {}, {1, 6}, 16, 0, ""},
      {0x30, "IADD3", {3}, {0, 255}, 0, -5, ""},
      {0x40, "STG.E", {}, {4, 2}, 4, 0, ""},
      {0x50, "EXIT", {}, {}, 0, 0, ""},
      {0x60, "EXIT", {}, {}, 0, 0, ""},
  };
  std::vector<std::uint32_t> sites;
  for (const auto& instruction : code) sites.push_back(session.add_instruction(instruction));

  // Far fewer slots than warps, so that nearly every packet has to wait for the host.
  gcl::Packet slots[2] = {};
  gcl::Word consumed = 0;
  gcl::Tally tally;
  gcl::Channel channel{0, 0, &consumed, slots, &tally, 2};
  const auto channel_address = reinterpret_cast<gcl::Word>(&channel);
  gcl::Receiver receiver(slots, 2, &consumed, [&](auto* packets, auto count) { session.consume(packets, count); });

  for (const std::string argument : std::vector<char*>(arguments + 1, arguments + argument_count)) {
    const bool dies = argument == "die";
    gcl::Launch launch;
    launch.name = argument.substr(0, argument.find(':'));
    launch.grid = toy::grid_of(dies ? 1 : std::stoul(argument.substr(argument.find(':') + 1)));
    launch.block = toy::kBlock;
    launch.binary_version = 75;
    const gcl::Word word = session.begin(launch);
    tally = {};
    if (launch.name == "large") tally.stripes[0].accesses = gcl::kMostAccesses - 10;
    toy::run(launch.name, launch.grid, [&](cpu::Warp& warp, unsigned index, unsigned active, const toy::Lane* lanes) {
      if (dies && index == 4) std::raise(SIGKILL);
      warp.run(active, [&](unsigned lane) {
        gcl::gcl_before(lanes[lane].guard, sites[index], lanes[lane].addresses[index == 2], word, channel_address);
      });
      if (!gcl::has_result(code[index])) return;
      warp.run(active, [&](unsigned lane) {
        gcl::gcl_after(lanes[lane].guard, index | gcl::kSiteIsResult, lanes[lane].result, word, channel_address);
      });
    });
    if (!word) continue;
    const auto counts = gcl::Counts::of(tally);
    receiver.wait_for(counts.tickets_end);
    session.end(word, counts);
  }
  session.close();
}
