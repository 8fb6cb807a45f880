// A head of your own: anything that maps a backbone's features to logits and names its parts.

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

/// Adds the coarsest features to the finest, for sharper edges.
template <Norm N>
class SkipHead {
 public:
  SkipHead(const FeatureChannels& channels, Index classes)
      : fine_(conv_unit<N>({.in = channels[0], .out = width})),
        coarse_(conv_unit<N>({.in = channels[3], .out = width})),
        classifier_({.in = width, .out = classes, .bias = true}) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const Variable fine = fine_(tape, features[0]);
    const Variable coarse = resize(tape, coarse_(tape, features[3]), fine.shape().size());
    return {.logits = classifier_(tape, add(tape, fine, coarse))};
  }

  void visit(const Visitor& visitor) {
    visitor("fine", fine_);
    visitor("coarse", coarse_);
    visitor("classifier", classifier_);
  }

 private:
  static constexpr Index width = 16;
  ConvUnit<N> fine_;
  ConvUnit<N> coarse_;
  Conv2d classifier_;
};

static_assert(Head<SkipHead<BatchNorm>>);

int main() {
  Context<Cpu> context;
  const ResNet body = toy::backbone<BatchNorm>();
  Segmenter net(body, SkipHead<BatchNorm>(body.channels(), 2));
  return toy::learns(context, net) ? 0 : 1;
}
