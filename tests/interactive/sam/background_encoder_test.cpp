#include "encoding/interactive/sam/background_encoder.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <thread>

#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

/// Its embedding is the first pixel's red. A black picture takes until it is broken off.
class CountingSam final : public SamEngine {
 public:
  explicit CountingSam(std::atomic<int>& starts) : starts_(&starts) {}

  [[nodiscard]] const SamSpec& spec() const override { return spec_; }
  std::vector<float> encode(std::span<const float> pixels,
                            const std::function<bool()>& should_stop) override {
    ++*starts_;
    if (pixels[0] > -2) return {std::round((pixels[0] * 0.229F + 0.485F) * 255)};
    while (!should_stop()) std::this_thread::yield();
    return {};
  }
  void set_embedding(std::span<const float> /*embedding*/) override {}
  SamMasks decode(const SamPrompt& /*prompt*/) override { return {}; }

 private:
  SamSpec spec_{.patch = 1, .grid = 4};
  std::atomic<int>* starts_;
};

struct EncodingAhead {
  Scratch scratch;
  std::atomic<int> starts = 0;
  std::shared_ptr<detail::BackgroundTurns> turns = std::make_shared<detail::BackgroundTurns>();

  detail::BackgroundEncoder encoder(const std::string& network = "one",
                                    std::uintmax_t bytes = 1000) {
    return {[this] { return std::make_unique<CountingSam>(starts); },
            network,
            {scratch / "cache", bytes},
            turns};
  }
  static detail::EncodingJob job(std::uint8_t grey) {
    const std::string name = std::to_string(grey);
    return {name, name, [grey] { return Image({3, 5}, 3, grey); }};
  }
  static void finish(const detail::BackgroundEncoder& encoder) {
    while (encoder.progress().is_busy) std::this_thread::yield();
  }
};

TEST_CASE_FIXTURE(EncodingAhead,
                  "BackgroundEncoder: each picture is encoded once, also across runs") {
  for (int run = 0; run < 2; ++run) {
    detail::BackgroundEncoder own = encoder();
    own.plan({job(100), job(101), job(102)});
    finish(own);
    CHECK(own.progress().ready == std::set<std::string>{"100", "101", "102"});
    for (std::uint8_t grey = 100; grey < 120; ++grey)
      CHECK(own.embedding(job(grey))->at(0) == grey);
    CHECK(own.embedding(job(100))->at(0) == 100);
    CHECK(starts == 20);
  }
  CHECK(encoder("other weights").embedding(job(100))->at(0) == 100);
  CHECK(starts == 21);
}

TEST_CASE_FIXTURE(EncodingAhead,
                  "BackgroundEncoder: without a cache, what has left memory is made again") {
  detail::BackgroundEncoder own = encoder("one", 0);
  for (std::uint8_t grey = 100; grey < 120; ++grey) own.embedding(job(grey));
  CHECK(own.embedding(job(119))->at(0) == 119);
  CHECK(own.embedding(job(100))->at(0) == 100);
  CHECK(starts == 21);
}

TEST_CASE_FIXTURE(EncodingAhead,
                  "BackgroundEncoder: work ahead is broken off for the user, and at the end") {
  detail::BackgroundEncoder own = encoder();
  own.plan({job(100), job(0)});
  while (starts < 2) std::this_thread::yield();
  CHECK(own.embedding(job(101))->at(0) == 101);
  while (starts < 4) std::this_thread::yield();
  CHECK(own.progress().is_busy);
}

TEST_CASE_FIXTURE(EncodingAhead,
                  "BackgroundEncoder: a damaged picture is marked, and the others go on") {
  detail::BackgroundEncoder own = encoder();
  const detail::EncodingJob bad{"bad", "bad", []() -> Image { throw InputError("cut off"); }};
  own.plan({bad, job(100)});
  finish(own);
  CHECK(own.progress().damaged == std::map<std::string, std::string>{{"bad", "cut off"}});
  CHECK(own.progress().ready == std::set<std::string>{"100"});
  check_mentions(refusal([&] { own.embedding(bad); }), {"cut off"});
  own.embedding({"bad", "mended", job(50).load});
  CHECK(own.progress().damaged.empty());
}

TEST_CASE_FIXTURE(EncodingAhead,
                  "BackgroundEncoder: only the first two jobs come before the learner") {
  detail::BackgroundEncoder own = encoder();
  turns->learner_is_busy = true;
  own.plan({job(100), job(101), job(102)});
  while (turns->encoder_is_urgent) std::this_thread::yield();
  CHECK(own.progress().ready == std::set<std::string>{"100", "101"});
  turns->learner_is_busy = false;
  finish(own);
  CHECK(starts == 3);
}

}  // namespace
}  // namespace encoding::testing
