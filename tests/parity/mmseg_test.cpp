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
  CHECK(spec.aux);

  Context<Cpu> context;
  auto net = make_segmenter<Cpu>(spec);
  const Parameters parameters = allocate(context, net);
  load_state_dict(context, parameters, state);
  check_segmenter_passes(context, reference, spec, net, parameters, &state);
}

}  // namespace
}  // namespace encoding::testing
