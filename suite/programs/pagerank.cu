// Topic-sensitive PageRank, for four topics at once, on a web-like graph whose in-degrees have a heavy tail.
#include <algorithm>

#include "common.cuh"

constexpr int kTopics = 4;
constexpr int kBlock = 256;
constexpr float kDamping = 0.85f;

struct alignas(16) Ranks {
  float of[kTopics];
};

// Page p belongs to topic p % kTopics. Ranks are scaled so that each topic's average is 1.
__host__ __device__ inline float restart(int page, int topic) {
  return page % kTopics == topic ? kTopics : 0;
}

__global__ void count_out_links(const int* sources, int links, int* out_links) {
  const int link = blockIdx.x * blockDim.x + threadIdx.x;
  if (link < links) atomicAdd(&out_links[sources[link]], 1);
}

// A page's share is its rank over its number of out-links: what each of those links carries.
__global__ void start_shares(const int* out_links, Ranks* shares) {
  const int page = blockIdx.x * blockDim.x + threadIdx.x;
  const float share = 1.0f / out_links[page];
  shares[page] = {{share, share, share, share}};
}

__global__ void pull_shares(const int* first_link, const int* sources, const int* out_links,
                            const Ranks* before, Ranks* after) {
  const int page = blockIdx.x * blockDim.x + threadIdx.x;
  Ranks sum = {};
  for (int link = first_link[page]; link < first_link[page + 1]; ++link) {
    const Ranks share = before[sources[link]];
    for (int topic = 0; topic < kTopics; ++topic) sum.of[topic] += share.of[topic];
  }
  const float each = 1.0f / out_links[page];
  for (int topic = 0; topic < kTopics; ++topic)
    sum.of[topic] = (kDamping * sum.of[topic] + (1 - kDamping) * restart(page, topic)) * each;
  after[page] = sum;
}

// The links into page p come from sources[first_link[p]] up to sources[first_link[p + 1]].
struct Web {
  std::vector<int> first_link{0}, sources;
};

Web make_web(int pages) {
  constexpr int kSitePages = 256, kMostLinks = 32;
  Random random(2);
  Web web;
  for (int site = 0; site < pages; site += kSitePages) {
    const int popularity = random.below(8) ? 1 : 3;
    for (int page = site; page < site + kSitePages; ++page) {
      web.sources.push_back((page + 1) % pages);  // so that no page is a dead end
      const int links = popularity * (kMostLinks / (1 + random.below(2 * kMostLinks)));
      for (int link = 0; link < std::min(links, kMostLinks); ++link)
        web.sources.push_back(random.below(2) ? site + random.below(kSitePages) : random.below(pages));
      web.first_link.push_back(web.sources.size());
    }
  }
  return web;
}

std::vector<double> rank_on_host(const Web& web, const std::vector<int>& out_links, int topic, int rounds) {
  std::vector<double> ranks(out_links.size(), 1.0);
  for (int round = 0; round < rounds; ++round) {
    const std::vector<double> before = ranks;
    for (size_t page = 0; page < ranks.size(); ++page) {
      ranks[page] = (1 - kDamping) * restart(page, topic);
      for (int link = web.first_link[page]; link < web.first_link[page + 1]; ++link)
        ranks[page] += kDamping * before[web.sources[link]] / out_links[web.sources[link]];
    }
  }
  return ranks;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv);
  const int pages = arguments.size("pages", 229376, kBlock);
  const int rounds = arguments.size("rounds", 3);
  arguments.finish();

  const Web web = make_web(pages);
  const int links = web.sources.size();
  DeviceArray<int> first_link(web.first_link), sources(web.sources), out_links(pages);
  DeviceArray<Ranks> shares(pages), next(pages);
  count_out_links<<<ceil_div(links, kBlock), kBlock>>>(sources, links, out_links);
  start_shares<<<pages / kBlock, kBlock>>>(out_links, shares);
  for (int round = 0; round < rounds; ++round) {
    pull_shares<<<pages / kBlock, kBlock>>>(first_link, sources, out_links, shares, next);
    shares.swap(next);
  }

  std::vector<int> counted(pages);
  for (int source : web.sources) ++counted[source];
  expect(out_links.download() == counted, "the out-links are counted right");
  const std::vector<Ranks> found = shares.download();
  for (int topic = 0; topic < kTopics; ++topic) {
    const std::vector<double> wanted = rank_on_host(web, counted, topic, rounds);
    for (int page = 0; page < pages; ++page)
      expect(is_close(found[page].of[topic] * counted[page], wanted[page], 1e-4), "ranks equal the host's");
  }
  std::printf("%d rounds on %d pages with %d links\n", rounds, pages, links);
}
