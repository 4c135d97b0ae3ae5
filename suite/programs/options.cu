// Prices a book of options: many European ones by the Black-Scholes formula, and a few American puts, which
// have no formula, on binomial trees.
#include <algorithm>

#include "common.cuh"

constexpr int kFormulaBlock = 256;
constexpr int kTreeBlock = 128;
constexpr int kTreeSteps = 255;
constexpr float kRate = 0.03f;

struct Option {
  float spot, strike, years, volatility;
};

// The normal distribution function, by the polynomial 26.2.17 of Abramowitz and Stegun.
__device__ float normal_below(float x) {
  const float t = __fdividef(1, 1 + 0.2316419f * fabsf(x));
  const float series =
      t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
  const float tail = 0.39894228f * __expf(-x * x / 2) * series;
  return x < 0 ? tail : 1 - tail;
}

__global__ void price_european(const float* spots, const float* strikes, const float* years,
                               const float* volatilities, float* calls, float* puts, float* deltas) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float spot = spots[i], spread = volatilities[i] * sqrtf(years[i]);
  const float discounted_strike = strikes[i] * __expf(-kRate * years[i]);
  const float distance = logf(spot / discounted_strike) / spread + spread / 2;
  const float delta = normal_below(distance);
  const float call = spot * delta - discounted_strike * normal_below(distance - spread);
  calls[i] = call;
  puts[i] = call - spot + discounted_strike;
  deltas[i] = delta;
}

// A block works back through one option's Cox-Ross-Rubinstein tree. Node n of a level has had n rises.
__global__ void price_american_puts(const Option* options, float* puts) {
  __shared__ float values[2][kTreeSteps + 1];
  const Option option = options[blockIdx.x];
  const float step = option.years / kTreeSteps, jump = option.volatility * sqrtf(step);
  const float discount = expf(-kRate * step);
  const float rise = (1 / discount - expf(-jump)) / (expf(jump) - expf(-jump));
  for (int level = kTreeSteps; level >= 0; --level) {
    const float* later = values[(level + 1) % 2];
#pragma unroll 1
    for (int node = threadIdx.x; node <= level; node += kTreeBlock) {
      const float held =
          level == kTreeSteps ? 0 : discount * (rise * later[node + 1] + (1 - rise) * later[node]);
      values[level % 2][node] = fmaxf(held, option.strike - option.spot * __expf(jump * (2 * node - level)));
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) puts[blockIdx.x] = values[0][0];
}

double exact_normal_below(double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }

void check_european(const Option& option, float call, float put, float delta) {
  const double spread = option.volatility * std::sqrt(option.years);
  const double strike = option.strike * std::exp(-kRate * option.years);
  const double upper = std::log(option.spot / strike) / spread + spread / 2, lower = upper - spread;
  expect(is_close(call, option.spot * exact_normal_below(upper) - strike * exact_normal_below(lower), 1e-3) &&
             is_close(put, strike * exact_normal_below(-lower) - option.spot * exact_normal_below(-upper),
                      1e-3) &&
             is_close(delta, exact_normal_below(upper), 1e-4),
         "European prices follow the formula");
}

double american_put_on_host(const Option& option) {
  const double step = double{option.years} / kTreeSteps, up = std::exp(option.volatility * std::sqrt(step));
  const double growth = std::exp(kRate * step), rise = (growth - 1 / up) / (up - 1 / up);
  std::vector<double> values(kTreeSteps + 2);
  for (int level = kTreeSteps; level >= 0; --level) {
    double spot = option.spot * std::pow(up, -level);
    for (int node = 0; node <= level; ++node, spot *= up * up)
      values[node] =
          std::max(option.strike - spot, (rise * values[node + 1] + (1 - rise) * values[node]) / growth);
  }
  return values[0];
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int european = arguments.size("european", 917504, kFormulaBlock);
  const int american = arguments.size("american", 90);
  arguments.finish();

  Random random(5);
  const auto draw = [&](int count) {
    std::vector<Option> book(count);
    for (Option& option : book)
      option = {random.between(50, 150), random.between(80, 120), random.between(0.25f, 3),
                random.between(0.1f, 0.6f)};
    return book;
  };
  const std::vector<Option> european_book = draw(european), american_book = draw(american);
  const auto column = [&](float Option::* field) {
    std::vector<float> values;
    for (const Option& option : european_book) values.push_back(option.*field);
    return values;
  };

  DeviceArray<float> spots(column(&Option::spot)), strikes(column(&Option::strike));
  DeviceArray<float> years(column(&Option::years)), volatilities(column(&Option::volatility));
  DeviceArray<float> calls(european), puts(european), deltas(european), american_puts(american);
  DeviceArray<Option> options(american_book);
  price_european<<<european / kFormulaBlock, kFormulaBlock>>>(spots, strikes, years, volatilities, calls,
                                                              puts, deltas);
  price_american_puts<<<american, kTreeBlock>>>(options, american_puts);

  const std::vector<float> call = calls.download(), put = puts.download(), delta = deltas.download();
  for (int i = 0; i < european; ++i) check_european(european_book[i], call[i], put[i], delta[i]);
  const std::vector<float> found = american_puts.download();
  for (int i = 0; i < american; ++i)
    expect(is_close(found[i], american_put_on_host(american_book[i]), 2e-3),
           "American prices equal the host's");
  std::printf("%d European and %d American options priced\n", european, american);
}
