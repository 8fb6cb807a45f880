#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "encoding/autograd/context.hpp"

namespace encoding {

/// A class for each pixel, in the back end's memory. The only way to make one checks every value
/// on the host, so no kernel ever indexes with a bad label.
class Labels {
 public:
  /// The label of a pixel that counts for nothing.
  static constexpr std::int32_t ignored = -1;

  /// `values` has one label for each pixel of `shape`, whose channels do not matter.
  template <Backend B>
  Labels(Context<B>& context, Shape shape, std::span<const std::int32_t> values, Index classes)
      : values_(context.empty(shape.with_channels(1), ElementType::int32)), classes_(classes) {
    detail::require(std::ssize(values) == shape.rows(), "labels: ", values.size(),
                    " values do not match the ", shape.rows(), " pixels of ", shape);
    const auto stray = std::ranges::find_if(
        values, [classes](std::int32_t label) { return label < ignored || label >= classes; });
    if (stray != values.end()) {
      const Index pixel = stray - values.begin();
      detail::refuse("labels: image ", pixel / shape.size().area(), " has the label ", *stray,
                     " at x ", pixel % shape.width, ", y ", pixel / shape.width % shape.height,
                     ", outside the classes 0-", classes - 1,
                     "; give unlabelled pixels the value Labels::ignored");
    }
    context.backend().upload(values_.mutable_data<void>(), values.data(), values.size_bytes());
  }

  /// {N, H, W, 1}
  [[nodiscard]] const Shape& shape() const { return values_.shape(); }
  [[nodiscard]] Index classes() const { return classes_; }
  [[nodiscard]] const std::int32_t* data() const { return values_.data<std::int32_t>(); }

 private:
  Tensor values_;
  Index classes_;
};

}  // namespace encoding
