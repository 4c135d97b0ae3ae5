// Compiles a graphical model into a schedule: flat arrays that tell the GPU what to update, and in which phase.
//
// 1. A variable's update is split into the factors that it reads and the variables that it conflicts with.
// 2. The conflict graph is partitioned into small connected parts. A block works within one part, so that its
//    updates read the same neighbours and find them in the L1 cache.
// 3. The conflict graph is coloured. Variables of one colour are independent given the others, so they form a phase.
#pragma once

#include <deque>
#include <set>
#include <utility>

#include "model.cuh"

constexpr int MAX_STATES = 4;  // a row of log-weights is one float4
constexpr int MAX_ROWS = 256;  // a row's number is one byte

struct alignas(8) Range {
  int begin, end;
};

// A neighbour's state times its stride is that neighbour's share of a row's number.
struct alignas(8) Link {
  int variable, stride;
};

// A factor as one variable sees it: for each assignment of the others, a row of log-weights of its own states.
struct alignas(16) Term {
  Range links;
  int first_row;
};

struct alignas(16) Update {
  Range terms;
  int variable, state_count;
};

struct Schedule {
  std::vector<Range> phases;  // of tasks; one phase is one launch
  std::vector<Range> tasks;   // of updates; a task holds the variables of one part that have one colour
  std::vector<Update> updates;
  std::vector<Term> terms;
  std::vector<Link> links;
  std::vector<float4> rows;
  int part_count;
};

struct Dependencies {
  std::vector<const Factor*> factors;
  std::set<int> conflicts;  // the variable's Markov blanket
};

inline std::vector<Dependencies> split_updates(const Model& model) {
  std::vector<Dependencies> graph(model.variable_count());
  for (const Factor& factor : model.factors)
    for (int variable : factor.scope) {
      graph[variable].factors.push_back(&factor);
      for (int other : without(factor.scope, variable)) graph[variable].conflicts.insert(other);
    }
  return graph;
}

// Grows each part breadth first from the lowest variable that has no part yet.
inline std::vector<std::vector<int>> partition_graph(const std::vector<Dependencies>& graph, size_t part_size) {
  std::vector<std::vector<int>> parts;
  std::vector<bool> placed(graph.size());
  for (int seed = 0; seed < static_cast<int>(graph.size()); ++seed) {
    if (placed[seed]) continue;
    std::vector<int>& part = parts.emplace_back();
    for (std::deque<int> queue{seed}; !queue.empty() && part.size() < part_size; queue.pop_front()) {
      const int variable = queue.front();
      if (placed[variable]) continue;
      placed[variable] = true;
      part.push_back(variable);
      queue.insert(queue.end(), graph[variable].conflicts.begin(), graph[variable].conflicts.end());
    }
  }
  return parts;
}

// DSATUR: colour next the variable whose neighbours show the most distinct colours, or on a tie the one with the
// most uncoloured neighbours, and give it the lowest colour that is free.
inline std::vector<int> colour_graph(const std::vector<Dependencies>& graph) {
  constexpr int UNCOLOURED = -1;
  const int size = static_cast<int>(graph.size());
  std::vector<int> colours(size, UNCOLOURED), coloured_neighbours(size);
  std::vector<std::set<int>> neighbour_colours(size);
  const auto urgency = [&](int variable) {
    return std::pair(neighbour_colours[variable].size(),
                     graph[variable].conflicts.size() - coloured_neighbours[variable]);
  };
  for (int step = 0; step < size; ++step) {
    int next = -1;
    for (int variable = 0; variable < size; ++variable)
      if (colours[variable] == UNCOLOURED && (next < 0 || urgency(variable) > urgency(next))) next = variable;
    int colour = 0;
    while (neighbour_colours[next].count(colour)) ++colour;
    colours[next] = colour;
    for (int neighbour : graph[next].conflicts) {
      neighbour_colours[neighbour].insert(colour);
      ++coloured_neighbours[neighbour];
    }
  }
  return colours;
}

// The range of the items that `append` adds.
template <typename Item, typename Append>
Range appended(const std::vector<Item>& items, Append append) {
  const int begin = static_cast<int>(items.size());
  append();
  return {begin, static_cast<int>(items.size())};
}

inline void add_term(const Model& model, const Factor& factor, int variable, Schedule& schedule) {
  const std::vector<int> others = without(factor.scope, variable);
  const int row_count = model.table_size(others);
  expect(model.state_counts[variable] <= MAX_STATES && row_count <= MAX_ROWS, "every factor fits the kernel");
  const Range links = appended(schedule.links, [&] {
    int stride = 1;
    for (int other : others) {
      schedule.links.push_back({other, stride});
      stride *= model.state_counts[other];
    }
  });
  schedule.terms.push_back({links, static_cast<int>(schedule.rows.size())});

  std::vector<int> assignment(model.variable_count());
  for (int row = 0; row < row_count; ++row) {
    model.assign(others, row, assignment);
    float log_weights[MAX_STATES] = {};
    for (int state = 0; state < model.state_counts[variable]; ++state) {
      assignment[variable] = state;
      log_weights[state] = static_cast<float>(std::log2(factor.weights[model.table_index(factor.scope, assignment)]));
    }
    schedule.rows.push_back({log_weights[0], log_weights[1], log_weights[2], log_weights[3]});
  }
}

inline Schedule compile_model(const Model& model, int part_size) {
  const std::vector<Dependencies> graph = split_updates(model);
  const std::vector<std::vector<int>> parts = partition_graph(graph, part_size);
  const std::vector<int> colours = colour_graph(graph);

  Schedule schedule;
  schedule.part_count = static_cast<int>(parts.size());
  const auto add_update = [&](int variable) {
    const Range terms = appended(schedule.terms, [&] {
      for (const Factor* factor : graph[variable].factors) add_term(model, *factor, variable, schedule);
    });
    schedule.updates.push_back({terms, variable, model.state_counts[variable]});
  };
  const auto add_task = [&](const std::vector<int>& part, int colour) {
    const Range updates = appended(schedule.updates, [&] {
      for (int variable : part)
        if (colours[variable] == colour) add_update(variable);
    });
    if (updates.begin < updates.end) schedule.tasks.push_back(updates);
  };
  const int last_colour = *std::max_element(colours.begin(), colours.end());
  for (int colour = 0; colour <= last_colour; ++colour)
    schedule.phases.push_back(appended(schedule.tasks, [&] {
      for (const std::vector<int>& part : parts) add_task(part, colour);
    }));
  return schedule;
}

// Whether no update reads a variable that its own phase writes. The samples cannot show such a race on an
// emulator that runs blocks in turn, so it is looked for in the schedule.
inline bool is_free_of_races(const Schedule& schedule) {
  for (const Range& phase : schedule.phases) {
    std::set<int> written, read;
    for (int u = schedule.tasks[phase.begin].begin; u < schedule.tasks[phase.end - 1].end; ++u) {
      const Update& update = schedule.updates[u];
      written.insert(update.variable);
      for (int t = update.terms.begin; t < update.terms.end; ++t)
        for (int l = schedule.terms[t].links.begin; l < schedule.terms[t].links.end; ++l)
          read.insert(schedule.links[l].variable);
    }
    for (int variable : written)
      if (read.count(variable)) return false;
  }
  return true;
}
