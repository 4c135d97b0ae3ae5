// One direction of the network between the SMs and the L2's slices.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "containers.hpp"
#include "machine.hpp"

namespace timing {

// An output takes one request a tick. An input sends in order, so a request that waits for a busy
// output holds up those behind it.
class Crossbar {
public:
    Crossbar(int inputs, int outputs, const Machine& machine, int delay)
        : machine_(machine), delay_(delay), inputs_(inputs), arbiters_(outputs), outputs_(outputs) {}

    bool is_moving() const { return waiting_ > 0; }
    int room(int input) const { return machine_.link_input_buffer - inputs_[input].size(); }
    DelayQueue<Request>& output(int output) { return outputs_[output]; }
    const DelayQueue<Request>& output(int output) const { return outputs_[output]; }

    void send(int input, int output, const Request& request) {
        if (inputs_[input].empty()) contend(input, output);
        inputs_[input].push({request, output});
        ++waiting_;
    }

    void tick(Cycle now) {
        for (std::size_t output = 0; waiting_ > 0 && output < outputs_.size(); ++output) {
            if (arbiters_[output].contenders.empty() || is_full(outputs_[output], now)) continue;
            const int winner = arbiters_[output].choose();
            Queue<Packet>& input = inputs_[winner];
            outputs_[output].push(input.pop().request, now + delay_);
            if (!input.empty()) contend(winner, input.front().output);
            --waiting_;
        }
    }

private:
    struct Packet {
        Request request;
        int output;
    };

    // Serves an output's inputs in round-robin order.
    struct Arbiter {
        std::vector<int> contenders;  // the inputs whose first request wants this output
        int first_choice = 0;

        int choose() {
            // An input before the first choice wraps round to a large distance.
            const auto is_nearer = [this](int a, int b) {
                return static_cast<unsigned>(a - first_choice) < static_cast<unsigned>(b - first_choice);
            };
            const auto chosen = std::min_element(contenders.begin(), contenders.end(), is_nearer);
            const int winner = std::exchange(*chosen, contenders.back());
            contenders.pop_back();
            first_choice = winner + 1;
            return winner;
        }
    };

    // Requests that are still on their way take no place in an output's buffer.
    bool is_full(const DelayQueue<Request>& output, Cycle now) const {
        return output.ready_at(machine_.link_output_buffer - 1) <= now + 1;
    }

    void contend(int input, int output) { arbiters_[output].contenders.push_back(input); }

    const Machine& machine_;
    int delay_;
    int waiting_ = 0;
    std::vector<Queue<Packet>> inputs_;
    std::vector<Arbiter> arbiters_;
    std::vector<DelayQueue<Request>> outputs_;
};

}  // namespace timing
