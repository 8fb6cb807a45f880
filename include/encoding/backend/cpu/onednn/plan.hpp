#pragma once

#include <array>
#include <cstdint>

#include "encoding/backend/cpu/onednn/api.hpp"
#include "encoding/core/convolution.hpp"

namespace encoding::detail::onednn {

enum class Pass : std::uint8_t { forward, backward_data, backward_weights };

/// All that a plan depends on.
struct Request {
  Convolution convolution;
  Pass pass = Pass::forward;
  ElementType type = ElementType::float32;
  bool bias = false;
  bool accumulate = false;  // forward only
  float slope = 1;
  int threads = 1;

  friend bool operator==(const Request&, const Request&) = default;
};

/// The weights as the library holds them or, with `any`, as oneDNN may choose.
inline Layout weight_layout(const Convolution& convolution, dnnl_data_type_t type, bool any) {
  const auto [out, height, width, in] = convolution.weights();
  const Index groups = convolution.groups;
  if (groups == 1) return {{out, in, height, width}, type, any ? dnnl_format_tag_any : dnnl_ohwi};
  return {{groups, out / groups, in, height, width}, type, any ? dnnl_format_tag_any : dnnl_abdec};
}

inline Description describe(dnnl_engine_t engine, const Request& request) {
  const Convolution& convolution = request.convolution;
  const dnnl_data_type_t type = data_type(request.type);
  const auto map_layout = [type](Shape shape) {
    return Layout({shape.batch, shape.channels, shape.height, shape.width}, type, dnnl_nhwc);
  };
  const Layout x = map_layout(convolution.input);
  const Layout y = map_layout(convolution.output());
  const Layout weights =
      weight_layout(convolution, request.pass == Pass::backward_weights ? dnnl_f32 : type, true);
  const Layout bias =
      request.bias ? Layout({convolution.out_channels}, dnnl_f32, dnnl_a) : Layout();
  const dnnl_dims_t strides{convolution.stride, convolution.stride};
  const dnnl_dims_t gaps{convolution.dilation - 1, convolution.dilation - 1};
  const dnnl_dims_t padding{convolution.padding, convolution.padding};
  const Attributes extras = attributes(request.accumulate, request.slope);
  constexpr dnnl_alg_kind_t direct = dnnl_convolution_direct;
  const char* const action = "plan a convolution";

  // oneDNN plans a backward pass from the description of the matching forward pass.
  const Description hint = request.pass == Pass::forward
                               ? nullptr
                               : describe(engine, {convolution, Pass::forward, request.type});
#if DNNL_VERSION_MAJOR >= 3
  switch (request.pass) {
    case Pass::forward:
      return make<Description>(action, dnnl_convolution_forward_primitive_desc_create, engine,
                               dnnl_forward_training, direct, x.get(), weights.get(), bias.get(),
                               y.get(), strides, gaps, padding, padding, extras.get());
    case Pass::backward_data:
      return make<Description>(action, dnnl_convolution_backward_data_primitive_desc_create, engine,
                               direct, x.get(), weights.get(), y.get(), strides, gaps, padding,
                               padding, hint.get(), extras.get());
    default:
      return make<Description>(action, dnnl_convolution_backward_weights_primitive_desc_create,
                               engine, direct, x.get(), weights.get(), bias.get(), y.get(), strides,
                               gaps, padding, padding, hint.get(), extras.get());
  }
#else
  dnnl_convolution_desc_t operation;
  switch (request.pass) {
    case Pass::forward:
      check(dnnl_dilated_convolution_forward_desc_init(&operation, dnnl_forward_training, direct,
                                                       x.get(), weights.get(), bias.get(), y.get(),
                                                       strides, gaps, padding, padding),
            action);
      break;
    case Pass::backward_data:
      check(
          dnnl_dilated_convolution_backward_data_desc_init(
              &operation, direct, x.get(), weights.get(), y.get(), strides, gaps, padding, padding),
          action);
      break;
    default:
      check(dnnl_dilated_convolution_backward_weights_desc_init(&operation, direct, x.get(),
                                                                weights.get(), bias.get(), y.get(),
                                                                strides, gaps, padding, padding),
            action);
  }
  return make<Description>(action, dnnl_primitive_desc_create, &operation, extras.get(), engine,
                           hint.get());
#endif
}

/// A convolution primitive, and the reorder between our weights and the layout that it chose.
struct Plan {
  Plan(const Runner& runner, const Request& wanted)
      : request(wanted),
        convolve(describe(runner.engine(), request)),
        packed(convolve.layout_of(to_weights() ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS)),
        reorder(to_weights() ? runner.reorder(packed, plain(), true)
                             : runner.reorder(plain(), packed, false)) {}

  Request request;
  Primitive convolve;
  Layout packed;
  Primitive reorder;

 private:
  [[nodiscard]] bool to_weights() const { return request.pass == Pass::backward_weights; }
  [[nodiscard]] Layout plain() const { return weight_layout(request.convolution, dnnl_f32, false); }
};

}  // namespace encoding::detail::onednn
