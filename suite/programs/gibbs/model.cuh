// Discrete graphical models, and the three that the program samples.
#pragma once

#include <algorithm>
#include <numeric>

#include "../common.cuh"

// A table over some variables. The first variable of the scope varies fastest.
struct Factor {
  std::vector<int> scope;
  std::vector<double> weights;
};

// The probability of an assignment is proportional to the product of its weights in all factors.
struct Model {
  std::string name;
  std::vector<int> state_counts;  // of each variable
  std::vector<Factor> factors;

  int variable_count() const { return static_cast<int>(state_counts.size()); }

  int table_size(const std::vector<int>& scope) const {
    int size = 1;
    for (int variable : scope) size *= state_counts[variable];
    return size;
  }

  // `assignment` has a state for every variable of the model.
  int table_index(const std::vector<int>& scope, const std::vector<int>& assignment) const {
    int index = 0;
    for (auto variable = scope.rbegin(); variable != scope.rend(); ++variable)
      index = index * state_counts[*variable] + assignment[*variable];
    return index;
  }

  // The inverse of table_index. It leaves the variables outside the scope as they are.
  void assign(const std::vector<int>& scope, int index, std::vector<int>& assignment) const {
    for (int variable : scope) {
      assignment[variable] = index % state_counts[variable];
      index /= state_counts[variable];
    }
  }
};

inline bool contains(const std::vector<int>& variables, int variable) {
  return std::find(variables.begin(), variables.end(), variable) != variables.end();
}

inline std::vector<int> without(std::vector<int> variables, int variable) {
  variables.erase(std::remove(variables.begin(), variables.end(), variable), variables.end());
  return variables;
}

// The largest weight is at most `contrast` times the smallest. Low contrasts make chains mix in few sweeps.
inline Factor random_factor(const Model& model, const std::vector<int>& scope, int contrast, Random& random) {
  Factor factor{scope, std::vector<double>(model.table_size(scope))};
  for (double& weight : factor.weights) weight = 1 + (contrast - 1) * double{random.unit()};
  return factor;
}

// Variable `last` and up to `count` of the `reach` variables before it. A short reach keeps exact inference cheap.
inline std::vector<int> random_scope(int last, int count, int reach, Random& random) {
  std::vector<int> scope{last};
  while (static_cast<int>(scope.size()) <= std::min(count, last)) {
    const int other = last - 1 - random.below(std::min(reach, last));
    if (!contains(scope, other)) scope.push_back(other);
  }
  return scope;
}

// An Ising spin glass: each spin has a field, and each pair of neighbours prefers to agree or to differ.
inline Model spin_grid(int side, Random& random) {
  Model model{"grid", std::vector<int>(side * side, 2), {}};
  const auto couple = [&](int first, int second) {
    const double strong = 1 + double{random.unit()};
    const bool agree = random.below(2);
    const double same = agree ? strong : 1, different = agree ? 1 : strong;
    model.factors.push_back({{first, second}, {same, different, different, same}});
  };
  for (int spin = 0; spin < side * side; ++spin) {
    model.factors.push_back(random_factor(model, {spin}, 9, random));
    if (spin % side) couple(spin - 1, spin);
    if (spin >= side) couple(spin - side, spin);
  }
  return model;
}

// Variables of two to four states and of very different degrees, in factors of two and three variables.
inline Model irregular_model(int variable_count, Random& random) {
  Model model{"irregular model", std::vector<int>(variable_count), {}};
  for (int& states : model.state_counts) states = 2 + random.below(3);
  for (int variable = 1; variable < variable_count; ++variable) {
    const std::vector<int> scope = random_scope(variable, 1 + random.below(2), 6, random);
    model.factors.push_back(random_factor(model, scope, 9, random));
  }
  return model;
}

// Each variable has a table of its probabilities given one or two parents. The last `observed_count` variables are
// evidence, observed in state 0: they leave the model, and their likelihoods stay as factors over their parents.
inline Model bayesian_network(int variable_count, int observed_count, Random& random) {
  Model model{"Bayesian network", std::vector<int>(variable_count), {}};
  for (int& states : model.state_counts) states = 2 + random.below(2);
  const int hidden_count = variable_count - observed_count;
  for (int child = 0; child < variable_count; ++child) {
    const bool observed = child >= hidden_count;
    const int last_parent = observed ? random.below(hidden_count) : child - 1 - random.below(std::min(child, 3));
    const std::vector<int> parents = child ? random_scope(last_parent, random.below(2), 3, random) : std::vector<int>{};
    std::vector<int> scope{child};
    scope.insert(scope.end(), parents.begin(), parents.end());

    Factor table = random_factor(model, scope, 9, random), likelihood{parents, {}};
    const int states = model.state_counts[child];
    for (auto row = table.weights.begin(); row != table.weights.end(); row += states) {
      const double total = std::accumulate(row, row + states, 0.0);
      std::for_each(row, row + states, [&](double& weight) { weight /= total; });
      likelihood.weights.push_back(*row);
    }
    model.factors.push_back(observed ? likelihood : table);
  }
  model.state_counts.resize(hidden_count);
  return model;
}
