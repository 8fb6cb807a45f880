#pragma once

// The evaluation of KITTI's object benchmark.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/detection/kitti_labels.hpp"
#include "encoding/detection/overlap.hpp"

namespace encoding {

/// What one frame holds, and what was found in it.
struct KittiFrameResult {
  std::vector<KittiObject> labels{};
  std::vector<KittiObject> detections{};
};

/// Average precision in percent, for easy, moderate and hard objects.
struct AveragePrecision {
  std::array<double, 3> ap11{};
  std::array<double, 3> ap40{};
};

/// KITTI's scores, with overlaps measured in the image, from above and in three dimensions.
struct KittiScores {
  AveragePrecision bbox{};
  AveragePrecision bev{};
  AveragePrecision volume{};                      ///< "3D"
  std::optional<AveragePrecision> orientation{};  ///< "AOS"; none if the detections give no alpha
  std::array<Index, 3> objects{};                 ///< the labels that count at each difficulty
};

/// What is scored, and the IoU that a match must exceed.
struct KittiClass {
  std::string name = "Car";
  std::string neighbour = "Van";  ///< finding one of these is no error
  double image_overlap = 0.7;
  double overlap = 0.7;  ///< from above and in 3-D

  static KittiClass car() { return {}; }
  static KittiClass pedestrian() { return {"Pedestrian", "Person_sitting", 0.5, 0.5}; }
  static KittiClass cyclist() { return {"Cyclist", "", 0.5, 0.5}; }
  /// The thresholds of the second, looser table.
  [[nodiscard]] KittiClass loose() const {
    return {name, neighbour, image_overlap, overlap > 0.5 ? 0.5 : 0.25};
  }
};

namespace detail {

enum class KittiMetric : std::uint8_t { bbox, bev, volume };

inline double kitti_overlap(const KittiObject& a, const KittiObject& b, KittiMetric metric) {
  if (metric == KittiMetric::bbox) return box_iou(a.image_box, b.image_box);
  const auto upright = [](const KittiObject& o) {
    return Box3d{o.x, o.z, o.y - o.height / 2, o.length, o.width, o.height, o.rotation_y};
  };
  return metric == KittiMetric::bev ? box_iou(upright(a).footprint(), upright(b).footprint())
                                    : box_iou(upright(a), upright(b));
}

struct KittiCounts {
  double hits = 0;
  double false_alarms = 0;
  double similarity = 0;  // of the hits' headings
};

/// One frame at one difficulty, by one metric. Objects that are not `valid` can take part in a
/// match, but are neither right nor wrong.
class KittiMatching {
 public:
  KittiMatching(const KittiFrameResult& frame, const KittiClass& wanted, KittiMetric metric,
                std::size_t difficulty) {
    constexpr std::array least_height{40.0, 25.0, 25.0};
    constexpr std::array most_truncation{0.15, 0.3, 0.5};
    const double needed = metric == KittiMetric::bbox ? wanted.image_overlap : wanted.overlap;
    for (const KittiObject& object : frame.detections) {
      const Box2d& box = object.image_box;
      const bool is_low = std::abs(box.bottom - box.top) < least_height[difficulty];
      if (!is_low && !object.is(wanted.name)) continue;
      const auto excuses = [&](const KittiObject& area) {
        return intersection_area(box, area.image_box) > needed * box_area(box) &&
               area.is("DontCare");
      };
      detections_.push_back(
          {&object, !is_low,
           metric == KittiMetric::bbox && std::ranges::any_of(frame.labels, excuses)});
    }
    for (const KittiObject& object : frame.labels) {
      if (!object.is(wanted.name) && !object.is(wanted.neighbour)) continue;
      Label& label = labels_.emplace_back();
      label.alpha = object.alpha;
      label.valid = object.is(wanted.name) &&
                    object.image_box.bottom - object.image_box.top > least_height[difficulty] &&
                    object.occlusion <= static_cast<double>(difficulty) &&
                    object.truncation <= most_truncation[difficulty];
      for (std::size_t i = 0; i < detections_.size(); ++i) {
        const double overlap = kitti_overlap(object, *detections_[i].object, metric);
        if (overlap > needed) label.matches.push_back({i, overlap});
      }
    }
  }

  [[nodiscard]] Index valid_labels() const {
    return std::ranges::count(labels_, true, &Label::valid);
  }

  /// Each label takes its match of the highest score.
  void add_hit_scores(std::vector<double>& scores) const {
    assign(
        -HUGE_VAL, [&](const Match& match) { return detections_[match.detection].object->score; },
        [&](const Label&, const KittiObject& found) { scores.push_back(found.score); });
  }

  /// Each label takes its valid match of the greatest overlap, or else its first other one.
  void add_counts(double min_score, KittiCounts& counts) const {
    const std::vector<bool> taken = assign(
        min_score,
        [&](const Match& match) { return detections_[match.detection].valid ? match.overlap : 0; },
        [&](const Label& label, const KittiObject& found) {
          counts.hits += 1;
          counts.similarity += (1 + std::cos(label.alpha - found.alpha)) / 2;
        });
    for (std::size_t i = 0; i < detections_.size(); ++i) {
      const auto& [object, valid, excused] = detections_[i];
      if (valid && !excused && !taken[i] && object->score >= min_score) counts.false_alarms += 1;
    }
  }

 private:
  struct Candidate {
    const KittiObject* object;
    bool valid;
    bool excused;
  };
  struct Match {
    std::size_t detection;
    double overlap;
  };
  struct Label {
    double alpha;
    bool valid;
    std::vector<Match> matches;
  };

  /// Returns which detections were taken.
  template <class Preference, class OnHit>
  std::vector<bool> assign(double min_score, const Preference& preference,
                           const OnHit& on_hit) const {
    std::vector<bool> taken(detections_.size());
    for (const Label& label : labels_) {
      const Match* best = nullptr;
      for (const Match& match : label.matches) {
        if (taken[match.detection] || detections_[match.detection].object->score < min_score) {
          continue;
        }
        if (best == nullptr || preference(match) > preference(*best)) best = &match;
      }
      if (best == nullptr) continue;
      taken[best->detection] = true;
      const Candidate& found = detections_[best->detection];
      if (label.valid && found.valid) on_hit(label, *found.object);
    }
    return taken;
  }

  std::vector<Candidate> detections_;
  std::vector<Label> labels_;
};

/// A value at each recall from 0 to 1, in steps of 1/40.
using RecallCurve = std::array<double, 41>;

/// The scores at which the recall comes nearest to each step.
inline std::vector<double> recall_thresholds(std::vector<double> scores, Index objects) {
  std::ranges::sort(scores, std::greater());
  std::vector<double> thresholds;
  double recall = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double with_this = static_cast<double>(i + 1) / static_cast<double>(objects);
    const double with_next = static_cast<double>(i + 2) / static_cast<double>(objects);
    if (i + 1 < scores.size() && with_next - recall < recall - with_this) continue;
    thresholds.push_back(scores[i]);
    recall += 1.0 / 40;
  }
  return thresholds;
}

inline void average_curve(RecallCurve curve, std::size_t difficulty, AveragePrecision& result) {
  for (std::size_t i = curve.size() - 1; i > 0; --i)
    curve[i - 1] = std::max(curve[i - 1], curve[i]);
  double every_fourth = 0;
  double after_first = 0;
  for (std::size_t i = 0; i < curve.size(); ++i) {
    if (i % 4 == 0) every_fourth += curve[i];
    if (i > 0) after_first += curve[i];
  }
  result.ap11[difficulty] = 100 * every_fourth / 11;
  result.ap40[difficulty] = 100 * after_first / 40;
}

inline void score_kitti_metric(std::span<const KittiFrameResult> frames, const KittiClass& wanted,
                               KittiMetric metric, std::size_t difficulty, KittiScores& scores) {
  std::vector<KittiMatching> matchings;
  std::vector<double> hit_scores;
  Index objects = 0;
  for (const KittiFrameResult& frame : frames) {
    const KittiMatching& matching = matchings.emplace_back(frame, wanted, metric, difficulty);
    matching.add_hit_scores(hit_scores);
    objects += matching.valid_labels();
  }
  const std::vector<double> thresholds = recall_thresholds(hit_scores, objects);
  RecallCurve precision{};
  RecallCurve similarity{};
  for (std::size_t i = 0; i < std::min(thresholds.size(), precision.size()); ++i) {
    KittiCounts counts;
    for (const KittiMatching& matching : matchings) matching.add_counts(thresholds[i], counts);
    const double found = std::max(counts.hits + counts.false_alarms, 1.0);
    precision[i] = counts.hits / found;
    similarity[i] = counts.similarity / found;
  }
  scores.objects[difficulty] = objects;
  const std::array tables{&scores.bbox, &scores.bev, &scores.volume};
  average_curve(precision, difficulty, *tables[static_cast<std::size_t>(metric)]);
  if (metric == KittiMetric::bbox && scores.orientation) {
    average_curve(similarity, difficulty, *scores.orientation);
  }
}

}  // namespace detail

/// Scores detections as KITTI's benchmark does. There, even perfect ones score below 100 with fewer
/// than 41 objects.
inline KittiScores score_kitti(std::span<const KittiFrameResult> frames,
                               const KittiClass& wanted = KittiClass::car()) {
  using enum detail::KittiMetric;
  constexpr double no_alpha = -10;
  KittiScores scores;
  const auto first = std::ranges::find_if(
      frames, [](const KittiFrameResult& frame) { return !frame.detections.empty(); });
  if (first != frames.end() && first->detections.front().alpha != no_alpha) {
    scores.orientation.emplace();
  }
  for (const detail::KittiMetric metric : {bbox, bev, volume}) {
    for (std::size_t difficulty = 0; difficulty < 3; ++difficulty) {
      detail::score_kitti_metric(frames, wanted, metric, difficulty, scores);
    }
  }
  return scores;
}

}  // namespace encoding
