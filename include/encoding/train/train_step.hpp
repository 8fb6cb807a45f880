#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "encoding/autograd/tape.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/train/clip.hpp"

namespace encoding {

/// Changes parameters by their gradients, unless the gradients' loss is not finite. Its `state()`
/// is all that a checkpoint needs of it.
template <class O>
concept Optimizer = requires(O& optimizer, const Gradients& gradients, float rate) {
  optimizer.step(gradients, rate);
  { optimizer.state() } -> std::same_as<Parameters>;
};

struct TrainStepOptions {
  Index step = 0;  ///< from 0; with the seed, it keys dropout
  float rate = 0;
  std::uint64_t seed = 1;
  Index passes = 1;     ///< how many batches' gradients are averaged into the one update
  float clip_norm = 0;  ///< the most that the gradients' joint norm may be; 0 for no limit
  bool recompute_blocks = false;  ///< as in `TapeOptions`
  bool sync_norms = true;         ///< likewise
};

/// One update on all ranks. `objective(tape, pass)` gives the loss over the global batch, and
/// `world` serves the back end's memory. The loss comes back there too: nothing here waits for the
/// back end, and no activation or gradient outlives the call. The step runs in a `StepScope`, so
/// `objective` must not wait for another rank on the host.
///
///     Tensor loss = train_step(context, world, sgd, {.step = step, .rate = 0.01F},
///         [&](auto& tape, Index) { return segmentation_loss(tape, net(tape, images), labels); });
template <Backend B, Optimizer O, std::invocable<Tape<B>&, Index> Objective>
Tensor train_step(Context<B>& context, CommunicatorRef world, O& optimizer,
                  const TrainStepOptions& options, Objective objective) {
  detail::require(options.passes > 0, "train_step: a step cannot have ", options.passes, " passes");
  StepScope scope(world);
  Gradients gradients;
  for (Index pass = 0; pass < options.passes; ++pass) {
    Tape tape(context, world,
              {.recompute_blocks = options.recompute_blocks,
               .seed = options.seed,
               .step = options.step * options.passes + pass,
               .sync_norms = options.sync_norms,
               .sum_over_ranks = pass + 1 == options.passes});
    Variable loss = objective(tape, pass);
    if (options.passes > 1) loss = scale(tape, loss, 1 / static_cast<float>(options.passes));
    gradients = tape.gradients(loss, std::move(gradients));
  }
  if (options.clip_norm > 0) clip_norm(context, gradients, options.clip_norm);
  optimizer.step(gradients, options.rate);
  scope.end();
  return gradients.loss();
}

}  // namespace encoding
