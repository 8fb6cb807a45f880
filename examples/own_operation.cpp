// Kernels of your own, for what no expression can do. To be easy to follow, these do what
// `compute(tape, x * sigmoid(gate))` does. They run as SIMD code on the CPU and, when nvcc compiles
// this file, on a GPU.

#include <cmath>
#include <iostream>
#include <vector>

#include "encoding/encoding.hpp"

#ifdef __CUDACC__
#include "encoding/cuda.hpp"
using Device = encoding::Cuda;
#else
#include "encoding/cpu.hpp"
using Device = encoding::Cpu;
#endif

using namespace encoding;

struct Gate {
  Source x;
  Source gate;
  Sink y;

  /// Called for W channels of one pixel.
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, x.load(at) / (1 + exp(-gate.load(at))));
  }
};

struct GateBackward {
  Source x;
  Source gate;
  Source dy;
  Sink dx;  // Absent if nothing needs it, as is the next.
  Sink dgate;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> open = 1 / (1 + exp(-gate.load(at)));
    const Pack<W> passed = dy.load(at) * open;
    if (dx) dx.store(at, passed);
    if (dgate) dgate.store(at, passed * x.load(at) * (1 - open));
  }
};

/// Lets `export_onnx` write the operation. Its options, if it had any, would be the fields.
struct GateRecord {
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue gate) {
    return graph("Mul", {x, graph("Sigmoid", {gate})});
  }
};

template <Backend B>
Variable gated(Tape<B>& tape, const Variable& x, const Variable& gate) {
  if (x.shape() != gate.shape()) throw InputError("gated: the two shapes differ");
  const Tensor y = tape.context().empty(x.shape(), x.type());
  tape.backend().map(y.shape(), Gate{x.source(), gate.source(), y.sink()});
  tape.report(y, GateRecord{}, x, gate);
  if (!tape.tracks(x, gate)) return y;
  return tape.record(y, [x, gate](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(dy.shape(),
                       GateBackward{x.source(), gate.source(), dy.source(),
                                    pass.gradient(pass.slot(x)), pass.gradient(pass.slot(gate))});
  });
}

int main() {
  Context<Device> context;
  Tape tape(context);
  const Variable x = tape.watch(context.upload(Shape{}, std::vector{3.F}));
  const Variable gate = tape.watch(context.upload(Shape{}, std::vector{std::log(3.F)}));
  const Gradients gradients = tape.gradients(gated(tape, x, gate));

  const auto is = [&](const char* name, const Tensor& result, float expected) {
    const float value = context.download(result).front();
    std::cout << name << " = " << value << '\n';
    return std::abs(value - expected) < 1e-5F;
  };
  // The gate is three quarters open.
  const bool right = is("y", gradients.loss(), 2.25F) && is("dy/dx", tape.gradient_of(x), 0.75F) &&
                     is("dy/dgate", tape.gradient_of(gate), 0.5625F);
  return right ? 0 : 1;
}
