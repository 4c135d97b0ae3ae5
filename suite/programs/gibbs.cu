// A compiled Gibbs sampler for discrete graphical models, which runs many independent chains at once.
//
// It samples a grid, an irregular model and a Bayesian network, and tests the chains' final states against exact
// marginals. The test tightens as the chains grow in number, and more chains then need more sweeps to pass it.
#include "common.cuh"
#include "gibbs/compiler.cuh"
#include "gibbs/exact.cuh"

// A state is a byte, and a thread works on a word of them: one variable in four chains.
constexpr int CHAINS_PER_THREAD = 4, THREADS = 128, CHAINS_PER_BLOCK = CHAINS_PER_THREAD * THREADS;
constexpr int PART_SIZE = 8;

// Standard Gumbel noise in units of log 2, but for a constant, which moves no maximum. It is a hash of the draw's
// number (MurmurHash3's finaliser on a Weyl sequence), so the chains carry no generator state.
__device__ __forceinline__ float gumbel_noise(uint32_t draw) {
  uint32_t bits = draw * 0x9e3779b9u;
  bits = (bits ^ bits >> 16) * 0x85ebca6bu;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  const float uniform = static_cast<float>(bits >> 12) * 0x1p-20f + 0x1p-21f;
  return -__log2f(-__log2f(uniform));
}

// Gumbel-max: the state with the largest log-weight plus noise is a draw from the normalised weights.
__device__ __forceinline__ uint32_t draw_state(float4 row, int state_count, uint32_t first_draw) {
  const float log_weights[MAX_STATES] = {row.x, row.y, row.z, row.w};
  float best_score = log_weights[0] + gumbel_noise(first_draw);
  uint32_t best_state = 0;
#pragma unroll
  for (int state = 1; state < MAX_STATES && state < state_count; ++state) {
    const float score = log_weights[state] + gumbel_noise(first_draw + state);
    if (score > best_score) best_score = score, best_state = state;
  }
  return best_state;
}

// Block (x, y) runs task y of the phase for its share x of the chains. `states` has a row of words for each variable.
__global__ void update_phase(const Range* tasks, const Update* updates, const Term* terms, const Link* links,
                             const float4* rows, uint32_t* states, uint32_t sweep_first_draw) {
  const int words_per_variable = gridDim.x * THREADS, word = blockIdx.x * THREADS + threadIdx.x;
  const Range task = tasks[blockIdx.y];
  for (int u = task.begin; u < task.end; ++u) {
    const Update update = updates[u];
    float4 sums[CHAINS_PER_THREAD] = {};
#pragma unroll 1
    for (int t = update.terms.begin; t < update.terms.end; ++t) {
      const Term term = terms[t];
      uint32_t row_numbers = 0;  // a byte for each chain; MAX_ROWS keeps one from carrying into the next
#pragma unroll 1
      for (int l = term.links.begin; l < term.links.end; ++l) {
        const Link link = links[l];
        row_numbers += states[link.variable * words_per_variable + word] * link.stride;
      }
#pragma unroll
      for (int chain = 0; chain < CHAINS_PER_THREAD; ++chain) {
        const float4 row = rows[term.first_row + (row_numbers >> 8 * chain & 0xff)];
        float4& sum = sums[chain];
        sum = {sum.x + row.x, sum.y + row.y, sum.z + row.z, sum.w + row.w};
      }
    }
    const uint32_t place = update.variable * words_per_variable + word;
    uint32_t drawn = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS_PER_THREAD; ++chain) {
      const uint32_t first_draw = sweep_first_draw + (place * CHAINS_PER_THREAD + chain) * MAX_STATES;
      drawn |= draw_state(sums[chain], update.state_count, first_draw) << 8 * chain;
    }
    states[place] = drawn;
  }
}

// Starts each chain from a uniformly random assignment, and returns the assignments that the chains end in.
std::vector<std::vector<int>> run_chains(const Model& model, const Schedule& schedule, int chains, int sweeps,
                                         Random& random) {
  const uint64_t draws_per_sweep = uint64_t{MAX_STATES} * model.variable_count() * chains;
  expect(draws_per_sweep <= UINT32_MAX / sweeps, "the draws can be numbered in 32 bits");
  std::vector<uint8_t> start;
  for (int state_count : model.state_counts)
    for (int chain = 0; chain < chains; ++chain) start.push_back(random.below(state_count));

  const DeviceArray<uint8_t> states(start);
  const DeviceArray<Range> tasks(schedule.tasks);
  const DeviceArray<Update> updates(schedule.updates);
  const DeviceArray<Term> terms(schedule.terms);
  const DeviceArray<Link> links(schedule.links);
  const DeviceArray<float4> rows(schedule.rows);
  uint32_t* const state_words = reinterpret_cast<uint32_t*>(static_cast<uint8_t*>(states));
  const uint32_t first_draw = random.bits();
  for (int sweep = 0; sweep < sweeps; ++sweep)
    for (const Range& phase : schedule.phases) {
      const dim3 grid(chains / CHAINS_PER_BLOCK, phase.end - phase.begin);
      update_phase<<<grid, THREADS>>>(tasks + phase.begin, updates, terms, links, rows, state_words,
                                      first_draw + sweep * draws_per_sweep);
    }

  const std::vector<uint8_t> end = states.download();
  std::vector<std::vector<int>> samples(chains);
  for (size_t i = 0; i < end.size(); ++i) samples[i % chains].push_back(end[i]);
  return samples;
}

bool matches_exact_marginals(const Model& model, int chains, int sweeps, Random& random) {
  const Schedule schedule = compile_model(model, PART_SIZE);
  expect(is_free_of_races(schedule), "no phase reads a variable that it writes");
  const Deviation deviation = compare_with_exact(model, run_chains(model, schedule, chains, sweeps, random));
  std::printf("%s: %d variables, %d parts, %zu colours; marginals differ by at most %.4f, "
              "or %.2f standard errors (root mean square %.2f): %s\n",
              model.name.c_str(), model.variable_count(), schedule.part_count, schedule.phases.size(),
              deviation.largest_difference, deviation.largest_score, deviation.rms_score,
              deviation.is_chance() ? "right" : "wrong");
  return deviation.is_chance();
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int side = arguments.size("side", 6);
  const int grid_chains = arguments.size("grid_chains", 17408, CHAINS_PER_BLOCK);
  const int variables = arguments.size("variables", 24, 4);  // of the other two models
  const int chains = arguments.size("chains", 2048, CHAINS_PER_BLOCK);
  const int sweeps = arguments.size("sweeps", 4);
  Random sampling(arguments.size("seed", 1));
  arguments.finish();
  expect(side >= 2 && side <= 12, "the side is from 2 to 12, as exact inference takes time in 2^side");

  Random modelling(2024);
  const Model grid = spin_grid(side, modelling);
  const Model irregular = irregular_model(variables, modelling);
  const Model network = bayesian_network(variables + variables / 4, variables / 4, modelling);
  bool right = matches_exact_marginals(grid, grid_chains, sweeps, sampling);
  right &= matches_exact_marginals(irregular, chains, sweeps, sampling);
  right &= matches_exact_marginals(network, chains, sweeps, sampling);
  expect(right, "the samples have the exact marginals");
}
