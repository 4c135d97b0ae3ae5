#include "load_store_unit.hpp"

#include <algorithm>

namespace timing {
namespace {

Request::Kind kind_of(Action action) {
    return action == Action::store ? Request::Kind::write
                                   : action == Action::atomic ? Request::Kind::atomic : Request::Kind::read;
}

bool uses_l1(Action action) { return action != Action::uncached_load && action != Action::atomic; }

}  // namespace

LoadStoreUnit::LoadStoreUnit(const Machine& machine, const Launch& launch, Memory& memory, Counters& counters,
                             Operations& operations, int sm)
    : machine_(machine),
      memory_(memory),
      counters_(counters),
      operations_(operations),
      sm_(sm),
      l1_(launch.l1_lines, machine.l1, machine.l1_written_percent),
      l1_banks_(machine.l1_banks) {}

void LoadStoreUnit::take(int number, Cycle now) {
    Operation& operation = operations_[number];
    const bool shared = operation.step.space == Space::shared;
    held_ = number;
    held_until_ = now + (shared ? operation.step.transactions : 1);
    unsent_ = operation.unanswered = shared ? 0 : operation.step.transactions;
}

// The stages run from last to first, so that nothing passes two of them in one cycle.
void LoadStoreUnit::tick(Cycle now) {
    write_back(now);
    receive(now);
    if (!misses_.empty() && memory_.has_room(sm_)) memory_.send(misses_.pop(), now);
    if (next_lookup_ <= now) {
        next_lookup_ = never;
        for (DelayQueue<Request>& bank : l1_banks_) {
            if (bank.ready_at() <= now && look_up(bank.front(), now)) bank.pop();
            next_lookup_ = std::min(next_lookup_, bank.ready_at());
        }
    }
    if (held_until_ > now) return;
    const Operation& operation = operations_[held_];
    if (operation.step.space == Space::shared) {
        send_shared(operation, now);
    } else {
        send_accesses(operation, now);
    }
    if (held_ == none) held_until_ = never;
}

Cycle LoadStoreUnit::next_event(Cycle now) const {
    if (!misses_.empty() || !served_.empty()) return now + 1;
    return std::min({held_until_, shared_loads_.ready_at(), next_lookup_});
}

// Shared memory and misses take turns on one path to the registers. Hits in the L1 have their own.
void LoadStoreUnit::write_back(Cycle now) {
    const bool shared_is_ready = shared_loads_.ready_at() <= now;
    if (shared_is_ready && (shared_goes_first_ || served_.empty())) {
        operations_.settle(shared_loads_.pop(), {now + 1, Reason::shared_memory});
        shared_goes_first_ = false;
    } else if (!served_.empty()) {
        const Request read = served_.pop();
        answer(read.token, {now + 1, read.source});
        shared_goes_first_ = true;
    }
}

void LoadStoreUnit::receive(Cycle now) {
    DelayQueue<Request>& replies = memory_.replies(sm_);
    if (replies.ready_at() > now) return;
    const Request reply = replies.pop();
    if (reply.kind == Request::Kind::fill) {
        l1_.fill(reply.token, reply.source, served_);
    } else if (reply.kind == Request::Kind::write) {
        answer(reply.token, {now, reply.source});
    } else {
        served_.push(reply);
    }
}

bool LoadStoreUnit::look_up(const Request& request, Cycle now) {
    const bool write = request.kind == Request::Kind::write;
    const bool may_send = misses_.size() < machine_.l1.miss_queue;
    if (write && !may_send) return false;
    const int set = l1_set(request);
    const Cache::Lookup lookup = write ? l1_.write(request, set) : l1_.read(request, set, may_send);
    if (lookup.outcome == Cache::Outcome::refused) return false;

    ++counters_.l1_accesses;
    counters_.l1_misses += lookup.outcome == Cache::Outcome::miss;
    if (write) {
        misses_.push(request);
    } else if (lookup.outcome == Cache::Outcome::miss) {
        misses_.push({request.sector, request.bytes, lookup.place, request.sm, Request::Kind::fill, Reason::l2});
    } else if (lookup.outcome == Cache::Outcome::hit) {
        answer(request.token, {now, Reason::l1});
    }
    return true;
}

void LoadStoreUnit::send_shared(const Operation& operation, Cycle now) {
    if (operation.action == Action::store) {
        operations_.settle(held_, {now, Reason::shared_memory});
    } else if (shared_loads_.size() < machine_.shared_latency) {
        shared_loads_.push(held_, now + machine_.shared_latency);
    } else {
        return;
    }
    held_ = none;
}

// Each bank of the L1 takes one access a cycle, and the link takes one of those that pass the L1 by.
void LoadStoreUnit::send_accesses(const Operation& operation, Cycle now) {
    if (operation.step.transactions == 0) operations_.settle(held_, {now, Reason::operand});
    const bool cached = uses_l1(operation.action);
    for (std::uint64_t banks_taken = 0; unsent_ > 0; --unsent_) {
        const Request request =
            request_for(operation.accesses[unsent_ - 1], operation.step.space, operation.action, operation.slot);
        const int bank = cached ? static_cast<std::uint32_t>(request.sector) % machine_.l1_banks : 0;
        const bool has_room = cached ? l1_banks_[bank].size() < machine_.l1_latency : memory_.has_room(sm_);
        if (!has_room || (banks_taken >> bank & 1)) return;
        banks_taken |= 1ull << bank;
        if (cached) {
            l1_banks_[bank].push(request, now + machine_.l1_latency);
            next_lookup_ = std::min(next_lookup_, now + machine_.l1_latency);
        } else {
            memory_.send(request, now);
        }
    }
    held_ = none;
}

void LoadStoreUnit::touch(const Step& step, Action action, const Access* accesses, int warp_slot) {
    if (action == Action::fence) invalidate();
    for (int place = step.transactions; place-- > 0;) {
        const Request request = request_for(accesses[place], step.space, action, warp_slot);
        if (uses_l1(action)) {
            const bool hit = l1_.touch(request, l1_set(request)).outcome == Cache::Outcome::hit;
            ++counters_.l1_accesses;
            counters_.l1_misses += !hit;
            if (hit && request.kind == Request::Kind::read) continue;
        }
        memory_.touch(request);
    }
}

Request LoadStoreUnit::request_for(const Access& access, Space space, Action action, int warp_slot) const {
    Request request{access.sector, access.bytes, held_, static_cast<std::int16_t>(sm_), kind_of(action), Reason::l2};
    if (space == Space::local)
        request.sector += std::uint64_t{sectors_per_line} * (sm_ * machine_.warps_per_sm + warp_slot);
    return request;
}

void LoadStoreUnit::answer(int operation, Arrival arrival) {
    if (--operations_[operation].unanswered == 0) operations_.settle(operation, arrival);
}

}  // namespace timing
