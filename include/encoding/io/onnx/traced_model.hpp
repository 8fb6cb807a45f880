#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "encoding/io/onnx/translation.hpp"

namespace encoding::detail::onnx {

/// A model's trial passes, from which its nodes are made. The model must outlive this, and this
/// must outlive the graph.
class TracedModel {
 public:
  /// For any batch and size. Where two expressions fit a number that an operation was given, the
  /// model runs again at a size at which they differ.
  TracedModel(const Traceable& model, Index channels, Size small, Size large)
      : model_(&model), channels_(channels) {
    if (std::ranges::none_of(multiples, [&](Index of) { return start(small, large, of); })) {
      refuse_to_run(
          "; nor does it at multiples of up to ", multiples.back(),
          ". Give `input_size`, or two sizes that it takes as OnnxOptions::small_trace and "
          "OnnxOptions::large_trace");
    }
    while (resolve_an_ambiguity()) {
    }
  }

  /// For one image of that size.
  TracedModel(const Traceable& model, Index channels, Size size)
      : model_(&model), channels_(channels) {
    if (!run(1, size, {0, true}) || !run(1, size, {1, true})) refuse_to_run();
  }

  /// Adds the network, which reads normalised `images`, N x C x H x W.
  Output add_to(Graph& graph, OnnxValue images) const {
    return Translation(graph, images, *model_, traces_).output();
  }

 private:
  /// Many networks run only on multiples of their stride, or of their patches' side.
  static constexpr std::array<Index, 12> multiples{1, 2, 4, 8, 14, 16, 32, 48, 56, 64, 80, 128};
  /// How far beyond the first pass's sides further passes may go.
  static constexpr Index reach = 768;

  static Size rounded_up(Size size, Index multiple) {
    return {ceil_div(size.height, multiple) * multiple, ceil_div(size.width, multiple) * multiple};
  }

  template <class... Parts>
  [[noreturn]] void refuse_to_run(const Parts&... advice) const {
    refuse("cannot export to ONNX: the model does not run on images of ", refused_.front(),
           " with ", channels_, " channels: ", first_error_, advice...);
  }

  /// Adds a pass, unless the model refuses the size.
  bool run(Index batch, Size size, TraceOptions options = {}) {
    if (std::ranges::count(refused_, size) > 0) return false;
    try {
      traces_.emplace_back(*model_, Shape{batch, size.height, size.width, channels_}, options);
      return true;
    } catch (const InputError& error) {
      if (refused_.empty()) first_error_ = error.what();
      refused_.push_back(size);
      return false;
    }
  }

  /// Runs the first passes. The third only checks what the others suggest. By default its height is
  /// 127, which stays odd however often it is halved, so that no map there is twice the next.
  bool start(Size small, Size large, Index multiple) {
    traces_.clear();
    first_ = rounded_up(small, multiple);
    const Size second = rounded_up(
        {max_of(large.height, first_.height + 1), max_of(large.width, first_.width + 1)}, multiple);
    if (!run(1, first_) || !run(2, second)) return false;
    // Sizes that the caller chose may be of a kind that no other here is.
    return run(1, rounded_up({second.height + 31, first_.width + 14}, multiple)) ||
           (multiple == 1 && run(1, {2 * second.height - first_.height, first_.width}));
  }

  /// The smallest multiples at which the two expressions differ.
  [[nodiscard]] std::optional<Size> size_that_tells(const Ambiguity& pair, Index multiple) const {
    const auto [height, width] = rounded_up(first_, multiple);
    for (Index more = 0; more <= reach; more += multiple) {
      for (const Size size : {Size{height + more, width}, Size{height, width + more}}) {
        const Shape images{1, size.height, size.width, channels_};
        if (pair.chosen.at(images) != pair.other.at(images)) return size;
      }
    }
    return std::nullopt;
  }

  /// Adds a pass that rules out an expression. Those that stay agree wherever the model runs.
  bool resolve_an_ambiguity() {
    Graph scratch;
    const Translation translation(scratch, scratch.declare_input("images", {}), *model_, traces_);
    for (const Ambiguity& pair : translation.ambiguities()) {
      for (const Index multiple : multiples) {
        const std::optional<Size> size = size_that_tells(pair, multiple);
        if (size && run(1, *size)) return true;
        if (!size && multiple == 1) break;
      }
      if (pair.chosen.constant()) {
        refuse_at(pair.layer, text("the traced sizes do not tell whether a length of ",
                                   pair.chosen.text(), " is fixed or is ", pair.other.text(),
                                   "; give a larger OnnxOptions::large_trace, or `input_size`"));
      }
    }
    return false;
  }

  const Traceable* model_;
  Index channels_;
  std::deque<Trace> traces_;
  Size first_;
  std::vector<Size> refused_;
  std::string first_error_;
};

}  // namespace encoding::detail::onnx
