#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/inference/prediction.hpp"
#include "encoding/train/confusion.hpp"
#include "encoding/train/report/overlays.hpp"

namespace encoding {

/// The best and the worst predictions of a validation, by each image's own mean IoU. Of equal
/// ones the earlier in the data set is the better, so that any number of ranks picks the same.
class PredictionGallery {
 public:
  static constexpr std::size_t each_end = 4;

  /// The card must outlive this object.
  explicit PredictionGallery(const SegmenterCard& card) : card_(&card) {}

  /// Passes over images with no labelled pixel.
  void add(const Batch& batch, const Prediction& prediction) {
    const Index area = batch.shape.size().area();
    const Index values = area * batch.shape.channels;
    for (Index n = 0; n < batch.shape.batch; ++n) {
      const detail::PredictedImage image{batch.shape.size(),
                                         std::span(batch.images).subspan(n * values, values),
                                         std::span(batch.labels).subspan(n * area, area),
                                         std::span(prediction.classes).subspan(n * area, area)};
      consider(image, batch.names[n], batch.indices[n]);
    }
  }
  /// For a batch of one that has the labels of `picture`, but not its values.
  void add(const Batch& batch, const Picture& picture, const Prediction& prediction) {
    consider({detail::size_of_image(picture), {}, batch.labels, prediction.classes, &picture},
             batch.names.front(), batch.indices.front());
  }

  /// For `Validation::html`: the choice from all ranks' images. Every rank calls it.
  [[nodiscard]] std::string html(CommunicatorRef host) const {
    std::vector<Entry> all;
    const std::size_t most = std::ranges::max(gather(host, entries_.size()));
    for (std::size_t i = 0; i < most; ++i) {
      const Entry own = i < entries_.size() ? entries_[i] : Entry{};
      const std::vector<Ranking> rankings = gather(host, own.ranking);
      std::vector<std::string> figures = gather(host, own.html);
      for (std::size_t rank = 0; rank < figures.size(); ++rank) {
        if (figures[rank].empty()) continue;
        if (Entry* const kept = admit(all, rankings[rank])) kept->html = std::move(figures[rank]);
      }
    }
    std::string best;
    std::string worst;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (2 * i < all.size()) {
        best += all[i].html;
      } else {
        worst.insert(0, all[i].html);
      }
    }
    return (worst.empty() ? "" : "<h2>Worst predictions</h2>\n" + worst) +
           (best.empty() ? "" : "<h2>Best predictions</h2>\n" + best);
  }

 private:
  struct Ranking {
    double score = 0;
    Index index = 0;
  };
  struct Entry {
    Ranking ranking;
    std::string html{};
  };

  void consider(const detail::PredictedImage& image, const std::string& name, Index index) {
    Confusion counts(card_->spec.classes, /*keep_matrix=*/false);
    counts.add(image.truth, image.predicted);
    if (counts.total() == 0) return;
    if (Entry* const kept = admit(entries_, {counts.mean_iou(), index})) {
      kept->html = detail::overlays_html(image, *card_,
                                         "<b><bdi>" + escape_html(name) + "</bdi></b>: mIoU " +
                                             detail::percent_text(kept->ranking.score));
    }
  }

  /// Keeps both ends of a list that has the best first. Null if the newcomer is at neither.
  static Entry* admit(std::vector<Entry>& entries, Ranking ranking) {
    const auto is_better = [ranking](const Entry& other) {
      return std::pair(-other.ranking.score, other.ranking.index) <
             std::pair(-ranking.score, ranking.index);
    };
    auto place = static_cast<std::size_t>(std::ranges::count_if(entries, is_better));
    entries.insert(entries.begin() + place, {ranking});
    if (entries.size() > 2 * each_end) {
      entries.erase(entries.begin() + each_end);
      if (place == each_end) return nullptr;
      if (place > each_end) --place;
    }
    return &entries[place];
  }

  const SegmenterCard* card_;
  std::vector<Entry> entries_;
};

}  // namespace encoding
