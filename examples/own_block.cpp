// A transformer block of your own, in a head: every pixel of the coarsest map attends to all
// others.

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

struct TransformerBlock {
  Index width;
  Index heads;
  Sequential<LayerNorm, Linear> qkv{LayerNorm(width), Linear(width, 3 * width)};
  Linear out{width, width};
  Sequential<LayerNorm, Linear, Gelu, Linear> mlp{LayerNorm(width), Linear(width, 4 * width),
                                                  Gelu{}, Linear(4 * width, width)};

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const Variable all = qkv(tape, x);
    const auto part = [&](Index i) { return slice(tape, all, Axis::channels, i * width, width); };
    const Variable attended = attend(tape, part(0), part(1), part(2), {.heads = heads});
    const Variable y = out(tape, attended, {.residual = x});
    return mlp(tape, y, {.residual = y});
  }

  void visit(const Visitor& visitor) {
    visitor("qkv", qkv);
    visitor("out", out);
    visitor("mlp", mlp);
  }
};

struct TransformerHead {
  Sequential<TransformerBlock, LayerNorm, Linear> layers;

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = layers(tape, features[3])};
  }
  void visit(const Visitor& visitor) { visitor("", layers); }
};

int main() {
  Context<Cpu> context;
  const ResNet body = toy::backbone<BatchNorm>();
  const Index width = body.channels()[3];
  Segmenter net(body,
                TransformerHead{{TransformerBlock{width, 4}, LayerNorm(width), Linear(width, 2)}});
  return toy::learns(context, net) ? 0 : 1;
}
