// Inference on pixels that the caller owns, with no copy and no file or image library.

#include <array>
#include <cstdint>
#include <iostream>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/dlpack.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

/// The class of each pixel. `pixels` are scaled as in training, and are read where they lie.
template <Backend B>
std::vector<std::int32_t> segment(Context<B>& context, SegmentationModel auto& net,
                                  const DLTensor& pixels) {
  Tape tape(context, inference);  // Records nothing, and folds each norm into its convolution.
  const Logits logits = net(tape, from_dlpack(context, pixels, DlpackAxes::nhwc)).main;
  return context.download_integers(argmax(context, logits));
}

int main() {
  Context<Cpu> context;
  const ResNet body = toy::backbone<BatchNorm>();
  Segmenter net(body, FcnHead<BatchNorm>({.channels = body.channels(), .classes = 2}));
  // Or: load_state_dict(context, allocate(context, net), read_weights(path).state);
  toy::learns(context, net);

  // libtorch and others make such a description. `context.upload_images` copies from a span
  // instead.
  toy::Squares unseen(RandomKey(2));
  const Shape shape = unseen.shape;
  std::array sides{shape.batch, shape.height, shape.width, shape.channels};
  const DLTensor pixels{.data = unseen.images.data(),
                        .device = {kDLCPU, 0},
                        .ndim = 4,
                        .dtype = {kDLFloat, 32, 1},
                        .shape = sides.data(),
                        .strides = nullptr,
                        .byte_offset = 0};
  const std::vector<std::int32_t> classes = segment(context, net, pixels);

  Index right = 0;
  for (std::size_t i = 0; i < classes.size(); ++i) right += classes[i] == unseen.labels[i] ? 1 : 0;
  std::cout << right << " of " << classes.size() << " pixels are right\n";
  return right > std::ssize(classes) * 9 / 10 ? 0 : 1;
}
