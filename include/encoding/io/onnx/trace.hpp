#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/io/onnx/traceable.hpp"

namespace encoding::detail::onnx {

struct TraceOptions {
  Index seed = 0;  ///< of the images
  /// An operation on constants alone is no step, and its result is kept as a constant.
  bool folds_constants = false;
};

/// The operations of one pass over random images, and the tensors between them.
class Trace final : public Observer {
 public:
  static constexpr Index absent = -1;

  /// A parameter, the result of a step, or a tensor that no reported operation gave.
  struct Value {
    Shape shape;
    Index parameter = absent;
    Index step = absent;
    std::vector<float> content{};  // only of the last kind
  };

  struct Step {
    std::unique_ptr<const AnyRecord> record;
    std::vector<Index> operands;
    Index result;
  };

  Trace(const Traceable& model, Shape images, TraceOptions options)
      : model_(&model), folds_constants_(options.folds_constants) {
    for (Index i = 0; i < std::ssize(model.parameters); ++i) {
      const Tensor& tensor = model.parameters[i].parameter.value();
      add(tensor, {.shape = tensor.shape(), .parameter = i});
    }
    const RandomKey key(images.count() + options.seed);
    std::vector<float> pixels(images.count());
    for (Index i = 0; float& pixel : pixels) pixel = 2 * key.uniform(i++) - 1;
    output_ = number_of(model.run(*this, images, pixels));
  }

  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  /// The operations in the order in which they ran. The first one gives the images.
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] Index output() const { return output_; }

  void see(std::unique_ptr<const AnyRecord> record, const Tensor& result,
           ListView<Argument> operands) override {
    Step step{std::move(record), {}, absent};
    for (const Argument& operand : operands) step.operands.push_back(number_of(*operand.tensor));
    const auto is_constant = [&](Index i) { return i == absent || values_[i].step == absent; };
    if (folds_constants_ && step.record && std::ranges::all_of(step.operands, is_constant)) {
      add(result, {.shape = result.shape(), .content = model_->download(result)});
      return;
    }
    step.result = add(result, {.shape = result.shape(), .step = std::ssize(steps_)});
    steps_.push_back(std::move(step));
  }

 private:
  using Place = std::pair<const Storage*, std::array<Index, 6>>;

  static Place place_of(const Tensor& tensor) {
    const auto [batch, height, width, channels] = tensor.shape();
    return {TensorAccess::storage(tensor).get(),
            {TensorAccess::offset(tensor), tensor.stride(), batch, height, width, channels}};
  }

  Index add(const Tensor& tensor, Value value) {
    storages_.emplace_back(TensorAccess::storage(tensor));
    values_.push_back(std::move(value));
    return numbers_[place_of(tensor)] = std::ssize(values_) - 1;
  }

  Index number_of(const Tensor& tensor) {
    if (!tensor) return absent;
    const auto known = numbers_.find(place_of(tensor));
    if (known != numbers_.end()) return known->second;
    return add(tensor, {.shape = tensor.shape(), .content = model_->download(tensor)});
  }

  const Traceable* model_;
  bool folds_constants_;
  std::vector<Value> values_;
  std::vector<Step> steps_;
  Index output_ = absent;
  std::map<Place, Index> numbers_;
  // Weak pointers keep no tensor's memory, but stop another `Storage` from getting the same
  // address.
  std::vector<std::weak_ptr<Storage>> storages_;
};

}  // namespace encoding::detail::onnx
