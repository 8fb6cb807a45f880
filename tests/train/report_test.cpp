#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "encoding/comm/thread_ranks.hpp"
#include "encoding/train/report/class_scores.hpp"
#include "encoding/train/report/gallery.hpp"
#include "encoding/train/report/run_report.hpp"
#include "encoding/train/tensorboard.hpp"

namespace encoding::testing {
namespace {

Index count_in_page(const std::string& page, const std::string& words) {
  Index count = 0;
  for (auto at = page.find(words); at != std::string::npos; at = page.find(words, at + 1)) ++count;
  return count;
}

SegmenterCard numbered_card(Index classes) {
  SegmenterCard card{.spec = {.classes = classes}};
  card.number_classes();
  return card;
}

/// Of a rank's share of the images. Image i has 7i mod 10 wrong pixels, and the last no labels.
std::string gallery_page(CommunicatorRef host, Index images) {
  const SegmenterCard card = numbered_card(2);
  PredictionGallery gallery(card);
  for (Index i = host.rank(); i <= images; i += host.size()) {
    const Batch batch{.shape = {1, 3, 4, 3},
                      .images = std::vector<float>(36),
                      .labels = std::vector<std::int32_t>(12, i < images ? 0 : -1),
                      .indices = {i},
                      .names = {detail::text('<', i, '>')}};
    Prediction prediction{.classes = std::vector<std::int32_t>(12)};
    std::fill_n(prediction.classes.begin(), 7 * i % 10, 1);
    gallery.add(batch, prediction);
  }
  return gallery.html(host);
}

std::vector<int> images_in_page(const std::string& page) {
  const std::string mark = "<b><bdi>&#60;";
  std::vector<int> numbers;
  for (auto at = page.find(mark); at != std::string::npos; at = page.find(mark, at + 1)) {
    numbers.push_back(std::stoi(page.substr(at + mark.size(), 4)));
  }
  return numbers;
}

}  // namespace

TEST_CASE("markup is escaped, and bytes are encoded as their standards say") {
  CHECK(escape_html("<a b='c'>\"&é") == "&#60;a b=&#39;c&#39;&#62;&#34;&#38;é");
  CHECK(escape_html("caf\xE9") == "café");
  CHECK(detail::data_uri("a/b", "f") == "data:a/b;base64,Zg==");
  CHECK(detail::data_uri("a/b", "fooba") == "data:a/b;base64,Zm9vYmE=");
  CHECK(detail::data_uri("a/b", "\xFF\xFE\xFD") == "data:a/b;base64,//79");
  CHECK(std::rotl(detail::masked_crc32c("123456789") - 0xA282EAD8U, 15) == 0xE3069283U);
}

TEST_CASE("a curve of a million steps stays small, and keeps its mean and its extremes") {
  detail::Chart chart;
  detail::ChartCurve& curve = chart[""];
  for (Index step = 1; step <= 1'000'000; ++step) curve.add(step, step == 777 ? 1e6 : 2);
  curve.add(1'000'001, NAN);
  REQUIRE(curve.stretches().size() <= detail::ChartCurve::most_stretches);
  detail::ChartCurve::Stretch all{.low = HUGE_VAL};
  for (const auto& stretch : curve.stretches()) all = all.joined(stretch);
  CHECK(all.count == 1'000'000);
  CHECK(all.last_step == 1'000'000);
  CHECK(all.sum == 3e6 - 2);
  CHECK(all.low == 2);
  CHECK(all.high == 1e6);
  CHECK(chart.html("loss", 1'000'000).size() < 12'000);
}

TEST_CASE("a chart of one value, of any size, has finite coordinates and labelled axes") {
  CHECK(detail::Chart().html("empty", 0).empty());
  for (const double value : {0.0, -3.0, 1e-300, 0.5, 3e38}) {
    detail::Chart chart;
    chart[""].add(1, value);
    const std::string page = chart.html("loss", 1);
    CHECK(count_in_page(page, "nan") + count_in_page(page, "inf") == 0);
    CHECK(count_in_page(page, "text-anchor=end") >= 2);
    CHECK(count_in_page(page, "<circle") == 1);
  }
}

TEST_CASE("the tables give each present class's scores, and stay small for many classes") {
  const SegmenterCard card = numbered_card(3);
  Confusion counts(3);
  counts.add(std::vector{0, 0, 1, 1, -1}, std::vector{0, 1, 1, 1, 2});
  const std::string page = class_scores_html(counts, {"<road>", "car", "unseen"}, card.colors);
  CHECK(count_in_page(page, "&#60;road&#62;</bdi></span><td class=n>50.0%") == 1);
  CHECK(count_in_page(page, "car</bdi></span><td class=n>66.7%") == 1);
  CHECK(count_in_page(page, "&#60;road&#62; as car: 50.0%, 1 pixels") == 1);
  CHECK(count_in_page(page, "<rect") == 3);
  CHECK(count_in_page(page, "<road>") + count_in_page(page, "unseen") == 0);

  const SegmenterCard large = numbered_card(150);
  Confusion dense(150);
  for (std::int32_t i = 0; i < 150 * 150; ++i) {
    dense.add(std::vector{i / 150, i / 150}, std::vector{i % 150, i / 150});
  }
  const std::string crowded = class_scores_html(dense, large.class_names, large.colors);
  CHECK(count_in_page(crowded, "class=hit") == 150);
  CHECK(crowded.size() < 400'000);
}

TEST_CASE("a classifier's tables give each class's top-1, and count images") {
  TopScores scores(3);
  scores.add(std::vector<float>{2, 1, 0, 0, 1, 2, 0, 3, 3}, std::vector{0, 0, 1});
  const std::string page = class_scores_html(scores, {"<cat>", "dog", "fox"});
  CHECK(count_in_page(page, "&#60;cat&#62;</bdi><td class=n>50.0%") == 1);
  CHECK(count_in_page(page, "dog</bdi><td class=n>100.0%") == 1);
  CHECK(count_in_page(page, "&#60;cat&#62; as fox: 50.0%, 1 images") == 1);
  CHECK(count_in_page(page, "<td class=bar>") == 2);
  CHECK(count_in_page(page, "<cat>") + count_in_page(page, "ixels") == 0);
  CHECK_THROWS_AS(scores.add(std::vector<float>(3), std::vector{-1}), InputError);
}

TEST_CASE("the gallery has the worst and the best images, on any number of ranks") {
  CHECK(images_in_page(gallery_page({}, 25)) == std::vector{17, 7, 24, 14, 0, 10, 20, 3});
  CHECK(images_in_page(gallery_page({}, 3)) == std::vector{1, 0, 2});
  CHECK(gallery_page({}, 0).empty());
  for (const Index images : {1, 25}) {
    std::vector<std::string> pages(3);
    run_ranks(3, [&](ThreadRank& world) { pages[world.rank()] = gallery_page(world, images); });
    CHECK((pages == std::vector(3, gallery_page({}, images))));
  }
}

}  // namespace encoding::testing
