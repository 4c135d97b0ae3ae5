// Counts the triangles at each person of a social network, and from them the clustering coefficients.
// Communities differ widely in size, and so does the work of the blocks.
#include <algorithm>

#include "common.cuh"

constexpr int kBlock = 128;

// Each friendship is stored once, at the lower number. Those of person p are first[p] up to first[p + 1],
// in ascending order of `higher`.
struct Network {
  std::vector<int> first{0}, lower, higher;
};

__global__ void count_friends(const int* lower, const int* higher, int friendships, int* friends) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= friendships) return;
  atomicAdd(&friends[lower[i]], 1);
  atomicAdd(&friends[higher[i]], 1);
}

// A thread takes a friendship a < b, and merges two sorted lists to find their common friends above b.
__global__ void count_triangles(const int* first, const int* lower, const int* higher, int friendships,
                                int* triangles) {
  const int friendship = blockIdx.x * blockDim.x + threadIdx.x;
  if (friendship >= friendships) return;
  const int a = lower[friendship], b = higher[friendship];
  const int a_end = first[a + 1], b_end = first[b + 1];
  int common = 0;
  for (int i = friendship + 1, j = first[b]; i < a_end && j < b_end;) {
    const int of_a = higher[i], of_b = higher[j];
    if (of_a == of_b) {
      atomicAdd(&triangles[of_a], 1);
      ++common;
    }
    i += of_a <= of_b;
    j += of_b <= of_a;
  }
  if (!common) return;
  atomicAdd(&triangles[a], common);
  atomicAdd(&triangles[b], common);
}

__global__ void clustering_coefficients(const int* friends, const int* triangles, float* coefficients) {
  const int person = blockIdx.x * blockDim.x + threadIdx.x;
  const int pairs = friends[person] * (friends[person] - 1) / 2;
  coefficients[person] = pairs ? static_cast<float>(triangles[person]) / pairs : 0;
}

Network make_network(int people) {
  constexpr int kSmallestCommunity = 12, kMostAdded = 600;
  Random random(6);
  Network network;
  for (int person = 0, community_end = 0; person < people; ++person) {
    if (person == community_end)
      community_end = std::min(people, person + kSmallestCommunity + kMostAdded / (2 + random.below(100)));
    const auto befriend = [&](int other) {
      network.lower.push_back(person);
      network.higher.push_back(other);
    };
    for (int other = person + 1; other < community_end; ++other)
      if (random.below(5) == 0) befriend(other);
    if (community_end < people) befriend(community_end + random.below(people - community_end));
    network.first.push_back(network.higher.size());
  }
  return network;
}

std::vector<int> triangles_on_host(const Network& network, int people) {
  const auto& [first, lower, higher] = network;
  std::vector<int> triangles(people), friend_of(people, -1);
  for (int a = 0; a < people; ++a) {
    for (int i = first[a]; i < first[a + 1]; ++i) friend_of[higher[i]] = a;
    for (int i = first[a]; i < first[a + 1]; ++i)
      for (int b = higher[i], j = first[b]; j < first[b + 1]; ++j)
        if (friend_of[higher[j]] == a)
          for (int corner : {a, b, higher[j]}) ++triangles[corner];
  }
  return triangles;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int people = arguments.size("people", 16384, kBlock);
  arguments.finish();

  const Network network = make_network(people);
  const int friendships = network.higher.size(), blocks = ceil_div(friendships, kBlock);
  DeviceArray<int> first(network.first), lower(network.lower), higher(network.higher);
  DeviceArray<int> friends(people), triangles(people);
  DeviceArray<float> coefficients(people);
  count_friends<<<blocks, kBlock>>>(lower, higher, friendships, friends);
  count_triangles<<<blocks, kBlock>>>(first, lower, higher, friendships, triangles);
  clustering_coefficients<<<people / kBlock, kBlock>>>(friends, triangles, coefficients);

  const std::vector<int> counted = triangles_on_host(network, people);
  expect(triangles.download() == counted, "the triangles are counted right");
  std::vector<double> degrees(people), wanted(people);
  for (int i = 0; i < friendships; ++i) ++degrees[network.lower[i]], ++degrees[network.higher[i]];
  for (int person = 0; person < people; ++person)
    if (counted[person]) wanted[person] = 2 * counted[person] / (degrees[person] * (degrees[person] - 1));
  expect(all_close(coefficients.download(), wanted, 1e-6), "the coefficients equal the host's");
  std::printf("%d people with %d friendships\n", people, friendships);
}
