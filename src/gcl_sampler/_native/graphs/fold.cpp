// Colour refinement. Keys are compared in full, so a hash collision never merges two colours.
#include <stdexcept>

#include "graph.hpp"

namespace gcl::graphs {
namespace {

// Numbers distinct keys in order of first appearance.
template <typename Key>
class Palette {
 public:
  int32_t colour(const Key& key) {
    int32_t& entry = find(key);
    if (entry != kNone) return entry;
    const int32_t fresh = entry = keys.size();
    keys.push_back(key);
    if (2 * keys.size() > entries_.size()) grow();
    return fresh;
  }

  std::vector<Key> keys;

 private:
  int32_t& find(const Key& key) {
    uint64_t hash = 0;
    for (const int32_t part : key) hash = (hash + static_cast<uint32_t>(part)) * 0x9e3779b97f4a7c15u;
    const size_t last = entries_.size() - 1;
    size_t place = (hash >> 32) & last;
    while (entries_[place] != kNone && keys[entries_[place]] != key) place = (place + 1) & last;
    return entries_[place];
  }

  void grow() {
    entries_.assign(4 * entries_.size(), kNone);
    for (size_t index = 0; index < keys.size(); ++index) find(keys[index]) = index;
  }

  std::vector<int32_t> entries_ = std::vector<int32_t>(1024, kNone);
};

}  // namespace

Folded fold(const Features* features, const Sources* sources, const double* weights, size_t node_count,
            int rounds) {
  Folded folded;
  std::vector<int32_t> colours(node_count), refined(node_count);
  Palette<Features> initial;
  for (size_t node = 0; node < node_count; ++node) {
    for (const int32_t source : sources[node])
      if (source < kNone || source >= static_cast<int64_t>(node_count))
        throw std::invalid_argument("an edge starts outside the graph");
    colours[node] = initial.colour(features[node]);
  }
  folded.features = std::move(initial.keys);

  size_t colour_count = folded.features.size();
  for (int round = 0; round < rounds; ++round) {
    Palette<Neighbourhood> palette;
    for (size_t node = 0; node < node_count; ++node) {
      Neighbourhood key{colours[node]};
      for (int slot = 0; slot < kSlots; ++slot)
        key[slot + 1] = sources[node][slot] == kNone ? kNone : colours[sources[node][slot]];
      refined[node] = palette.colour(key);
    }
    colours.swap(refined);
    colour_count = palette.keys.size();
    folded.rounds.push_back(std::move(palette.keys));
  }

  folded.weights.assign(colour_count, 0.0);
  for (size_t node = 0; node < node_count; ++node) folded.weights[colours[node]] += weights[node];
  return folded;
}

}  // namespace gcl::graphs
