#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/inference/image_view.hpp"
#include "encoding/inference/predict.hpp"
#include "encoding/inference/protocol.hpp"
#include "encoding/inference/segmenter_card_file.hpp"
#include "encoding/io/images/band_choice.hpp"
#include "encoding/io/safetensors.hpp"
#include "encoding/io/weights/network_tensors.hpp"
#include "encoding/models/foreign_names.hpp"
#include "encoding/nn/state.hpp"

namespace encoding {

/// A trained segmentation network, ready to run. It resizes and normalises each picture as training
/// did, and gives the result at the picture's own size. Any number of threads may call it at once.
///
/// It reads the `.safetensors` files that a run or `export` writes: best weights or a checkpoint.
///
///     const Predictor<Cpu> predictor("run/model_best.safetensors");
///     const Mask mask = predictor(ImageView{pixels, {height, width}, row_bytes, PixelOrder::bgr});
template <Backend B>
class Predictor {
 public:
  /// The back end's. Each call that is under way has a context of its own with these options, so
  /// for N calling threads on a CPU, give `threads` a N-th of the cores.
  using Options = typename B::Options;

  /// For the weights of a built-in network.
  explicit Predictor(const std::filesystem::path& weights, const Options& options = {})
      : Predictor(weights, built_in_models<B>(), options) {}

  /// For the weights of any network in the registry. Throws InputError, naming the model or the
  /// backbone, if it is not there.
  Predictor(const std::filesystem::path& weights, const ModelRegistry<B>& models,
            const Options& options = {})
      : state_(load(weights, options, [&](const SegmenterSpec& spec, StateDict& tensors) {
          models.catalog().require_registered(weights, spec.model, spec.backbone);
          detail::undo_export_names(tensors, spec, models.catalog());
          return models.make(spec);
        })) {}

  /// For a network of your own, which `make(spec)` returns. No other network is compiled.
  template <ModelMaker Make>
  Predictor(const std::filesystem::path& weights, const Make& make, const Options& options = {})
      : state_(load(weights, options, [&](const SegmenterSpec& spec, StateDict& /*tensors*/) {
          return AnySegmentationModel<B>(make(spec));
        })) {}

  /// What the weights record: class names, colours, normalisation and scale.
  [[nodiscard]] const SegmenterCard& card() const { return state_->card; }

  /// The class of each pixel, as a position in `card().class_names`.
  [[nodiscard]] Mask operator()(const ImageView& picture) const {
    if (!card().pixels || card().pixels->bands.empty()) {
      return (*this)(to_image(picture, card().spec.in_channels));
    }
    // The chosen bands are counted as in a file: red, green, blue and alpha.
    const bool has_alpha = picture.order == PixelOrder::rgba || picture.order == PixelOrder::bgra;
    Image all = to_image(picture, has_alpha ? 4 : 3);
    const detail::BandChoice choice(detail::StoredBands::of_photograph(all.channels),
                                    card().image_options());
    return (*this)(choice.taken_from<std::uint8_t>(std::move(all), 255));
  }
  /// The same for a picture that has the network's channels.
  [[nodiscard]] Mask operator()(const Image& picture) const {
    return detail::mask_of(predict(picture, Protocol::of(card())));
  }
  /// The same for a network that was trained on deep images. A pixel with NaN becomes `ignored`.
  [[nodiscard]] Mask operator()(const FloatImage& picture) const {
    return (*this)(detail::picture_of(picture));
  }
  /// The same for what `read_picture(file, card().image_options())` gives. A pixel with no data
  /// becomes `ignored`.
  [[nodiscard]] Mask operator()(const Picture& picture) const {
    const auto predict_image = [&](const auto& image) {
      return predict(image, Protocol::of(card()));
    };
    return detail::mask_of(detail::with_image(picture, predict_image), picture.no_data);
  }

  /// With flip, scales, tiles, logits or confidence: start from `Protocol::of(card())`, and change
  /// it.
  template <ImageOfAnyDepth Pixels>
  [[nodiscard]] Prediction predict(const Pixels& picture, const Protocol& protocol) const {
    const bool is_deep = card().takes_deep_images();
    detail::require(is_deep == std::same_as<Pixels, FloatImage>, "the network was trained on ",
                    is_deep ? "more than 8 bits a channel; give it a FloatImage in the same units"
                            : "8-bit images; give it an Image");
    std::unique_ptr<Context<B>> context = state_->take_context();
    Prediction prediction = predict_picture(picture, protocol, [&](const NetworkInput& input) {
      return encoding::predict(*context, state_->model, context->upload(input.shape, input.values),
                               input.options);
    });
    state_->give_back(std::move(context));
    return prediction;
  }

 private:
  struct State {
    Options options;
    SegmenterCard card;
    std::unique_ptr<Context<B>> weights_context;  // Holds the parameters, and runs nothing.
    AnySegmentationModel<B> model;
    std::mutex mutex{};
    std::vector<std::unique_ptr<Context<B>>> idle{};

    std::unique_ptr<Context<B>> take_context() {
      const std::lock_guard lock(mutex);
      if (idle.empty()) return std::make_unique<Context<B>>(options);
      std::unique_ptr<Context<B>> context = std::move(idle.back());
      idle.pop_back();
      return context;
    }
    void give_back(std::unique_ptr<Context<B>> context) {
      const std::lock_guard lock(mutex);
      idle.push_back(std::move(context));
    }
  };

  template <std::invocable<const SegmenterSpec&, StateDict&> Make>
  static std::unique_ptr<State> load(const std::filesystem::path& file, const Options& options,
                                     const Make& make) {
    Weights weights = read_safetensors(file);
    const std::optional<SegmenterCard> card = segmenter_card_in(file, weights.metadata);
    detail::require(card.has_value(), file.string(),
                    " does not record a segmentation network and its input; convert it with "
                    "encoding-segment export");
    detail::keep_network_tensors(weights);
    std::unique_ptr<State> state(new State{options, *card, std::make_unique<Context<B>>(options),
                                           make(card->spec, weights.state)});
    Context<B>& context = *state->weights_context;
    detail::naming_file(
        file, [&] { load_state_dict(context, allocate(context, state->model), weights.state); });
    context.backend().synchronize();  // Other contexts read the values from now on.
    return state;
  }

  std::unique_ptr<State> state_;
};

}  // namespace encoding
