#pragma once

// Compares a network with a case of tests/parity/cases, whose README gives the formulas.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "encoding/encoding.hpp"
#include "encoding/io/safetensors.hpp"
#include "encoding/models/infer_spec.hpp"

namespace encoding::testing {

class ParityCase {
 public:
  explicit ParityCase(const std::string& name) {
    const std::string stem = std::string(ENCODING_TESTS_DIR) + "/parity/cases/" + name;
    description_ = nlohmann::json::parse(std::ifstream(stem + ".json"));
    results_ = read_safetensors(stem + ".safetensors").state;
    const auto input = description_["input"].get<std::vector<Index>>();
    shape_ = {input[0], input[2], input[3], input[1]};
  }

  [[nodiscard]] const nlohmann::json& options() const { return description_["options"]; }
  [[nodiscard]] const nlohmann::json& clicks() const { return description_["clicks"]; }
  [[nodiscard]] Index classes() const { return description_["classes"]; }
  [[nodiscard]] Shape shape() const { return shape_; }

  [[nodiscard]] StateDict state() const {
    StateDict state;
    for (const nlohmann::json& row : description_["state"]) {
      NamedArray array{row[0], row[1], {}};
      Index count = 1;
      for (const Index side : array.shape) count *= side;
      const std::uint64_t key = hash(array.name);
      const double centre = row[2];
      const double spread = row[3];
      array.values.resize(static_cast<std::size_t>(count));
      float* const values = array.values.data();
      for (Index i = 0; i < count; ++i)
        values[i] = static_cast<float>(centre + spread * noise(key, i));
      state.push_back(std::move(array));
    }
    return state;
  }

  /// In NHWC order.
  [[nodiscard]] std::vector<float> images() const {
    std::vector<float> planes;
    const std::uint64_t key = hash("input");
    for (Index i = 0; i < shape_.count(); ++i) {
      const Index plane = i / shape_.size().area();
      const Index image = plane / shape_.channels;
      const auto n = static_cast<double>(image);
      const auto c = static_cast<double>(plane % shape_.channels);
      const auto y = static_cast<double>(i / shape_.width % shape_.height);
      const auto x = static_cast<double>(i % shape_.width);
      planes.push_back(static_cast<float>(0.25 * (n + 1) * noise(key, i) +
                                          std::sin(0.05 * (n + 1) * x + 0.11 * (c + 1) * y + n) +
                                          0.3 * (c - 1) * (n - 1.5)));
    }
    return to_channels_last(planes, shape_);
  }

  [[nodiscard]] std::vector<std::int32_t> labels() const { return labels(classes()); }
  [[nodiscard]] std::vector<std::int32_t> labels(Index count) const {
    std::vector<std::int32_t> labels;
    for (Index row = 0; row < shape_.rows(); ++row) {
      const Index n = row / shape_.size().area();
      const Index y = row / shape_.width % shape_.height;
      const Index x = row % shape_.width;
      const Index label = (x + 2 * y) % 17 <= n ? -1 : (y / 16 + x / 24 + n) % (count - n % 3);
      labels.push_back(static_cast<std::int32_t>(label));
    }
    return labels;
  }

  /// The model must have the case's names, shapes and trainable tensors, in its order.
  void check_layout(const Parameters& parameters, const SegmenterSpec& spec = {}) const {
    StateDict exported;
    for (const auto& [name, parameter] : parameters) {
      exported.push_back({name, parameter.dimensions(), {}});
    }
    to_original_segmenter_names(exported, spec);
    const nlohmann::json& rows = description_["state"];
    REQUIRE(exported.size() == rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      REQUIRE(exported[i].name == rows[i][0].get<std::string>());
      REQUIRE(exported[i].shape == rows[i][1].get<std::vector<Index>>());
      const auto own = std::ranges::find(parameters, exported[i].name, &NamedParameter::name);
      REQUIRE((own != parameters.end() && own->parameter.trainable()) == rows[i][4].get<bool>());
    }
  }

  void check(const std::string& result, std::span<const float> got, double tolerance) const {
    const NamedArray* const wanted = find_array(results_, result);
    REQUIRE(wanted != nullptr);
    REQUIRE(got.size() == wanted->values.size());
    double error = 0;
    double size = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      error += std::pow(got[i] - wanted->values[i], 2);
      size += std::pow(wanted->values[i], 2);
    }
    INFO(result);
    CHECK(std::sqrt(error / size) <= tolerance);
  }

  template <Backend B>
  static std::vector<float> sample(Context<B>& context, const Tensor& tensor, Index most) {
    std::vector<float> values = to_channels_first(context.download(tensor), tensor.shape());
    const Index count = std::ssize(values);
    if (count <= most) return values;
    std::vector<float> chosen;
    for (Index j = 0; j < most; ++j) {
      chosen.push_back(values[static_cast<std::size_t>((1000003 * j + 7) % count)]);
    }
    return chosen;
  }

  /// The parameters' gradients, and the statistics after the training pass. `renamed` is
  /// `state()` under our names, if the case has others.
  template <Backend B>
  void check_state(Context<B>& context, const Parameters& parameters, const Gradients& gradients,
                   const StateDict* renamed = nullptr) const {
    std::vector<float> samples;
    std::vector<float> norms;
    std::vector<float> buffers;
    for (std::size_t i = 0; const nlohmann::json& row : description_["state"]) {
      StateDict listed{{row[0], {}, {}}};  // a shared tensor counts as a buffer under its aliases
      if (renamed != nullptr) listed[0].name = renamed->at(i++).name;
      if (listed[0].name.starts_with("head.")) to_own_segmenter_names(listed);
      const auto& [name, parameter] =
          *std::ranges::find(parameters, listed[0].name, &NamedParameter::name);
      if (name.starts_with("pretrained.fc.")) {  // DeepTen never reads it.
        samples.resize(samples.size() + 16);
        norms.push_back(0);
        continue;
      }
      const bool trained = row[4];
      const Tensor tensor = trained ? gradients.of(parameter.value()) : parameter.value();
      REQUIRE_MESSAGE(static_cast<bool>(tensor), name, " has no gradient");
      std::vector<float>& joined = trained ? samples : buffers;
      for (const float value : sample(context, tensor, 16)) joined.push_back(value);
      if (!trained) continue;
      double squares = 0;
      for (const double value : context.download(tensor)) squares += value * value;
      norms.push_back(static_cast<float>(std::sqrt(squares)));
    }
    check("train.grad_samples", samples, gradient_tolerance);
    check("train.grad_norms", norms, 5e-3);
    if (!buffers.empty()) check("train.buffer_samples", buffers, value_tolerance);
  }

  static constexpr double value_tolerance = 2e-4;
  static constexpr double gradient_tolerance = 5e-2;

 private:
  static std::uint64_t hash(const std::string& name) {
    std::uint64_t value = 0xCBF29CE484222325;
    for (const char letter : name)
      value = (value ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
    return value;
  }
  static double noise(std::uint64_t key, Index i) {
    std::uint64_t z = key + static_cast<std::uint64_t>(i + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
    return static_cast<double>((z ^ (z >> 31U)) >> 40U) * 0x1p-23 - 1;
  }

  nlohmann::json description_;
  StateDict results_;
  Shape shape_;
};

/// One pass in evaluation mode, then one training pass without dropout. `renamed` is as in
/// `check_state`.
template <Backend B>
void check_segmenter_passes(Context<B>& context, const ParityCase& reference,
                            const SegmenterSpec& spec, AnySegmenter<B>& net,
                            const Parameters& parameters, const StateDict* renamed = nullptr) {
  const Tensor images = context.upload(reference.shape(), reference.images());

  const auto check_logits = [&](const std::string& result, const Logits& logits) {
    Tape plain(context, inference);
    reference.check(result, ParityCase::sample(context, upsample(plain, logits).value(), 2048),
                    ParityCase::value_tolerance);
  };
  Tape evaluation(context, inference);
  check_logits("eval.logits", net(evaluation, images).main);

  Tape tape(context, {.dropout = false});
  const Variable input = tape.watch(images);
  const Segmentation output = net(tape, input);
  check_logits("train.logits", output.main);
  if (spec.aux) check_logits("train.aux_logits", output.aux);
  if (spec.se_loss) {
    reference.check("train.se_logits", context.download(output.se_logits.value()),
                    ParityCase::value_tolerance);
  }
  const Labels labels(context, reference.shape(), reference.labels(), reference.classes());
  const Gradients gradients = tape.gradients(segmentation_loss(tape, output, labels));
  reference.check("train.loss", context.download(gradients.loss()), ParityCase::value_tolerance);
  reference.check("train.input_grad", ParityCase::sample(context, tape.gradient_of(input), 512),
                  ParityCase::gradient_tolerance);
  reference.check_state(context, parameters, gradients, renamed);
}

template <Backend B>
void check_segmentation_parity(Context<B>& context, const std::string& name) {
  const ParityCase reference(name);
  const nlohmann::json& options = reference.options();
  SegmenterSpec spec = default_segmenter_spec(options["model"].get<std::string>());
  spec.backbone = options["backbone"];
  spec.classes = reference.classes();
  spec.aux = options["aux"];
  spec.se_loss = options["se_loss"];
  spec.lateral = options.value("lateral", false);
  spec.rectify = options.value("rectified_conv", false);
  auto net = make_segmenter<B>(spec);
  const Parameters parameters = initialize(context, net);
  reference.check_layout(parameters, spec);
  StateDict state = reference.state();
  to_own_segmenter_names(state);
  load_state_dict(context, parameters, state);
  check_segmenter_passes(context, reference, spec, net, parameters);
}

/// The case's tensors have that library's names, from which the network must be recognised.
template <Backend B>
void check_recognised_parity(Context<B>& context, const std::string& name, bool has_aux) {
  const ParityCase reference(name);
  StateDict state = reference.state();
  to_own_segmenter_names(state);
  const SegmenterSpec spec = infer_segmenter_spec(state).value();
  CHECK(spec.model == reference.options()["model"].get<std::string>());
  CHECK(spec.backbone == reference.options()["backbone"].get<std::string>());
  CHECK(spec.aux == has_aux);

  auto net = make_segmenter<B>(spec);
  const Parameters parameters = allocate(context, net);
  load_state_dict(context, parameters, state);
  check_segmenter_passes(context, reference, spec, net, parameters, &state);
}

}  // namespace encoding::testing
