// A loss of your own, written as expressions. Its gradient is derived, and it is the same on any
// number of ranks.

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

/// One minus the Tversky index of each image and class. A missed pixel costs more than a false one.
template <Backend B>
Variable tversky_loss(Tape<B>& tape, const Segmentation& output, const Labels& labels) {
  const auto p = softmax(tape, upsample(tape, output.main)) * is_labelled(tape, labels);
  const Variable t = one_hot(tape, labels);
  const Variable hits = sum(tape, p * t, Over::pixels);
  const Variable errors = sum(tape, 0.3 * p * (1 - t) + 0.7 * (1 - p) * t, Over::pixels);
  return mean(tape, 1 - (hits + 1) / (hits + errors + 1));
}

int main() {
  Context<Cpu> context;
  const ResNet body = toy::backbone<BatchNorm>();
  Segmenter net(body, FcnHead<BatchNorm>({.channels = body.channels(), .classes = 2}));
  return toy::learns(context, net, tversky_loss<Cpu>) ? 0 : 1;
}
