// The manual's code blocks that no example or test holds. .ci/doc_code.py checks that the pages
// match this file, and that it compiles. It is never linked or run.

#include <iostream>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/data.hpp"
#include "encoding/detection.hpp"
#include "encoding/encoding.hpp"
#include "encoding/interactive.hpp"
#include "encoding/io.hpp"
#include "encoding/train.hpp"

#ifdef ENCODING_EMULATED_DEVICE
#include "encoding/cuda.hpp"
#endif
#ifdef ENCODING_WITH_MPI
#include "encoding/mpi.hpp"
#endif

using namespace encoding;

// Only the calls matter here. The tests instantiate the kernels and the models, which takes long.
using Device = detail::AnyBackend;
extern template AnySegmenter<Cpu> encoding::make_segmenter<Cpu>(const SegmenterSpec&);
extern template Variable encoding::segmentation_loss(Tape<Device>&, const Segmentation&,
                                                     const Labels&, const SegmentationLossOptions&,
                                                     const Tensor&);
extern template class encoding::FbrsEngine<Cpu, BatchNorm>;
extern template class encoding::ClickPredictor<FbrsEngine<Cpu, BatchNorm>>;

template <Backend B>
void train(Context<B>& context, CommunicatorRef world);

namespace readme {

void step(Context<Device>& context, CommunicatorRef world, const Tensor& images,
          const Labels& labels, Index classes, Index step, float rate) {
  Sequential net{conv_unit<SyncBatchNorm>({.in = 3, .out = 16, .kernel = 3, .stride = 2}),
                 Aspp<SyncBatchNorm>({.in = 16, .out = 16, .dilations = {2, 4}}),
                 Conv2d({.in = 16, .out = classes, .bias = true})};
  Sgd sgd(context, initialize(context, net), {.momentum = 0.9F});

  Tape tape(context, world, {.step = step});
  const Logits logits{net(tape, images), images.shape().size()};
  sgd.step(all_reduce(world, tape.gradients(cross_entropy(tape, logits, labels))), rate);
}

}  // namespace readme

namespace composing {

template <Norm N>
auto basic_block(Index width) {
  const Conv2dOptions conv{.in = width, .out = width, .kernel = 3};
  return Residual(Sequential{Conv2d(conv), N(width), Relu{}, Conv2d(conv), N(width)}.named(
      {"conv1", "bn1", "", "conv2", "bn2"}));
}

class ChannelAttention {
 public:
  explicit ChannelAttention(Index channels)
      : reduce_({.in = channels, .out = channels / 4, .bias = true}),
        expand_({.in = channels / 4, .out = channels, .bias = true}) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const Variable summary = relu(tape, reduce_(tape, global_avg_pool2d(tape, x)));
    return compute(tape, x * sigmoid(expand_(tape, summary)));
  }

  void visit(const Visitor& visitor) {
    visitor("reduce", reduce_);
    visitor("expand", expand_);
  }

 private:
  Conv2d reduce_;
  Conv2d expand_;
};

Variable call_both(Tape<Device>& tape, const Variable& x) {
  return Sequential{basic_block<SyncBatchNorm>(16), ChannelAttention(16)}(tape, x);
}

void train_on_folder(Context<Device>& context, AnySegmenter<Device>& net) {
  const Folder data("shapes", "train");
  const LoaderOptions loading{.batch_size = 8, .epochs = 50};
  const Schedule rate{.base = 0.01,
                      .steps = loading.epochs * steps_per_epoch(data.size(), loading)};
  const Parameters parameters = initialize(context, net);
  Sgd sgd(context, parameters, {.groups = {{.prefix = "head", .rate = 10}}});

  for (const Batch& batch : training_batches(data, train_transform({}), loading)) {
    const Tensor images = context.upload_images(batch.shape, batch.images);
    const Labels labels(context, batch.shape, batch.labels, data.class_count());
    Tape tape(context, {.step = batch.step});
    const Variable loss = segmentation_loss(tape, net(tape, images), labels);
    sgd.step(tape.gradients(loss), static_cast<float>(rate(batch.step)));
  }
  write_safetensors("model.safetensors", state_dict(context, parameters));
}

void load_and_predict(Context<Device>& context, AnySegmenter<Device>& net, const Tensor& images) {
  load_state_dict(context, allocate(context, net), read_weights("model.safetensors").state);
  Tape tape(context, inference);
  const Tensor classes = argmax(context, net(tape, images).main);
}

}  // namespace composing

namespace ranks {

void step(Context<Device>& context, CommunicatorRef world, Sgd<Device>& sgd, const Batch& batch,
          const Variable& loss, float rate) {
  const LoaderOptions loading{.batch_size = 2, .rank = world.rank(), .ranks = world.size()};
  Tape tape(context, world, {.step = batch.step, .sum_over_ranks = true});
  sgd.step(tape.gradients(loss), rate);
}

void on_threads() {
  run_ranks(3, [](ThreadRank& world) {
    Context<Cpu> context({.threads = 1});
    train(context, world);
  });
}

#ifdef ENCODING_WITH_MPI
void on_processes() {
  MpiSession mpi;
  mpi.run([&](MpiRank& world) {
    Context<Cpu> context({.threads = mpi.threads()});
    train(context, world);
  });
}
#endif

#ifdef ENCODING_EMULATED_DEVICE
void on_gpus() {
  run_ranks(find_cuda_devices().count(), [&](ThreadRank& host) {
    Context<Cuda> context({.device = host.rank(), .precision = Precision::tf32});
    NcclRank world(context.backend(), host);
    train(context, world);  // the same template as on the CPU
  });
}
#endif

}  // namespace ranks

namespace models {

void by_name() {
  SegmenterSpec spec = default_segmenter_spec("encnet");
  spec.backbone = "resnest50";
  spec.classes = 150;
  spec.aux = spec.se_loss = true;
  auto net = make_segmenter<Cpu>(spec);  // or <Cuda>; a second argument chooses the norm
}

void by_type() {
  ResNet<GroupNorm> body(resnet_options(50, /*output_stride=*/8));
  Segmenter net(body, PspHead<GroupNorm>({.channels = body.channels(), .classes = 21}));
}

void print(Context<Device>& context, AnySegmenter<Device>& net) {
  std::cout << summary_of(net);  // names and parameters
  std::cout << summary_of(context, net, {2, 480, 480, 3}, {.training = true}).to_depth(2);
}

}  // namespace models

namespace debugging {

struct Net {
  Conv2d conv{{.in = 3, .out = 2}};

  template <Backend B>
  Segmentation operator()(Tape<B>& tape, const Variable& images) {
    return {.main = {conv(tape, images), images.shape().size()}};
  }
  void visit(const Visitor& visitor) { visitor("conv", conv); }
};

void look(Context<Device>& context, AnySegmenter<Device>& net, const Tensor& images,
          const Tensor& x) {
  std::cout << inspect(context, x) << '\n';
  const Tensor map = layer_output(context, net, images, "pretrained.layer1.0.bn1");
  if (const auto layer = first_non_finite(context, net, images, {.training = true})) {
    std::cout << *layer << '\n';
  }
  const ForwardHook hook(context, net, [&](const std::string& name, const Variable& output) {
    std::cout << name << ": std " << inspect(context, output).deviation << '\n';
  });
  Tape tape(context);
  net(tape, images);
}

void check_all(Context<Device>& context, Conv2d& block, Net& net, const Tensor& x, const Tensor& y,
               const Tensor& images, const Labels& labels) {
  const GradientCheck check = gradcheck(context, block, {x});
  if (!check) std::cout << check << '\n';
  const auto sum = [](auto& tape, const Variable& a, const Variable& b) { return add(tape, a, b); };
  std::cout << gradcheck(context, sum, {x, y}) << '\n';

  const auto loss = [&](auto& tape) { return segmentation_loss(tape, net(tape, images), labels); };
  std::cout << gradcheck(context, loss, {.parameters = parameters_of(net)}) << '\n';
}

void copy(Context<Device>& context, Net& net, const Tensor& images, Index step) {
  auto best = deep_copy(context, net);

  AveragedModel ema(context, net, 0.999F);
  ema.update(step);  // after each train step
  Tape tape(context, inference);
  const Tensor classes = argmax(context, ema(tape, images).main);
  write_safetensors("ema.safetensors", state_dict(context, parameters_of(ema)));
}

void load(Context<Device>& context, Net& net, const StateDict& state) {
  load_state_dict(context, allocate(context, net), state, Loading::strict);
  std::cout << load_state_dict(context, initialize(context, net), state, Loading::lenient) << '\n';
}

}  // namespace debugging

void expressions(Tape<Device>& tape, const Variable& x, const Variable& gate) {
  const Variable y = compute(tape, x * sigmoid(gate));

  const Variable centre = mean(tape, x, Over::pixels);
  const Variable spread = mean(tape, square(x - centre), Over::pixels);
  const Variable standard = compute(tape, (x - centre) * rsqrt(spread + 1e-5));

  const Activate mish([](auto v) { return v * tanh(softplus(v)); });
  Sequential unit{Conv2d({.in = 3, .out = 32, .kernel = 3}), BatchNorm(32), mish};
  unit(tape, add(tape, y, standard));
}

void decay_by_layer(Context<Device>& context, const Parameters& parameters) {
  AdamW adamw(context, parameters, {.groups = layer_decay_groups(parameters, 0.75F)});
}

// A template that is never instantiated, since a whole `Trainer` takes long to compile.
template <Backend B, SegmentationModel M>
void own_loss(Context<B>& context, CommunicatorRef world, M& net) {
  const auto loss = [](auto& tape, const Segmentation& output, const Labels& labels) {
    return add(tape, dice_loss(tape, output.main, labels), lovasz_loss(tape, output.main, labels));
  };
  Trainer trainer(context, world, net, {.data = {.root = "shapes"}}, {.out = "run"}, loss);
}

void own_transform() {
  const auto invert = [share = 0.1](Sample sample, Random& random) {
    if (random.chance(share)) {
      for (auto& level : sample.image.values) level = 255 - level;
    }
    return sample;
  };
  const Folder data("my-data", "train");
  const auto augment = compose(invert, train_transform({.crop = {256, 256}}));
  for (Batch& batch : training_batches(data, augment, {.batch_size = 8, .epochs = 50})) {
    // batch.images is NHWC and normalised; batch.labels has -1 where a pixel is ignored.
  }
}

void deep_data() {
  const Folder data("floods", "train", {.image = {.depth = Depth::full}, .scene_windows = true});
  const Normalization normalization = Normalization::of(data.info().bands);
  for (Batch& batch : training_batches(data, train_transform(), {.normalization = normalization})) {
    // Each band of batch.images has about the mean 0 and the deviation 1.
  }
}

void convert_weights() {
  Weights weights = read_weights(fetch_weights("timm/resnet50.a1_in1k"));  // or a path
  export_weights("resnet50.pth", weights.state);
}

void click_with_sam() {
  SamOn<Cpu> sam(read_weights(fetch_weights("facebook/sam-vit-base")).state);
  SamPredictor cutter(sam, read_image("cat.jpg"));  // encodes it
  cutter.box({.top = 60, .left = 120, .size = {320, 280}});
  const Image cat = cutter.click({.x = 130, .y = 70, .positive = false});
}

void click() {
  Context<Cpu> context;
  const StateDict state = read_weights("resnet34_dh128_sbd.pth").state;
  Fbrs<BatchNorm> net(infer_fbrs_spec(state).value());
  load_state_dict(context, allocate(context, net), state);

  FbrsEngine engine(context, net);
  ClickPredictor predictor(engine, read_image("cat.jpg"), {.refinement = Refinement::fbrs_b});
  predictor.click({.x = 210, .y = 140});
  const ClickState before = predictor.state();
  const Image mask = predictor.click({.x = 30, .y = 40, .positive = false});
  predictor.restore(before);  // undo
}

void write_outlines() {
  const Mask mask = read_mask("predictions/scene.png");
  const std::array<double, 6> transform{500000, 10, 0, 4100000, 0, -10};
  GeoJsonWriter writer("scene.geojson", {"background", "water"}, transform, 32633);
  OutlineTracer tracer(mask.size.width, [&](const Outline& outline) { writer.add(outline); });
  tracer.add_rows(std::span(mask.values));  // or a band of rows at a time
  tracer.finish();
  writer.commit();
}

void suppress_boxes() {
  std::vector<encoding::Box2d> boxes{{0, 0, 9, 9}, {1, 1, 10, 10}};
  std::vector<float> scores{0.9F, 0.8F};
  for (auto [index, score] : soft_nms(boxes, scores, {.decay = encoding::ScoreDecay::gaussian})) {
    std::cout << index << ' ' << score << '\n';
  }
}

void sparse_layers(Context<Device>& context, Tape<Device>& tape,
                   const std::vector<PointCloud>& scans) {
  SparseLevel fine, coarse;
  Sequential net{SubmanifoldConv3d(fine, {.in = 4, .out = 16}), SyncBatchNorm(16), Relu{},
                 SparseConv3d(fine, coarse, {.in = 16, .out = 32})};
  initialize(context, net);

  Voxels voxels = voxelize(context, scans);
  fine.activate(voxels.sites);
  Variable features = net(tape, voxels.features);  // activates `coarse`
  Variable map = densify(tape, features, coarse.sites());
}
