// The language model distilbert/distilgpt2 at its real size: prefill on tensor cores, then greedy decoding with a
// cache of keys and values. It must give the tokens, and nearly the logits, that `transformers` gives.
//
// Run distilgpt2.py first, which exports the model and describes the arguments.
#include <fstream>

#include "common.cuh"
#include "distilgpt2/layers.cuh"

constexpr int LAYERS = 6, VOCABULARY = 50257, POSITIONS = 1024;

// The reference is in single precision. Logits reach -100, and a half has only 11 significant bits.
constexpr float LOGIT_TOLERANCE = 0.25f;

template <typename T>
std::vector<T> read_array(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  expect(file.is_open(), ("distilgpt2.py has written " + path).c_str());
  std::vector<T> values(file.tellg() / sizeof(T));
  file.seekg(0).read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return values;
}

// The weights and biases of a linear layer, or the gains and biases of a layer norm.
struct Affine {
  const half *weights, *bias;
};

struct Layer {
  Affine attention_norm, feed_forward_norm, query_key_value, attention_output, expand, contract;
};

// Where each parameter lies in the exported array.
struct Weights {
  const half *embeddings, *positions;
  Affine final_norm;
  std::vector<Layer> layers;

  Weights(const DeviceArray<half>& exported, int layer_count) {
    const half* next = exported;
    const auto take = [&](int count) { return (next += count) - count; };
    const auto take_norm = [&] { return Affine{take(WIDTH), take(WIDTH)}; };
    const auto take_linear = [&](int inputs, int outputs) { return Affine{take(outputs * inputs), take(outputs)}; };
    embeddings = take(VOCABULARY * WIDTH);
    positions = take(POSITIONS * WIDTH);
    final_norm = take_norm();
    for (int layer = 0; layer < layer_count; ++layer)
      layers.push_back({take_norm(), take_norm(), take_linear(WIDTH, 3 * WIDTH), take_linear(WIDTH, WIDTH),
                        take_linear(WIDTH, HIDDEN_WIDTH), take_linear(HIDDEN_WIDTH, WIDTH)});
    expect(next == exported + exported.size(), "the weights were exported with the same number of layers");
  }
};

// The model's state while it extends one text.
class Decoder {
 public:
  Decoder(const Weights& weights, int prompt_length, int text_length)
      : weights_(weights),
        text_length_(text_length),
        residual_(prompt_length * WIDTH),
        normed_(prompt_length * WIDTH),
        queries_(prompt_length * WIDTH),
        attended_(prompt_length * WIDTH),
        hidden_(prompt_length * HIDDEN_WIDTH),
        keys_(weights.layers.size() * text_length * WIDTH),
        values_(weights.layers.size() * text_length * WIDTH) {}

  // Reads the next `count` tokens of the text, and writes the logits of the token after them, and that token.
  void advance(int* text, int count, int vocabulary, float* logits) {
    embed<<<count, WIDTH>>>(text + position_, weights_.embeddings, weights_.positions + position_ * WIDTH, residual_);
    for (size_t layer = 0; layer < weights_.layers.size(); ++layer) {
      const size_t cache_start = layer * text_length_ * WIDTH;
      add_attention(weights_.layers[layer], keys_ + cache_start, values_ + cache_start, count);
      add_feed_forward(weights_.layers[layer], count);
    }
    position_ += count;
    normalise(weights_.final_norm, residual_ + (count - 1) * WIDTH, 1);
    linear<WIDTH>(weights_.embeddings, normed_, 1, vocabulary, StoreLogit{logits});  // GPT-2 ties the two matrices
    choose_token<<<1, CHOICE_THREADS>>>(logits, vocabulary, text + position_);
  }

 private:
  static half2* as_pairs(half* values) { return reinterpret_cast<half2*>(values); }

  void normalise(const Affine& norm, const float* residual, int count) {
    layer_norm<<<count, WIDTH>>>(residual, norm.weights, norm.bias, normed_);
  }

  void add_attention(const Layer& layer, half* keys, half* values, int count) {
    normalise(layer.attention_norm, residual_, count);
    const ExtendCache extend{layer.query_key_value.bias, queries_, keys + position_ * WIDTH,
                             values + position_ * WIDTH};
    linear<WIDTH>(layer.query_key_value.weights, normed_, count, 3 * WIDTH, extend);
    attend<<<count, 32 * HEADS>>>(as_pairs(queries_), as_pairs(keys), as_pairs(values), position_,
                                  as_pairs(attended_));
    const AddToResidual add{layer.attention_output.bias, residual_};
    linear<WIDTH>(layer.attention_output.weights, attended_, count, WIDTH, add);
  }

  void add_feed_forward(const Layer& layer, int count) {
    normalise(layer.feed_forward_norm, residual_, count);
    linear<WIDTH>(layer.expand.weights, normed_, count, HIDDEN_WIDTH, ApplyGelu{layer.expand.bias, hidden_});
    linear<HIDDEN_WIDTH>(layer.contract.weights, hidden_, count, WIDTH, AddToResidual{layer.contract.bias, residual_});
  }

  const Weights& weights_;
  const int text_length_;
  int position_ = 0;  // how many tokens the cache holds
  DeviceArray<float> residual_;
  DeviceArray<half> normed_, queries_, attended_, hidden_, keys_, values_;
};

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const std::string data = arguments.text("data", ".");
  const int new_tokens = arguments.size("tokens", 2);
  const int layer_count = arguments.size("layers", LAYERS);
  const int vocabulary = arguments.size("vocabulary", VOCABULARY);
  arguments.text("prompt", "");  // the exporter has turned it into tokens
  arguments.finish();

  const std::vector<int> prompt = read_array<int>(data + "/prompt.i32");
  const std::vector<int> expected_tokens = read_array<int>(data + "/tokens.i32");
  const std::vector<float> expected_logits = read_array<float>(data + "/logits.f32");
  expect(expected_tokens.size() == size_t(new_tokens) && expected_logits.size() == size_t(new_tokens) * vocabulary,
         "the results were exported for the same number of tokens and the same vocabulary");
  const DeviceArray<half> exported(read_array<half>(data + "/weights.f16"));
  const Weights weights(exported, layer_count);

  const int prompt_length = static_cast<int>(prompt.size());
  Decoder decoder(weights, prompt_length, prompt_length + new_tokens);
  DeviceArray<int> text(prompt_length + new_tokens);
  DeviceArray<float> logits(expected_logits.size());
  text.upload(prompt);
  for (int step = 0; step < new_tokens; ++step)
    decoder.advance(text, step == 0 ? prompt_length : 1, vocabulary, logits + step * vocabulary);

  std::vector<int> tokens = text.download();
  tokens.erase(tokens.begin(), tokens.begin() + prompt_length);
  const std::vector<float> found_logits = logits.download();
  float largest_difference = 0;
  for (size_t i = 0; i < found_logits.size(); ++i) {
    expect(std::isfinite(found_logits[i]), "every logit is finite");
    largest_difference = std::fmax(largest_difference, std::fabs(found_logits[i] - expected_logits[i]));
  }
  std::printf("tokens:");
  for (int token : tokens) std::printf(" %d", token);
  std::printf("\nlogits differ by at most %.3f\n", largest_difference);
  expect(tokens == expected_tokens, "the tokens are those that transformers gives");
  expect(largest_difference <= LOGIT_TOLERANCE, "the logits are close to those of transformers");
}
