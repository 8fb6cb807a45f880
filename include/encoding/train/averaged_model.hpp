#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "encoding/autograd/tape.hpp"
#include "encoding/nn/deep_copy.hpp"
#include "encoding/train/weight_average.hpp"

namespace encoding {

/// A model whose values are the `WeightAverage` of another's. Call it, save it and load it as that
/// one. It is frozen, so it gets no gradients and its batch norms use their averaged statistics.
/// The context must outlive it.
///
///     AveragedModel ema(context, net, 0.999F);
///     ema.update(step);  // after each train step
///     Segmentation output = ema(tape, images);
template <Backend B, Visitable M>
class AveragedModel {
 public:
  AveragedModel(Context<B>& context, M& model, float decay)
      : AveragedModel(context, model, detail::twin_of(model), decay) {}
  /// For a model that cannot be copied: `twin` is a second one that was made in the same way.
  AveragedModel(Context<B>& context, M& model, M twin, float decay)
      : average_(context, parameters_of(model), decay), model_(std::move(twin)) {
    detail::pair_parameters(model, model_, [&](std::size_t i, Parameter& own) {
      own.bind(average_.parameters()[i].parameter.value());
      own.set_name(average_.parameters()[i].name);
      own.freeze();
    });
  }

  /// Takes in the other model's values after a step, as `WeightAverage::update` does.
  void update(Index step) { average_.update(step); }

  /// The averaged model, in its own type.
  [[nodiscard]] M& model() { return model_; }

  template <Backend Other, class... Inputs>
  std::invoke_result_t<M&, Tape<Other>&, const Inputs&...> operator()(Tape<Other>& tape,
                                                                      const Inputs&... inputs) {
    return model_(tape, inputs...);
  }
  void visit(const Visitor& visitor) { visitor.pass_to(model_); }

 private:
  WeightAverage<B> average_;
  M model_;
};

}  // namespace encoding
