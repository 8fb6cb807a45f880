#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/onnx/trace.hpp"

namespace encoding::detail::onnx {

[[noreturn]] inline void refuse_at(const std::string& layer, const std::string& cause) {
  refuse("cannot export to ONNX: ",
         layer.empty() ? "before the first named layer" : "at or after the layer " + layer, ", ",
         cause);
}

/// The one list of operations that all trial passes ran. A pass may lack an operation whose record
/// `is_skippable`, as after `if (x.shape().size() != size) x = resize(...)`; any other difference
/// is refused.
class AlignedPasses {
 public:
  static constexpr Index absent = Trace::absent;

  struct Value {
    std::vector<Index> numbers;  // in each trace
    bool is_result = false;
  };

  struct Step {
    std::vector<const AnyRecord*> records;  // of each pass; null where it was skipped
    std::vector<Index> operands;
    Index result;
    std::string layer;  // of the latest parameter
  };

  /// The traces must outlive this.
  AlignedPasses(const Traceable& model, const std::deque<Trace>& traces)
      : model_(&model), traces_(&traces), next_(traces.size(), 1) {
    values_.push_back({in_each([&](std::size_t i) { return traces[i].steps()[0].result; }), true});
    while (align_next()) {
    }
    output_ = value_of(in_each([&](std::size_t i) { return traces[i].output(); }));
    if (output_ == absent) refuse_at(layer_, "the model returns no tensor");
  }

  /// The first is the images.
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] Index output() const { return output_; }
  [[nodiscard]] const Trace::Value& seen(Index value, std::size_t pass = 0) const {
    return (*traces_)[pass].values()[values_[value].numbers[pass]];
  }
  [[nodiscard]] std::vector<Shape> shapes(Index value) const {
    std::vector<Shape> all;
    for (std::size_t i = 0; i < traces_->size(); ++i) all.push_back(seen(value, i).shape);
    return all;
  }

  /// Whether it depends on the images, and no reported operation gave it.
  [[nodiscard]] bool is_unknown(Index value) const {
    const Trace::Value& first = seen(value);
    for (std::size_t i = 1; !values_[value].is_result && i < traces_->size(); ++i) {
      const Trace::Value& other = seen(value, i);
      if (other.shape != first.shape || other.content != first.content) return true;
    }
    return false;
  }

  /// For each value, whether the output depends on it.
  [[nodiscard]] std::vector<bool> needed() const {
    std::vector<bool> is_needed(values_.size());
    is_needed[output_] = true;
    // Any earlier step may feed an unknown operation, and the refusal names the last layer.
    bool all = is_unknown(output_);
    for (std::size_t i = steps_.size(); i-- > 0;) {
      if (!all && !is_needed[steps_[i].result]) continue;
      is_needed[steps_[i].result] = true;
      for (const Index operand : steps_[i].operands) {
        if (operand == absent) continue;
        is_needed[operand] = true;
        all = all || is_unknown(operand);
      }
    }
    return is_needed;
  }

 private:
  template <class Number>
  [[nodiscard]] std::vector<Index> in_each(const Number& number) const {
    std::vector<Index> numbers;
    for (std::size_t i = 0; i < traces_->size(); ++i) numbers.push_back(number(i));
    return numbers;
  }

  void require_same(bool is_same) const {
    if (!is_same) refuse_at(layer_, "the model chooses its operations by the images");
  }

  Index value_of(const std::vector<Index>& numbers) {
    if (std::ranges::count(numbers, absent) == std::ssize(numbers)) return absent;
    const auto known = std::ranges::find(values_, numbers, &Value::numbers);
    if (known != values_.end()) return known - values_.begin();
    require_same(std::ranges::count(numbers, absent) == 0);
    values_.push_back({numbers});
    const Index value = std::ssize(values_) - 1;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const Trace::Value& own = seen(value, i);
      require_same(own.step == absent && own.parameter == seen(value).parameter);
    }
    return value;
  }

  /// What the passes that skipped a step have in the place of one pass's tensor.
  [[nodiscard]] Index counterpart(std::size_t of, Index number, std::size_t in) const {
    if (number == absent || (*traces_)[of].values()[number].parameter != absent) return number;
    const auto found = std::find_if(values_.rbegin(), values_.rend(), [&](const Value& value) {
      return value.numbers[of] == number;
    });
    require_same(found != values_.rend());
    return found->numbers[in];
  }

  void name_layer(const Trace& trace, const Trace::Step& step) {
    for (const Index operand : step.operands) {
      if (operand == absent || trace.values()[operand].parameter == absent) continue;
      const std::string& name = model_->parameters[trace.values()[operand].parameter].name;
      layer_ = name.substr(0, name.rfind('.'));
      return;
    }
  }

  bool align_next() {
    const std::size_t passes = traces_->size();
    std::vector<const Trace::Step*> own(passes);
    std::size_t leader = passes;
    for (std::size_t i = 0; i < passes; ++i) {
      if (next_[i] == (*traces_)[i].steps().size()) continue;
      own[i] = &(*traces_)[i].steps()[next_[i]];
      if (leader == passes || own[i]->record->is_skippable) leader = i;
    }
    if (leader == passes) return false;
    const Trace::Step& lead = *own[leader];
    name_layer((*traces_)[leader], lead);

    Step step{{}, {}, absent, layer_};
    for (std::size_t i = 0; i < passes; ++i) {
      if (own[i] != nullptr && *own[i]->record->type == *lead.record->type &&
          own[i]->operands.size() == lead.operands.size()) {
        ++next_[i];
      } else {
        require_same(lead.record->is_skippable && !lead.operands.empty());
        own[i] = nullptr;
      }
      step.records.push_back(own[i] != nullptr ? own[i]->record.get() : nullptr);
    }
    const auto operand = [&](std::size_t k, std::size_t i) {
      return own[i] != nullptr ? own[i]->operands[k] : counterpart(leader, lead.operands[k], i);
    };
    for (std::size_t k = 0; k < lead.operands.size(); ++k) {
      step.operands.push_back(value_of(in_each([&](std::size_t i) { return operand(k, i); })));
    }
    values_.push_back(
        {in_each([&](std::size_t i) { return own[i] != nullptr ? own[i]->result : operand(0, i); }),
         true});
    step.result = std::ssize(values_) - 1;
    steps_.push_back(std::move(step));
    return true;
  }

  const Traceable* model_;
  const std::deque<Trace>* traces_;
  std::vector<std::size_t> next_;  // each trace's first step that is not aligned yet
  std::vector<Value> values_;
  std::vector<Step> steps_;
  Index output_ = absent;
  std::string layer_;
};

}  // namespace encoding::detail::onnx
