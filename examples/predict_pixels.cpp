// Inference on pixels that the caller owns, with no file or image library.

#include <cstdint>
#include <iostream>
#include <span>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "toy_task.hpp"

using namespace encoding;

/// The class of each pixel. `pixels` are rows of interleaved channels, scaled as in training.
template <Backend B>
std::vector<std::int32_t> segment(Context<B>& context, SegmentationModel auto& net, Shape shape,
                                  std::span<const float> pixels) {
  Tape tape(context, inference);  // Records nothing, and folds each norm into its convolution.
  const Logits logits = net(tape, context.upload_images(shape, pixels)).main;
  return context.download_integers(argmax(context, logits));
}

int main() {
  Context<Cpu> context;
  const ResNet body = toy::backbone<BatchNorm>();
  Segmenter net(body, FcnHead<BatchNorm>({.channels = body.channels(), .classes = 2}));
  // Or: load_state_dict(context, initialize(context, net), read_weights(path).state);
  toy::learns(context, net);

  const toy::Squares unseen(RandomKey(2));
  const std::vector<std::int32_t> classes = segment(context, net, unseen.shape, unseen.images);

  Index right = 0;
  for (std::size_t i = 0; i < classes.size(); ++i) right += classes[i] == unseen.labels[i] ? 1 : 0;
  std::cout << right << " of " << classes.size() << " pixels are right\n";
  return right > std::ssize(classes) * 9 / 10 ? 0 : 1;
}
