#include <doctest/doctest.h>

#include <string>

#include "encoding/cpu.hpp"
#include "support/parity.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("parity: mmseg-deeplabv3plus-resnet18") {
  const ParityCase reference("mmseg-deeplabv3plus-resnet18");
  StateDict state = reference.state();
  to_own_segmenter_names(state);
  const SegmenterSpec spec = infer_segmenter_spec(state).value();
  CHECK(spec.model == reference.options()["model"].get<std::string>());
  CHECK(spec.backbone == reference.options()["backbone"].get<std::string>());

  Context<Cpu> context;
  auto net = make_segmenter<Cpu>(spec);
  const Parameters parameters = allocate(context, net);
  load_state_dict(context, parameters, state);
  const Tensor images = context.upload(reference.shape(), reference.images());
  const auto check_logits = [&](const std::string& result, const Logits& logits) {
    Tape plain(context, inference);
    reference.check(result, ParityCase::sample(context, upsample(plain, logits).value(), 2048),
                    ParityCase::value_tolerance);
  };
  Tape evaluation(context, inference);
  check_logits("eval.logits", net(evaluation, images).main);

  Tape tape(context, {.dropout = false});
  const Variable input = tape.watch(images);
  const Segmentation output = net(tape, input);
  check_logits("train.logits", output.main);
  check_logits("train.aux_logits", output.aux);
  const Labels labels(context, reference.shape(), reference.labels(), reference.classes());
  const Gradients gradients = tape.gradients(segmentation_loss(tape, output, labels));
  reference.check("train.loss", context.download(gradients.loss()), ParityCase::value_tolerance);
  reference.check("train.input_grad", ParityCase::sample(context, tape.gradient_of(input), 512),
                  ParityCase::gradient_tolerance);
  reference.check_state(context, parameters, gradients, &state);
}

}  // namespace
}  // namespace encoding::testing
