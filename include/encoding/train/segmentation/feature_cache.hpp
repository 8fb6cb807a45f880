#pragma once

// Training a head on a frozen backbone, which runs once for each view of a picture. A step then
// cuts its crops out of the stored feature maps.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/comm/host_limits.hpp"
#include "encoding/data/picture_views.hpp"
#include "encoding/train/segmentation/scoring.hpp"
#include "encoding/train/stop_signal.hpp"

namespace encoding {

/// Freezes the backbone, and keeps its features so that a step costs only the head.
struct FeatureCacheOptions {
  bool enabled = false;
  /// How many augmented pictures are trained on. By default, each picture and its mirror images.
  /// Further ones are zoomed, and with fewer than there are pictures, some are left out.
  std::optional<Index> views{};
  /// The most that each rank keeps. By default, the ranks share a quarter of the machine's memory.
  /// Features that do not fit are computed at each use, with the same results.
  std::optional<double> gigabytes{};
};

namespace detail {

inline std::size_t feature_cache_bytes(const FeatureCacheOptions& options, int ranks) {
  if (!options.gigabytes) return host_limits().memory / 4 / min_of(ranks, 8);
  require(*options.gigabytes >= 0 && *options.gigabytes <= 1e6, "`feature_cache.gigabytes` is ",
          *options.gigabytes, ", but must be from 0 to 1000000");
  return static_cast<std::size_t>(*options.gigabytes * 1e9);
}

/// Which views one pass trains on. Where their crops lie is drawn once their labels are at hand.
struct ViewBatch {
  std::vector<std::pair<PictureViews::Choice, Random>> draws{};
  std::vector<std::string> names{};
  Index step = 0;
  Index epoch = 0;
};

/// As `training_batches`, with epochs of `samples` crops. The views must outlive the loader.
inline Prefetcher<ViewBatch> view_batches(const PictureViews& views, Index samples,
                                          LoaderOptions options) {
  options.workers = 0;  // A draw takes less time than waking a thread.
  const auto make = [&views](const std::vector<Index>& indices, const auto& generator_for) {
    ViewBatch batch;
    for (const Index index : indices) {
      Random random = generator_for(index);
      const PictureViews::Choice choice = views.choose(index, random);
      batch.draws.emplace_back(choice, random);
      batch.names.push_back(views.name(choice.view));
    }
    return batch;
  };
  return shuffled_batches<ViewBatch>(samples, options, make);
}

/// One rank's features of the training views, in bf16, and of the validation pictures, exactly.
/// Positions are counted in cells: squares of the backbone's coarsest stride, at whose corners the
/// pixels of all maps line up.
class FeatureCache {
 public:
  struct Settings {
    Size crop{};
    Normalization normalization{};
    Index finest_map = 0;  ///< As `ModelInfo::finest_map`.
    std::size_t bytes = 0;
  };

  /// The network and the views must outlive it.
  FeatureCache(SegmenterNetwork& network, const PictureViews& views, Settings settings)
      : network_(&network),
        views_(&views),
        settings_(std::move(settings)),
        cell_(network.coarsest_stride()),
        kept_(views.size()),
        free_bytes_(settings_.bytes) {
    require(cell_ > 0,
            "`feature_cache` needs a backbone and a head that run apart, as a Segmenter's do; "
            "give `freeze_backbone` in its place");
  }

  /// Comes first, once the network has its weights.
  void measure_network() {
    constexpr Index cells = 4;
    const Shape shape{1, cells * cell_, cells * cell_, std::ssize(settings_.normalization.mean)};
    sample_ = network_->features(shape, std::vector<float>(shape.count()), {settings_.finest_map});
    // The loss can cost more than a light head, and labels far finer than the logits add little.
    const Index logits = ceil_div(network_->logits_size(sample_).width, cells);
    labels_per_cell_ = min_of(cell_, max_of(2 * logits, ceil_div(cell_, Index{4})));
  }

  /// Computes views until all are kept, the memory is full or the run is interrupted. All ranks
  /// call it together, and share the work.
  void fill(const Rank& rank) {
    const Index count = views_->size();
    const Index first = rank.host.rank();
    Prefetcher<Sample> own(
        [&](Index turn) {
          return views_->load(min_of(turn * rank.ranks + first, count - 1), cell_);
        },
        {.end = ceil_div(count, Index{rank.ranks}), .workers = rank.workers});
    Progress progress({.unit = "view", .total = count, .out = rank.leads ? stderr : nullptr});
    Index done = 0;
    bool is_full = false;
    while (done < count && !any_rank(rank.host, is_full || StopSignal::received())) {
      for (View& view : from_all_ranks(compute(own.next().value()), rank.host)) {
        if (done < count) is_full = !keep(done++, std::make_shared<View>(std::move(view)));
      }
      progress.update(done, "features");
    }
    progress.erase();
    const Index kept = count - std::ranges::count(kept_, nullptr);
    rank.say(text("the features of ", counted(kept, "view"), " take ",
                  (settings_.bytes - free_bytes_) / 1'000'000, " MB"));
    if (!is_full) return;
    rank.say(text("notice: the other ", count - kept, " are computed at each use, which is slow; ",
                  "raise `feature_cache.gigabytes`, or lower `feature_cache.views`"));
  }

  /// Adds a batch to those of the network's next step. A crop of a view that is too small is padded
  /// with zeros, which the loss ignores.
  void feed(const ViewBatch& batch) {
    const Size crop{ceil_div(settings_.crop.height, cell_), ceil_div(settings_.crop.width, cell_)};
    const Index count = std::ssize(batch.draws);
    StoredFeatures features = blank(count, crop);
    Batch truth{.shape = Shape{count, 1, 1, 1}.with_size(times(crop, labels_per_cell_))};
    truth.labels.assign(truth.shape.rows(), -1);
    for (Index n = 0; n < count; ++n) {
      auto [choice, random] = batch.draws[n];
      const std::shared_ptr<const View> view = view_at(choice.view);
      const PixelBox box = place_crop(*view, crop, choice.wanted, random);
      for (std::size_t i = 0; i < features.maps.size(); ++i) {
        if (features.maps[i].bytes.empty()) continue;
        features.maps[i].paste(n, view->features.maps[i], times(box, pixels_per_cell(i)));
      }
      const PixelBox part = times(box, labels_per_cell_);
      for (Index y = 0; y < part.size.height; ++y) {
        const std::uint16_t* const row = view->labels.at(part.top + y, part.left);
        std::transform(row, row + part.size.width, truth.labels.data() + truth.shape.row(n, y, 0),
                       [](std::int32_t label) { return label == ignored ? -1 : label; });
      }
    }
    network_->feed(features, truth);
  }

  /// `SegmenterNetwork::score` for a picture of the validation split.
  ScoredPrediction score(const NetworkInput& input, const Batch& truth) {
    const Index index = truth.indices.front();
    if (const auto found = validation_.find(index); found != validation_.end())
      return network_->score(found->second, truth);
    StoredFeatures features =
        network_->features(input.shape, input.values, {settings_.finest_map, /*exact=*/true});
    ScoredPrediction scored = network_->score(features, truth);
    if (reserve(features.bytes())) validation_.emplace(index, std::move(features));
    return scored;
  }

 private:
  struct View {
    Size cells;
    StoredFeatures features;
    Mask labels;
  };

  static Size times(Size size, Index factor) { return {size.height * factor, size.width * factor}; }
  static PixelBox times(const PixelBox& box, Index factor) {
    return {box.top * factor, box.left * factor, times(box.size, factor)};
  }
  /// Along a side.
  [[nodiscard]] Index pixels_per_cell(std::size_t map) const {
    return sample_.maps[map].shape.width * cell_ / sample_.image_size.width;
  }
  /// Features of zeros for `count` images of so many cells.
  [[nodiscard]] StoredFeatures blank(Index count, Size cells) const {
    StoredFeatures features{.image_size = times(cells, cell_)};
    for (std::size_t i = 0; i < features.maps.size(); ++i) {
      if (sample_.maps[i].bytes.empty()) continue;
      const Size size = times(cells, pixels_per_cell(i));
      features.maps[i].reset({count, size.height, size.width, sample_.maps[i].shape.channels});
    }
    return features;
  }

  /// Around a random pixel, since crops with a random corner would seldom show a view's edges.
  static PixelBox place_crop(const View& view, Size crop, std::optional<std::uint16_t> wanted,
                             Random& random) {
    const Size size = view.labels.size;
    const Index anywhere = random.integer(0, size.area() - 1);
    const Index pixel =
        wanted ? random_pixel_of(view.labels, *wanted, random).value_or(anywhere) : anywhere;
    return place_patch(size, view.cells, crop, pixel, random);
  }

  View compute(const Sample& sample) {
    const Batch one = make_batch(std::span(&sample, 1), settings_.normalization);
    const Size cells{one.shape.height / cell_, one.shape.width / cell_};
    View view{cells, network_->features(one.shape, one.images, {settings_.finest_map}),
              resize(sample.mask, times(cells, labels_per_cell_))};
    for (std::size_t i = 0; i < sample_.maps.size(); ++i) {
      const StoredMap& map = view.features.maps[i];
      require(map.bytes.empty() || map.shape.size() == times(cells, pixels_per_cell(i)),
              "`feature_cache` needs feature maps whose sides are in proportion to the image's, ",
              "but this backbone makes ", map.shape.size(), " of ", one.shape.size(),
              "; give `freeze_backbone` in its place");
    }
    return view;
  }

  [[nodiscard]] std::vector<View> from_all_ranks(const View& own, CommunicatorRef host) const {
    std::vector<View> all;
    for (const Size cells : gather(host, own.cells))
      all.push_back({cells, blank(1, cells), Mask(times(cells, labels_per_cell_))});
    for (std::size_t i = 0; i < sample_.maps.size(); ++i) {
      if (sample_.maps[i].bytes.empty()) continue;
      std::vector<std::string> maps = gather(host, std::string_view(own.features.maps[i].bytes));
      for (std::size_t rank = 0; rank < all.size(); ++rank)
        all[rank].features.maps[i].bytes = std::move(maps[rank]);
    }
    // Each rank must send as many labels as any other.
    std::vector<std::uint16_t> padded(own.labels.values.begin(), own.labels.values.end());
    for (const View& view : all) padded.resize(max_of(padded.size(), view.labels.values.size()));
    const auto labels = gather_values(host, std::span<const std::uint16_t>(padded));
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
      auto& values = all[rank].labels.values;
      std::copy_n(labels.data() + rank * padded.size(), values.size(), values.begin());
    }
    return all;
  }

  bool reserve(std::size_t bytes) {
    if (bytes > free_bytes_) return false;
    free_bytes_ -= bytes;
    return true;
  }
  /// False if it does not fit.
  bool keep(Index index, const std::shared_ptr<const View>& view) {
    if (!reserve(view->features.bytes() + sizeof(std::uint16_t) * view->labels.values.size()))
      return false;
    kept_[index] = view;
    return true;
  }
  std::shared_ptr<const View> view_at(Index index) {
    if (kept_[index]) return kept_[index];
    auto view = std::make_shared<const View>(compute(views_->load(index, cell_)));
    keep(index, view);
    return view;
  }

  SegmenterNetwork* network_;
  const PictureViews* views_;
  Settings settings_;
  Index cell_;                 // its side, in the image's pixels
  Index labels_per_cell_ = 0;  // along a side
  StoredFeatures sample_;      // of a blank image; it tells each map's stride and channels
  std::vector<std::shared_ptr<const View>> kept_;
  std::map<Index, StoredFeatures> validation_;
  std::size_t free_bytes_;
};

}  // namespace detail

}  // namespace encoding
