// A network of your own, with every command of encoding-segment:
//
//     own_model train --model own_model --data-root DATA --pretrained timm/resnet18.a1_in1k
//     own_model predict --weights RUN/model_best.safetensors photos --out masks

#include <encoding/cli.hpp>
#include <encoding/cpu.hpp>

using namespace encoding;

/// A small U-Net: ResNet-18, and a decoder that joins its maps from coarse to fine.
class SmallUNet {
 public:
  SmallUNet(Index classes, Index in_channels, Index width)
      : encoder_({.blocks = {2, 2, 2, 2}, .bottleneck = false, .in_channels = in_channels}),
        classifier_({.in = width, .out = classes, .bias = true}) {
    const FeatureChannels channels = encoder_.channels();
    for (int stage = 0; stage < 3; ++stage) {
      const Index in = channels[stage] + (stage == 2 ? channels[3] : width);
      decoder_.push_back(conv_unit<SyncBatchNorm>({.in = in, .out = width, .kernel = 3}));
    }
  }

  template <Backend B>
  Segmentation operator()(Tape<B>& tape, const Variable& images) {
    const Features maps = encoder_(tape, images);
    Variable x = maps[3];
    for (int stage = 2; stage >= 0; --stage) {
      x = resize(tape, x, maps[stage].shape().size());
      x = decoder_[stage](tape, concatenate(tape, {x, maps[stage]}));
    }
    return {.main = Logits{classifier_(tape, x), images.shape().size()}};
  }

  void visit(const Visitor& visitor) {
    visitor("pretrained", encoder_);  // Under this name, a backbone takes pretrained weights.
    for (int stage = 0; stage < 3; ++stage) visitor("up" + std::to_string(stage), decoder_[stage]);
    visitor("classifier", classifier_);
  }

 private:
  ResNet<SyncBatchNorm> encoder_;
  std::vector<ConvUnit<SyncBatchNorm>> decoder_;
  Conv2d classifier_;
};

int main(int argc, char** argv) {
  ModelRegistry<Cpu> models = built_in_models<Cpu>();
  models.add_model({.name = "own_model", .defaults = {.options = {{"width", 64}}}},
                   [](const SegmenterSpec& spec) {
                     const auto width = static_cast<Index>(spec.options.at("width"));
                     return SmallUNet(spec.classes, spec.in_channels, width);
                   });
  return cli::run_segment(argc, argv, {models});
}
