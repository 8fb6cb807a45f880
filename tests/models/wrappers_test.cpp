#include <doctest/doctest.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "encoding/train/recognize_classifier.hpp"
#include "io/weights_support.hpp"

namespace encoding::testing::wrapped_weights {

/// Enough of a ResNet-18 to know it by. Each tensor holds one number of its own.
StateDict resnet(bool classifies = true) {
  StateDict state{
      {"conv1.weight", {64, 3, 7, 7}, {0}}, {"bn1.weight", {64}, {1}}, {"bn1.bias", {64}, {2}}};
  for (int stage = 1; stage <= 4; ++stage) {
    for (const char* rest :
         {".0.conv1.weight", ".0.conv2.weight", ".1.conv1.weight", ".1.conv2.weight"}) {
      state.push_back(
          {detail::text("layer", stage, rest), {64, 64, 3, 3}, {static_cast<float>(state.size())}});
    }
  }
  if (classifies) state.push_back({"fc.weight", {10, 512}, {-1}});
  return state;
}

/// Each name that begins with `start` gets `wrapper` after that.
StateDict wrapped(StateDict state, const std::string& wrapper, const std::string& start = "") {
  for (NamedArray& array : state) {
    if (array.name.starts_with(start)) array.name.insert(start.size(), wrapper);
  }
  return state;
}

StateDict operator+(StateDict left, const StateDict& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

StateDict torchvision_fcn() {
  return wrapped(resnet(false), "backbone.") +
         StateDict{{"classifier.0.weight", {128, 512, 3, 3}, {-2}},
                   {"classifier.4.weight", {7, 128, 1, 1}, {-3}}};
}

std::pair<StateDict, RecognizedClassifier> as_classifier(StateDict state) {
  Weights weights{std::move(state)};
  const RecognizedClassifier found = recognize_classifier("last.ckpt", weights);
  return {weights.state, found};
}

TEST_CASE("wrappers: any names before a classifier's, and inside them, are taken away") {
  const auto [own, clean] = as_classifier(resnet());
  constexpr std::array words{"model.",   "net.", "module.", "backbone.",
                             "encoder.", "0.",   "道.",     "head."};
  Random random{RandomKey(8)};
  for (int trial = 0; trial < 40; ++trial) {
    StateDict state = resnet();
    if (random.chance(0.5)) state = wrapped(state, words[random.integer(0, 4)], "layer3.");
    if (random.chance(0.5)) state = wrapped(state, "module.", "layer4.1.");
    if (random.chance(0.5)) state = wrapped(state, "inner.", "fc.");
    for (Index depth = random.integer(0, 3); depth > 0; --depth) {
      state = wrapped(state, words[random.integer(0, std::ssize(words) - 1)]);
    }
    INFO(state[12].name);
    const auto [tensors, found] = as_classifier(state);
    CHECK(same_tensors(tensors, own));
    CHECK(found.card == clean.card);
    CHECK(found.assumed == clean.assumed);
  }
}

TEST_CASE("wrappers: a trainer's entries are left out and named, and its normalisation is taken") {
  const StateDict own = as_classifier(resnet()).first;
  const StateDict extras{{"criterion.weight", {10}, {1}},
                         {"val_acc.tp", {1}, {3}},
                         {"perceptual_loss.vgg.0.weight", {8, 3, 3, 3}, {4}},
                         {"mean", {1, 3, 1, 1}, {0.5F, 0.25F, 0.5F}},
                         {"std", {1, 3, 1, 1}, {0.5F, 1, 0.125F}}};
  StateDict average = wrapped(resnet(), "model_ema.module.");
  for (NamedArray& array : average) array.values = {99};
  for (const char* wrapper : {"", "model.", "backbone."}) {
    const auto [tensors, found] = as_classifier(average + wrapped(resnet(), wrapper) + extras);
    CHECK(same_tensors(tensors, own));
    CHECK(found.card.normalization == Normalization{{0.5F, 0.25F, 0.5F}, {0.5F, 1, 0.125F}});
    check_says(found.assumed.back().value,
               "criterion, mean, model_ema, perceptual_loss, std, val_acc");
  }
}

TEST_CASE("wrappers: a segmenter is found whole, and a backbone in any network") {
  Weights clean{torchvision_fcn()};
  const SegmenterSpec spec = recognize_segmenter(clean).spec;
  for (const StateDict& state :
       {wrapped(torchvision_fcn(), "model.net."), wrapped(torchvision_fcn(), "body.", "backbone."),
        wrapped(wrapped(clean.state, "a.b.", "head."), "backbone."),
        torchvision_fcn() + StateDict{{"loss.pos_weight", {7}, {1}}}}) {
    Weights weights{state};
    CHECK(recognize_segmenter(weights).spec.classes == spec.classes);
    CHECK(same_tensors(weights.state, clean.state));
  }

  Weights other{wrapped(resnet(false), "model.encoder.") +
                StateDict{{"model.up.0.weight", {4, 4}, {1}}}};
  CHECK(recognize_backbone("a.pth", other).name == "resnet18");
  CHECK(same_tensors(other.state, wrapped(resnet(false), "pretrained.")));
}

TEST_CASE("wrappers: what could change the result is refused, and Encoding's own names stay") {
  const auto refusal = [](const StateDict& state) {
    return refusal_by([&] { as_classifier(state); });
  };
  check_says(refusal(wrapped(resnet(), "student.") + wrapped(resnet(), "teacher.")),
             "last.ckpt: it holds several networks ('student.' and 'teacher.')");
  check_says(refusal(wrapped(resnet(), "model.") + StateDict{{"top.weight", {2, 10}, {1}}}),
             "last.ckpt: it has layers beside its network (top)");

  Weights own{wrapped(resnet(), "model."), {{detail::format_key, "2"}}};
  detail::unwrap_network(own, built_in_catalog());
  CHECK(same_tensors(own.state, wrapped(resnet(), "model.")));
}

}  // namespace encoding::testing::wrapped_weights
