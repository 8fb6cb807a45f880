// A norm of your own: a module made from a channel count. Every backbone and head takes it.

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

/// x * weight, with a weight for each channel. With x's gradient as x, it is its own backward pass.
struct ScaleChannels {
  Source x;
  const float* weight;
  Sink y;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, x.load(at) * at.load(weight));
  }
};

/// One pixel's term of the weight's gradient.
struct ScaleGradient {
  Source x;
  Source dy;

  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    return {{x.load(at) * dy.load(at)}};
  }
};

/// A learned scale in place of statistics, as in normaliser-free networks.
class ChannelScale {
 public:
  explicit ChannelScale(Index channels) : weight_({channels}, Role::norm, Init::constant(1)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    const Variable weight = weight_;
    const Tensor y = tape.context().empty(x.shape(), x.type());
    tape.backend().map(y.shape(), ScaleChannels{x.source(), weight.value().data(), y.sink()});
    if (!tape.tracks(x, weight)) return y;

    return tape.record(y, [x, weight](Tape<B>& pass, const Tensor& dy) {
      if (const Sink dx = pass.gradient(pass.slot(x))) {
        pass.backend().map(dy.shape(), ScaleChannels{dy.source(), weight.value().data(), dx});
      }
      const Tensor sums = pass.context().empty(weight.shape());
      pass.backend().sum_rows(dy.shape(), 1, ScaleGradient{x.source(), dy.source()},
                              sums.mutable_data());
      pass.give(pass.slot(weight), sums);
    });
  }

  void visit(const Visitor& visitor) { visitor("weight", weight_); }

 private:
  Parameter weight_;
};

static_assert(Norm<ChannelScale>);

int main() {
  Context<Cpu> context;
  const ResNet body = toy::backbone<ChannelScale>();
  Segmenter net(body, FcnHead<ChannelScale>({.channels = body.channels(), .classes = 2}));
  return toy::learns(context, net) ? 0 : 1;
}
