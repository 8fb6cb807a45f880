#pragma once

// Scoring a network on a split, at the scale of its training. Validation and `eval` share it.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/dataset.hpp"
#include "encoding/inference/protocol.hpp"
#include "encoding/io/geotiff.hpp"
#include "encoding/train/evaluate.hpp"
#include "encoding/train/rank.hpp"
#include "encoding/train/segmentation/network.hpp"

namespace encoding::detail {

/// Checks and opens the splits, and says their notices.
inline std::vector<SegmentationData> open_segmentation_splits(DataOptions options,
                                                              const std::vector<std::string>& names,
                                                              const Process& process) {
  if (!process.leads) options.progress = nullptr;
  std::vector<SegmentationData> splits = open_datasets(options, names);
  for (const SegmentationData& split : splits) process.say_notices(split.info().notices);
  return splits;
}

/// The options for a new run: pixels at their full depth, and large scenes by window.
inline DataOptions for_new_training(DataOptions options) {
  options.image.depth = Depth::full;
  options.scene_windows = true;
  return options;
}

/// The options that read images as the training of these weights did, and refuse others.
inline DataOptions for_weights(DataOptions options, const SegmenterCard& card) {
  if (card.pixels) options.pixels = card.pixels->for_reading(options.image);
  options.image = card.image_options(options.image);
  return options;
}

/// Whether deep pixels of that type are in the units that the weights know.
inline UnitVerdict judge_units(PixelType type, const std::vector<BandStatistics>& bands,
                               const SegmenterCard& card) {
  if (!card.takes_deep_images()) return {};
  return judge_units(bands, card.normalization.mean, card.normalization.deviation,
                     type != card.pixels->type, "the weights' training images");
}

struct ScoringProtocol : Protocol {
  std::optional<Size> center_crop{};  ///< In place of whole pictures.
  bool is_for_scenes =
      false;          ///< Whether all pictures are scenes, and so keep the ratio of training.
  Index samples = 0;  ///< Only so many pictures are scored, evenly spaced; 0 for all.

  static ScoringProtocol on_crops(const SegmenterCard& card, Size crop) {
    return {{.predict = {.normalization = card.normalization}}, crop};
  }
  [[nodiscard]] std::string describe() const {
    const std::string part =
        samples > 0 ? ", on " + counted(samples, "image") + " of the split" : "";
    if (center_crop) return text(*center_crop, " centre crops, single scale, no flip", part);
    return (is_for_scenes ? encoding::describe(for_scene()) : encoding::describe(*this)) + part;
  }
};

/// A picture with all that a loader's thread can do for it before the network is free.
struct PreparedPicture : Picture {
  Protocol protocol;
  std::optional<NetworkInput> input;  ///< None if it takes several tiles.

  PreparedPicture() = default;
  /// A scene's pixels have a size on the ground, so it is not fitted to the network's frame.
  PreparedPicture(Picture picture, bool is_scene, const Protocol& wanted)
      : Picture(std::move(picture)), protocol(is_scene ? wanted.for_scene() : wanted) {
    const Size scaled = size_at_ratio(size(), protocol.scale.training_ratio());
    if (!protocol.tiles || max_of(scaled.height, scaled.width) <= protocol.tiles->size) {
      input =
          with_image(*this, [&](const auto& pixels) { return network_input(pixels, protocol); });
    }
  }

  [[nodiscard]] Size size() const { return size_of_image(*this); }

  [[nodiscard]] Prediction predict(SegmenterNetwork& network) const {
    const auto pass = [&](const NetworkInput& part) {
      return network.predict(part.shape, part.values, part.options);
    };
    if (input) return pass(*input);
    return with_image(*this,
                      [&](const auto& pixels) { return predict_picture(pixels, protocol, pass); });
  }
};

struct SegmentationScores {
  Confusion confusion;
  /// The main cross-entropy of the pictures that took one plain pass.
  std::optional<double> loss{};

  [[nodiscard]] std::string summary() const {
    return text("pixel accuracy ", decimals(confusion.accuracy(), 4), ", mIoU ",
                decimals(confusion.mean_iou(), 4), loss ? ", loss " + decimals(*loss, 4) : "");
  }
};

/// What to tell the user of the classes that no prediction has; empty if there are none.
inline std::string never_predicted_notice(const Confusion& counts,
                                          const std::vector<std::string>& names) {
  std::vector<std::string> missed;
  for (const Index c : counts.never_predicted()) missed.push_back(printable(names.at(c)));
  if (missed.empty()) return {};
  return text("notice: the model never predicts ", listed(missed),
              ". Label more pictures that show it, or train for longer; `pretrained = imagenet`, "
              "`class_weights = mild` and a Dice loss help, and `model = unet` suits thin or small "
              "objects");
}

/// One picture of a split. The batch has its size, labels and name, and no values.
struct PictureBatch : Batch {
  PreparedPicture picture{};
};

struct ScoringHooks {
  std::function<bool()> interrupted{};
  std::function<void(const PictureBatch&, const Prediction&)> predicted{};
  /// In place of the network's `score`, for the pictures that take one plain pass.
  std::function<ScoredPrediction(const NetworkInput&, const Batch&)> score{};
};

inline PictureBatch load_picture(const SegmentationData& split, Index index,
                                 const ScoringProtocol& protocol) {
  try {
    Image no_data;
    Sample sample = split.load(index, no_data);
    require_aligned(sample);
    if (protocol.center_crop) {
      Random unused{RandomKey()};
      sample = val_transform({.crop = *protocol.center_crop})(std::move(sample), unused);
      no_data = {};
    }
    const Size size = sample.mask.size;
    PictureBatch batch{{.shape = {1, size.height, size.width, channels_of_image(sample)},
                        .indices = {index},
                        .names = {sample.name},
                        .sizes = {size}}};
    batch.labels.resize(size.area());
    std::ranges::transform(sample.mask.values, batch.labels.begin(),
                           [](std::int32_t label) { return label == ignored ? -1 : label; });
    const bool is_scene =
        protocol.scale.resizes() && (split.window(index) || is_geotiff(split.image_file(index)));
    batch.picture = {{std::move(sample.image), std::move(sample.deep_image), std::move(no_data)},
                     is_scene,
                     protocol};
    return batch;
  } catch (const std::bad_alloc&) {
    rethrow_naming_image(split.image_file(index));
  }
}

/// Gives all ranks the scores of the whole split; none if it was interrupted.
inline std::optional<SegmentationScores> score_split(SegmenterNetwork& network,
                                                     const SegmentationData& split,
                                                     const ScoringProtocol& protocol,
                                                     const Rank& rank,
                                                     const ScoringHooks& hooks = {}) {
  const bool plain = !protocol.tiles && protocol.predict.scales.empty() && !protocol.predict.flip;
  double loss_sum = 0;
  double loss_pixels = 0;
  const auto predict_batch = [&](const PictureBatch& batch) {
    const std::optional<NetworkInput>& input = batch.picture.input;
    if (!plain || !input) return batch.picture.predict(network);
    ScoredPrediction scored = hooks.score ? hooks.score(*input, batch)
                                          : network.score(input->shape, input->values, batch);
    const auto labelled =
        static_cast<double>(batch.shape.rows() - std::ranges::count(batch.labels, -1));
    loss_sum += scored.cross_entropy * labelled;
    loss_pixels += labelled;
    return std::move(scored.prediction);
  };
  const auto predictor = [&](const PictureBatch& batch) {
    Prediction prediction = predict_batch(batch);
    if (hooks.predicted) hooks.predicted(batch, prediction);
    return prediction;
  };
  const Index count = protocol.samples > 0 ? protocol.samples : split.size();
  const std::vector<Index> chosen = evenly_spaced(count, split.size());
  const auto load = [&](const std::vector<Index>& indices, const auto& /*generator_for*/) {
    return load_picture(split, chosen[indices.front()], protocol);
  };
  std::optional<Confusion> confusion =
      evaluate(ordered_batches<PictureBatch>(count, share_of(rank), load), rank.host, predictor,
               {std::ssize(split.info().class_names), count, hooks.interrupted});
  if (!confusion) return std::nullopt;
  const auto over_ranks = [&](double own) {
    const std::vector<double> all = gather(rank.host, own);
    return std::accumulate(all.begin(), all.end(), 0.0);
  };
  SegmentationScores scores{*std::move(confusion)};
  if (const double pixels = over_ranks(loss_pixels); pixels > 0) {
    scores.loss = over_ranks(loss_sum) / pixels;
  }
  return scores;
}

}  // namespace encoding::detail
