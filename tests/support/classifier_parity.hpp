#pragma once

#include <string>

#include "support/parity.hpp"

namespace encoding::testing {

/// The parameters as an export lists them. Those that it adds have no values.
inline Parameters under_original_names(const Parameters& parameters) {
  StateDict listed;
  for (const auto& [name, parameter] : parameters) listed.push_back({name, parameter.dimensions()});
  to_original_classifier_names(listed);
  Parameters renamed;
  for (auto own = parameters.begin(); const NamedArray& array : listed) {
    renamed.push_back({array.name, array.values.empty()
                                       ? (own++)->parameter
                                       : Parameter(array.shape, Role::weight, {})});
  }
  return renamed;
}

/// One pass in evaluation mode, then one training pass.
template <Backend B>
void check_classifier_parity(Context<B>& context, const std::string& name) {
  const ParityCase reference("classify-" + name);
  StateDict state = reference.state();
  to_own_classifier_names(state);
  ClassifierSpec spec = infer_classifier_spec(state).value();
  // No tensor shows these two.
  if (name.ends_with("_fast")) spec.backbone += "_fast";
  if (name.starts_with("tf_")) spec.backbone.insert(0, "tf_");
  CHECK(spec.backbone == (spec.deepten ? "resnet50s" : name));
  auto net = make_classifier<B>(spec);
  const Parameters parameters = allocate(context, net);
  const Parameters original = under_original_names(parameters);
  reference.check_layout(original);
  load_state_dict(context, parameters, state);
  const Tensor images = context.upload(reference.shape(), reference.images());

  Tape evaluation(context, inference);
  reference.check("eval.logits", context.download(net(evaluation, images).value()),
                  ParityCase::value_tolerance);
  Tape tape(context);
  const Variable input = tape.watch(images);
  const Variable logits = net(tape, input);
  reference.check("train.logits", context.download(logits.value()), ParityCase::value_tolerance);
  std::vector<float> targets(logits.shape().count());
  for (Index n = 0; n < logits.shape().batch; ++n) targets[n * spec.classes + n] = 1;
  const Gradients gradients =
      tape.gradients(soft_cross_entropy(tape, logits, context.upload(logits.shape(), targets)));
  reference.check("train.loss", context.download(gradients.loss()), ParityCase::value_tolerance);
  reference.check("train.input_grad", ParityCase::sample(context, tape.gradient_of(input), 512),
                  ParityCase::gradient_tolerance);
  reference.check_state(context, original, gradients);
}

}  // namespace encoding::testing
