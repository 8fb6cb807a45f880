#pragma once

#include <optional>
#include <utility>

#include "encoding/nn/concepts.hpp"
#include "encoding/nn/requirements.hpp"
#include "encoding/nn/segmentation.hpp"

namespace encoding {

struct SegmenterOptions {
  bool align_corners = true;  ///< of the upsampling to the images' size
};

/// A backbone (`pretrained`), a head (`head`) and perhaps an auxiliary head (`auxlayer`).
///
///     ResNet<SyncBatchNorm> body(resnest_options(50, 8));
///     DeepLabHead<SyncBatchNorm> head({.channels = body.channels(), .classes = 21});
///     Segmenter net(body, head);
template <Backbone Body, Head Main, Head Aux = Main>
class Segmenter {
 public:
  Segmenter(Body backbone, Main head, std::optional<Aux> aux = std::nullopt,
            const SegmenterOptions& options = {})
      : backbone_(std::move(backbone)),
        head_(std::move(head)),
        aux_(std::move(aux)),
        options_(options) {}

  [[nodiscard]] Body& backbone() { return backbone_; }

  template <Backend B>
  Segmentation operator()(Tape<B>& tape, const Variable& images) {
    return from_features(tape, features(tape, images));
  }

  /// The first half of a call: the backbone's maps, with the images' size.
  template <Backend B>
  Features features(Tape<B>& tape, const Variable& images) {
    Features maps = detail::run_part(tape, backbone_, images);
    maps.image_size = images.shape().size();
    return maps;
  }
  /// The second half: the heads.
  template <Backend B>
  Segmentation from_features(Tape<B>& tape, const Features& maps) {
    const auto upsampled = [&](const Variable& coarse) {
      return Logits{coarse, maps.image_size, options_.align_corners};
    };
    const HeadOutput output = detail::run_part(tape, head_, maps);
    Segmentation result{.main = upsampled(output.logits), .se_logits = output.se_logits};
    if (aux_ && tape.training()) {
      result.aux = upsampled(detail::run_part(tape, *aux_, maps).logits);
    }
    return result;
  }

  void visit(const Visitor& visitor) {
    visitor("pretrained", backbone_);
    visitor("head", head_);
    if (aux_) visitor("auxlayer", *aux_);
  }

 private:
  Body backbone_;
  Main head_;
  std::optional<Aux> aux_;
  SegmenterOptions options_;
};

template <class Body, class Main>
Segmenter(Body, Main) -> Segmenter<typename detail::MustBeBackbone<Body>::Type,
                                   typename detail::MustBeHead<Main>::Type>;
template <class Body, class Main, Head Aux>
Segmenter(Body, Main, Aux, SegmenterOptions = {})
    -> Segmenter<typename detail::MustBeBackbone<Body>::Type,
                 typename detail::MustBeHead<Main>::Type, Aux>;

}  // namespace encoding
