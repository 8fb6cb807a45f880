#pragma once

#include <functional>
#include <span>
#include <vector>

#include "encoding/autograd/tape.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/segmentation.hpp"

namespace encoding::detail {

/// All that an export asks of a model and its back end, without their types.
struct Traceable {
  Parameters parameters;
  /// Predicts from images on the host, and gives the main logits.
  std::function<Tensor(Observer&, Shape, std::span<const float>)> run;
  std::function<std::vector<float>(const Tensor&)> download;
};

/// The context and the model must outlive the result.
template <Backend B, Visitable M>
Traceable traceable(Context<B>& context, M& model) {
  const auto run = [&context, &model](Observer& observer, Shape shape,
                                      std::span<const float> values) -> Tensor {
    Tape<B> tape(context, inference);
    tape.observe(observer);
    const Tensor images = context.upload_images(shape, values);
    observer.see(nullptr, images, {});
    if constexpr (SegmentationModel<M>) {
      return upsample(tape, model(tape, images).main).value();
    } else {
      return model(tape, images).value();
    }
  };
  return {parameters_of(model), run,
          [&context](const Tensor& tensor) { return context.download(tensor); }};
}

}  // namespace encoding::detail
