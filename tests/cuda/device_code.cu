// Compiled and never run: it makes nvcc generate device code for every kernel that the library's
// networks, losses and optimiser launch.

#include "encoding/backend/cuda/sum_rows.hpp"
#include "encoding/encoding.hpp"

namespace encoding::testing {

/// The CUDA launch skeletons, without memory or convolutions.
struct Skeletons : detail::AnyBackend {
  static constexpr int pack_width = 4;
  detail::gpu::Stream stream{0};
  ElementType type = ElementType::float32;

  void map(Shape shape, const auto& kernel) { detail::gpu::map(stream, type, shape, kernel); }
  void sum_rows(Shape shape, Index segments, const auto& kernel, float* sums) {
    detail::gpu::sum_rows(stream, allocator(), type, shape, segments, kernel, sums);
  }
  void for_each(Index count, const auto& kernel) { detail::gpu::for_each(stream, count, kernel); }
  static void convolve(const Convolution&, Source, const float*, Sink, const ConvolutionTail&,
                       PackedWeights*) {}
};

void train_and_predict(Context<Skeletons>& context, const SegmenterSpec& spec, const Tensor& images,
                       const Labels& labels) {
  auto net = make_segmenter<Skeletons>(spec);
  Sgd sgd(context, initialize(context, net));
  Tape tape(context);
  const Segmentation output = net(tape, images);
  sgd.step(tape.gradients(segmentation_loss(tape, output, labels)), 1);
  upsample(tape, output.main);
  argmax(context, output.main);
}

}  // namespace encoding::testing
