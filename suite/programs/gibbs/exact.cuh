// Exact marginals by variable elimination, and a test of samples against them.
#pragma once

#include <set>

#include "model.cuh"

// The product of some factors, summed over every variable that is not in `scope`.
inline Factor sum_product(const Model& model, const std::vector<Factor>& factors, const std::vector<int>& scope) {
  std::set<int> involved(scope.begin(), scope.end());
  for (const Factor& factor : factors) involved.insert(factor.scope.begin(), factor.scope.end());
  const std::vector<int> joint_scope(involved.begin(), involved.end());

  Factor result{scope, std::vector<double>(model.table_size(scope))};
  std::vector<int> assignment(model.variable_count());
  for (int index = 0, size = model.table_size(joint_scope); index < size; ++index) {
    model.assign(joint_scope, index, assignment);
    double product = 1;
    for (const Factor& factor : factors) product *= factor.weights[model.table_index(factor.scope, assignment)];
    result.weights[model.table_index(scope, assignment)] += product;
  }
  return result;
}

// Replaces the factors that mention a variable by one factor over their other variables.
inline void eliminate(const Model& model, int variable, std::vector<Factor>& factors) {
  const auto first_mention = std::partition(factors.begin(), factors.end(),
                                            [&](const Factor& factor) { return !contains(factor.scope, variable); });
  const std::vector<Factor> mentions(first_mention, factors.end());
  factors.erase(first_mention, factors.end());
  std::set<int> others;
  for (const Factor& factor : mentions) others.insert(factor.scope.begin(), factor.scope.end());
  others.erase(variable);
  factors.push_back(sum_product(model, mentions, {others.begin(), others.end()}));
}

// Our models join only variables with close numbers, so eliminating in numerical order keeps the tables small.
inline std::vector<double> exact_marginal(const Model& model, const std::vector<int>& scope) {
  std::vector<Factor> factors = model.factors;
  for (int variable = 0; variable < scope[0]; ++variable)
    if (!contains(scope, variable)) eliminate(model, variable, factors);
  for (int variable = model.variable_count() - 1; variable > scope[0]; --variable)
    if (!contains(scope, variable)) eliminate(model, variable, factors);
  std::vector<double> marginal = sum_product(model, factors, scope).weights;
  const double total = std::accumulate(marginal.begin(), marginal.end(), 0.0);
  for (double& probability : marginal) probability /= total;
  return marginal;
}

// How far the samples' frequencies lie from the exact probabilities.
struct Deviation {
  double largest_difference = 0;
  double largest_score = 0;  // in standard errors
  double rms_score = 0;      // near 1 for independent draws from the model

  // The first limit catches one wrong variable, and the second a small bias in many.
  bool is_chance() const { return largest_score < 5 && rms_score < 1.4; }
};

// Compares the marginal of every variable, and the joint marginal of every factor's variables. The joint ones
// matter: updating all spins of a grid at once is wrong, yet leaves each single spin's marginal right.
inline Deviation compare_with_exact(const Model& model, const std::vector<std::vector<int>>& samples) {
  std::set<std::vector<int>> scopes;
  for (int variable = 0; variable < model.variable_count(); ++variable) scopes.insert({variable});
  for (const Factor& factor : model.factors) scopes.insert(factor.scope);

  Deviation deviation;
  double squared_scores = 0;
  int cell_count = 0;
  for (const std::vector<int>& scope : scopes) {
    const std::vector<double> exact = exact_marginal(model, scope);
    std::vector<int> counts(exact.size());
    for (const std::vector<int>& sample : samples) ++counts[model.table_index(scope, sample)];
    for (size_t cell = 0; cell < exact.size(); ++cell, ++cell_count) {
      const double frequency = static_cast<double>(counts[cell]) / samples.size();
      // After the arcsine transform a frequency's standard error is 1 / (2 sqrt(n)), whatever its probability.
      const double gap = std::asin(std::sqrt(frequency)) - std::asin(std::sqrt(exact[cell]));
      const double score = 2 * std::sqrt(samples.size()) * std::fabs(gap);
      deviation.largest_difference = std::max(deviation.largest_difference, std::fabs(frequency - exact[cell]));
      deviation.largest_score = std::max(deviation.largest_score, score);
      squared_scores += score * score;
    }
  }
  deviation.rms_score = std::sqrt(squared_scores / cell_count);
  return deviation;
}
