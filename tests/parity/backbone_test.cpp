// The backbones that no segmentation case has, as ImageNet classifiers.

#include <doctest/doctest.h>

#include <string>
#include <variant>

#include "encoding/cpu.hpp"
#include "support/parity.hpp"

namespace encoding::testing {
namespace {

struct ImageClassifier {
  ResNet<SyncBatchNorm> backbone;
  Linear fc;

  Variable operator()(Tape<Cpu>& tape, const Variable& images) {
    return fc(tape, global_average_pool(tape, backbone(tape, images)[3]));
  }
  void visit(const Visitor& visitor) {
    visitor("", backbone);
    visitor("fc", fc);
  }
};

void check_backbone_parity(const std::string& name) {
  const ParityCase reference("classify-" + name);
  Context<Cpu> context;
  ImageClassifier net{ResNet<SyncBatchNorm>(std::get<ResNetOptions>(backbone_options(name))),
                      {2048, reference.classes()}};
  const Parameters parameters = initialize(context, net);
  reference.check_layout(parameters);
  load_state_dict(context, parameters, reference.state());
  const Tensor images = context.upload(reference.shape(), reference.images());

  Tape evaluation(context, inference);
  reference.check("eval.logits", context.download(net(evaluation, images).value()),
                  ParityCase::value_tolerance);
  Tape tape(context);
  const Variable logits = net(tape, images);
  reference.check("train.logits", context.download(logits.value()), ParityCase::value_tolerance);
  const Labels labels(context, logits.shape(), {{0, 1, 2, 3}}, reference.classes());
  reference.check_state(context, parameters,
                        tape.gradients(cross_entropy(tape, {logits, {1, 1}}, labels)));
}

TEST_CASE("parity: resnext50_32x4d") { check_backbone_parity("resnext50_32x4d"); }

TEST_SUITE("full") {
  TEST_CASE("parity: resnet50d") { check_backbone_parity("resnet50d"); }
  TEST_CASE("parity: resnest50_fast") { check_backbone_parity("resnest50_fast"); }
  TEST_CASE("parity: resnest101") { check_backbone_parity("resnest101"); }
}

}  // namespace
}  // namespace encoding::testing
