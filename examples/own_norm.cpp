// A norm of your own: a module made from a channel count. Every backbone and head takes it.

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

/// A learned scale in place of statistics, as in normaliser-free networks.
class ChannelScale {
 public:
  explicit ChannelScale(Index channels) : weight_({channels}, Role::norm, Init::constant(1)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return compute(tape, x * weight_);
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
