#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoding/autograd/variable.hpp"

namespace encoding {

/// How a parameter's first values are drawn.
struct Init {
  enum class Kind : std::uint8_t { constant, uniform, normal };

  Kind kind = Kind::constant;
  float centre = 0;
  float spread = 0;  ///< half the width of a uniform draw, or the deviation of a normal one

  static Init constant(float value) { return {Kind::constant, value, 0}; }
  static Init uniform(float low, float high) {
    return {Kind::uniform, (low + high) / 2, (high - low) / 2};
  }
  static Init normal(float deviation) { return {Kind::normal, 0, deviation}; }
  /// PyTorch's default for weights and biases: uniform within 1 / sqrt(inputs).
  static Init fan_in(Index inputs) {
    return {Kind::uniform, 0, 1 / std::sqrt(static_cast<float>(inputs))};
  }
  /// He's rule, by the count of outputs that one input feeds.
  static Init fan_out(Index outputs) { return normal(std::sqrt(2 / static_cast<float>(outputs))); }
};

/// What a parameter is for. Optimisers can treat the roles differently; statistics are not trained.
enum class Role : std::uint8_t { weight, bias, norm, statistic };

/// A named tensor of a module. It has no memory until `initialize` gives it some; from then on,
/// copies share their values.
class Parameter {
 public:
  /// An absent parameter, such as the bias of a layer without one. Visitors pass over it.
  Parameter() = default;
  ENCODING_COPIES_OUT_OF_LINE(Parameter);

  /// `dimensions` are PyTorch's: {length}, {out, in} or {out, in, height, width}. In memory the
  /// second one comes last. Five are spconv's, {depth, height, width, in, out}, and keep their
  /// order.
  ENCODING_OUT_OF_LINE Parameter(std::vector<Index> dimensions, Role role, Init init)
      : dimensions_(std::move(dimensions)), role_(role), init_(init) {
    const std::vector<Index>& d = dimensions_;
    detail::require(!d.empty() && d.size() <= 5, "a parameter has 1 to 5 dimensions, not ",
                    d.size());
    shape_ = d.size() == 1 ? Shape{.channels = d[0]}
                           : Shape{d[0], d.size() > 2 ? d[2] : 1, d.size() > 3 ? d[3] : 1, d[1]};
    if (d.size() == 5) shape_ = {d[0] * d[1] * d[2] * d[3], 1, 1, d[4]};
    for (const Index side : d) {
      detail::require(side > 0, "a parameter cannot have the shape ", shape_,
                      "; check the layer's channel counts");
    }
  }

  explicit operator bool() const { return !dimensions_.empty(); }
  /// Its name in the state dict of the model that was initialised; empty until then.
  [[nodiscard]] const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  [[nodiscard]] const std::vector<Index>& dimensions() const { return dimensions_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] const Init& init() const { return init_; }
  void set_init(Init init) { init_ = init; }

  [[nodiscard]] bool trainable() const { return role_ != Role::statistic && !frozen_; }
  /// A frozen parameter gets no gradient, and the work that only it needs is skipped.
  void freeze(bool frozen = true) { frozen_ = frozen; }

  /// The parameter's values; an empty tensor for an absent parameter.
  [[nodiscard]] const Tensor& value() const {
    detail::require(value_ || !*this,
                    "a parameter has no values yet; call initialize(context, model) first, "
                    "and name each layer in its owner's `visit`");
    return value_;
  }
  /// For `allocate`, and for an optimiser's state. The tensor has this shape, in dense fp32.
  void bind(Tensor value) {
    value_ = std::move(value);
    origin_.is_original = true;
  }
  /// Whether this very parameter, and not one that it was copied from, has memory from there.
  [[nodiscard]] bool owns_memory_from(const CachingAllocator* allocator) const {
    return origin_.is_original && value_ &&
           detail::TensorAccess::storage(value_)->allocator() == allocator;
  }

  // NOLINTNEXTLINE(google-explicit-constructor): operations take variables
  ENCODING_OUT_OF_LINE operator Variable() const {
    GradientSlot slot;
    if (value() && trainable()) {
      slot = std::make_shared<detail::GradientNode>(
          detail::GradientNode{.shape = shape_, .parameter = value_});
    }
    return Variable(value_, slot).shared_as(detail::Sharing::parameters);
  }

 private:
  /// Tells the parameter that was given memory from its copies. A move hands that on.
  struct Origin {
    bool is_original = false;

    Origin() = default;
    Origin(const Origin& /*other*/) {}
    Origin(Origin&&) noexcept = default;
    Origin& operator=(const Origin& other) {
      if (this != &other) is_original = false;
      return *this;
    }
    Origin& operator=(Origin&&) noexcept = default;
    ~Origin() = default;
  };

  std::string name_;
  std::vector<Index> dimensions_;
  Shape shape_;
  Role role_ = Role::weight;
  Init init_;
  bool frozen_ = false;
  Tensor value_;
  Origin origin_;
};

}  // namespace encoding
