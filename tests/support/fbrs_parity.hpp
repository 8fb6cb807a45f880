#pragma once

#include "encoding/interactive/fbrs.hpp"
#include "encoding/interactive/ops/normalized_focal_loss.hpp"
#include "support/parity.hpp"

namespace encoding::testing {

/// One pass in evaluation mode, then one training pass without dropout.
template <Backend B>
void check_fbrs_parity(Context<B>& context) {
  const ParityCase reference("fbrs-r34-dh128");
  const StateDict state = reference.state();
  REQUIRE(infer_fbrs_spec(state) == FbrsSpec{});
  Fbrs<SyncBatchNorm> net({});
  const Parameters parameters = allocate(context, net);
  reference.check_layout(parameters);
  load_state_dict(context, parameters, state);
  const Shape shape = reference.shape();
  const Tensor images = context.upload(shape, reference.images());
  std::vector<float> coordinates;
  for (const nlohmann::json& image : reference.clicks()) {
    for (const nlohmann::json& click : image) {
      for (const nlohmann::json& coordinate : click) coordinates.push_back(coordinate);
    }
  }
  const Tensor clicks = context.upload({shape.batch, 2, 2, 2}, coordinates);
  std::vector<std::int32_t> targets = reference.labels(7);
  for (std::int32_t& label : targets) label %= 2;

  const auto check_logits = [&](const std::string& result, const Logits& logits) {
    Tape plain(context, inference);
    reference.check(result, ParityCase::sample(context, upsample(plain, logits).value(), 2048),
                    ParityCase::value_tolerance);
  };
  Tape evaluation(context, inference);
  check_logits("eval.logits", net(evaluation, images, clicks));

  Tape tape(context, {.dropout = false});
  const Variable input = tape.watch(images);
  const Logits logits = net(tape, input, clicks);
  check_logits("train.logits", logits);
  const Gradients gradients =
      tape.gradients(normalized_focal_loss(tape, logits, Labels(context, shape, targets, 2)));
  reference.check("train.loss", context.download(gradients.loss()), ParityCase::value_tolerance);
  reference.check("train.input_grad", ParityCase::sample(context, tape.gradient_of(input), 512),
                  ParityCase::gradient_tolerance);
  reference.check_state(context, parameters, gradients);
}

}  // namespace encoding::testing
