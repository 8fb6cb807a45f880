#include "segment/scoring.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/idle_flags.hpp"
#include "encoding/io/geotiff.hpp"
#include "encoding/io/png.hpp"
#include "encoding/train/evaluate.hpp"

namespace segment {
namespace {

using detail::decimals;
using detail::text;

PictureBatch load_picture(const Split& split, Index index, const ScoringProtocol& protocol) {
  try {
    Sample sample = split.load(index);
    detail::require_aligned(sample);
    if (protocol.center_crop) {
      Random unused{RandomKey()};
      sample = val_transform({.crop = *protocol.center_crop})(std::move(sample), unused);
    }
    const Size size = sample.image.size;
    PictureBatch batch{{.shape = {1, size.height, size.width, sample.image.channels},
                        .indices = {index},
                        .names = {sample.name},
                        .sizes = {size}}};
    batch.labels.resize(size.area());
    std::ranges::transform(sample.mask.values, batch.labels.begin(),
                           [](std::int32_t label) { return label == ignored ? -1 : label; });
    batch.picture = {std::move(sample.image), split.image_files[index], protocol};
    return batch;
  } catch (const std::bad_alloc&) {
    detail::rethrow_naming_image(split.image_files[index]);
  }
}

}  // namespace

ScoringProtocol ScoringProtocol::on_crops(const SegmenterCard& card, Size crop) {
  return {{.predict = {.normalization = card.normalization}}, crop};
}

std::string ScoringProtocol::describe() const {
  if (center_crop) return text(*center_crop, " centre crops, single scale, no flip");
  return encoding::describe(*this);
}

ScoringProtocol protocol_of(const ProtocolOptions& options, const SegmenterCard& card) {
  ScoringProtocol protocol{Protocol::of(card)};
  PredictOptions& predict = protocol.predict;
  predict.scales = options.scales;
  predict.flip = options.flip || options.multi_scale;
  if (options.crop.area() > 0) predict.crop = options.crop;
  if (options.multi_scale && options.scales.empty()) {
    predict.scales = card.dataset == "citys" ? std::vector{0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.25}
                                             : std::vector{0.5, 0.75, 1.0, 1.25, 1.5, 1.75};
  }
  if (options.tile) protocol.tiles = {*options.tile, options.tile_overlap};
  if (options.native_size) protocol.scale = {};
  if (options.base_size) {
    predict.base_size = *options.base_size;
    const bool is_benchmark = !card.dataset.empty() && card.dataset != "folder";
    if (card.scale.resizes() || (!is_benchmark && predict.scales.empty())) {
      protocol.scale.frame = {predict.base_size, predict.base_size};
    }
  }
  return protocol;
}

void notice_idle_protocol_flags(const CommandOptions& options, const ScoringProtocol& protocol,
                                const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, process, flags, why);
  };
  if (!protocol.predict.scales.empty()) return;
  if (protocol.center_crop) {
    idle({"--base-size"}, "--center-crop resizes to --crop-size");
    return;
  }
  idle({"--crop-size"}, "it needs --scales or --multi-scale");
  if (!protocol.scale.resizes()) {
    idle({"--base-size"}, "on a benchmark it needs --scales or --multi-scale");
  } else if (protocol.tiles && protocol.scale.median.area() == 0) {
    idle({"--base-size"}, "the weights do not record the size of their training pictures");
  }
}

PreparedPicture::PreparedPicture(Image picture, const std::filesystem::path& file,
                                 const Protocol& wanted)
    : image(std::move(picture)),
      protocol(wanted.scale.resizes() && is_geotiff(file) ? wanted.for_scene() : wanted) {
  const Size size = detail::size_at_ratio(image.size, protocol.scale.training_ratio());
  if (!protocol.tiles || max_of(size.height, size.width) <= protocol.tiles->size) {
    input = network_input(image, protocol);
  }
}

Prediction PreparedPicture::predict(Network& network) const {
  const auto pass = [&](const NetworkInput& part) {
    return network.predict(part.shape, part.values, part.options);
  };
  return input ? pass(*input) : predict_picture(image, protocol, pass);
}

void ShrunkPictures::add(const PreparedPicture& picture, const std::string& name) {
  const InputScale& scale = picture.protocol.scale;
  if (picture.protocol.tiles || !scale.shrinks_far_more(picture.image.size)) return;
  if (count_++ > 0) return;
  first_ = text(name, " (", picture.image.size, ", against ", scale.median, " in training)");
}

void ShrunkPictures::notice(const Rank& rank) const {
  const std::vector<Index> counts = gather(rank.host, count_);
  const std::string first = std::ranges::max(gather(rank.host, first_));
  if (first.empty()) return;
  rank.say(text("notice: shrank ",
                detail::counted(std::accumulate(counts.begin(), counts.end(), Index{0}), "picture"),
                " over four times more than training did, such as ", first,
                "; for a larger scene, add --tile 1024"));
}

std::string Scores::summary() const {
  return text("pixel accuracy ", decimals(confusion.accuracy(), 4), ", mIoU ",
              decimals(confusion.mean_iou(), 4), loss ? ", loss " + decimals(*loss, 4) : "");
}

std::optional<Scores> score(Network& network, const Split& split, const ScoringProtocol& protocol,
                            const Rank& rank, const ScoringHooks& hooks) {
  const bool plain = !protocol.tiles && protocol.predict.scales.empty() && !protocol.predict.flip;
  double loss_sum = 0;
  double loss_pixels = 0;
  const auto predict_batch = [&](const PictureBatch& batch) {
    const std::optional<NetworkInput>& input = batch.picture.input;
    if (!plain || !input) return batch.picture.predict(network);
    ScoredPrediction scored = network.score(input->shape, input->values, batch);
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
  const auto load = [&](const std::vector<Index>& indices, const auto& /*chance_of*/) {
    return load_picture(split, indices.front(), protocol);
  };
  std::optional<Confusion> confusion =
      evaluate(detail::ordered_batches<PictureBatch>(split.size(), share_of(rank), load), rank.host,
               predictor, {std::ssize(split.info.class_names), split.size(), hooks.interrupted});
  if (!confusion) return std::nullopt;
  const auto over_ranks = [&](double own) {
    const std::vector<double> all = gather(rank.host, own);
    return std::accumulate(all.begin(), all.end(), 0.0);
  };
  Scores scores{*std::move(confusion)};
  if (const double pixels = over_ranks(loss_pixels); pixels > 0) {
    scores.loss = over_ranks(loss_sum) / pixels;
  }
  return scores;
}

void write_mask(const std::filesystem::path& path, const Prediction& prediction,
                const SegmenterCard& card, bool submission) {
  Mask mask(prediction.shape.size());
  std::ranges::transform(prediction.classes, mask.values.begin(), [&](std::int32_t c) {
    return submission ? card.prediction_ids[c] : static_cast<std::uint16_t>(c);
  });
  Palette palette = card.colors;
  if (submission) {
    palette.assign(std::ranges::max(card.prediction_ids) + 1, {});
    for (Index c = 0; c < card.spec.classes; ++c) palette[card.prediction_ids[c]] = card.colors[c];
  }
  write_png(path, mask, palette);
}

}  // namespace segment
