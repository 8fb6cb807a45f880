#pragma once

// SECOND (Yan, Mao and Li, 2018), with the layers and parameter names that Det3D gives it.

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/detection/decode.hpp"
#include "encoding/detection/second_options.hpp"
#include "encoding/detection/sparse_conv3d.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/pool.hpp"
#include "encoding/ops/resize.hpp"

namespace encoding {

namespace detail {

template <Norm N>
N second_norm(Index channels, const SecondOptions& options) {
  if constexpr (std::constructible_from<N, Index, BatchNormOptions>) {
    return N(channels, BatchNormOptions{options.norm_epsilon, options.norm_momentum});
  } else {
    return N(channels);
  }
}

/// A norm over a sparse level's sites. Batch norm refuses a batch of one value, which among images
/// is a wrong batch size; here it is a nearly empty scan, and must train.
template <Norm N>
class SiteNorm {
 public:
  explicit SiteNorm(Index channels, const SecondOptions& options = {})
      : norm_(second_norm<N>(channels, options)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, const Epilogue& epilogue = {}) {
    const bool joins_ranks =
        std::same_as<N, SyncBatchNorm> && tape.world().size() > 1 && tape.options().sync_norms;
    if (x.shape().rows() != 1 || !tape.training() || joins_ranks) {
      return run_module(tape, norm_, x, epilogue);
    }
    // Two copies of the site have its mean and its variance of 0.
    const Variable copies = run_module(tape, norm_, resize(tape, x, {1, 2}));
    return apply_epilogue(tape, global_avg_pool2d(tape, copies), epilogue);
  }
  void visit(const Visitor& visitor) { norm_.visit(visitor); }

 private:
  N norm_;
};

/// A convolution, a norm and a ReLU, with the norm named one after the convolution.
template <Norm N, Module Conv>
Sequential<Conv, N, Relu> second_unit(Conv conv, N norm, Index position) {
  return Sequential<Conv, N, Relu>{std::move(conv), std::move(norm), Relu{}}.named(
      {std::to_string(position), std::to_string(position + 1), ""});
}

}  // namespace detail

/// From voxels to a map seen from above, at an eighth of their resolution.
template <Norm N>
class SparseEncoder {
 public:
  static constexpr Index channels = 64;  ///< of each z layer of the result

  explicit SparseEncoder(const SecondOptions& options = {}) {
    constexpr std::array<Index, 5> widths{16, 32, channels, channels, channels};
    constexpr std::array<Index, 4> depths{2, 2, 3, 3};
    Index in = 4;
    Index position = 0;
    const auto unit = [&](auto conv, Index out) {
      in = out;
      return detail::second_unit(std::move(conv), detail::SiteNorm<N>(out, options),
                                 std::exchange(position, position + 3));
    };
    // spconv 1 takes the last four sides of its weights for the inputs of an output.
    const auto init = [&](const Extent3d& kernel, Index out) {
      return Init::fan_in(kernel.height * kernel.width * in * out);
    };
    for (std::size_t stage = 0; stage < depths.size(); ++stage) {
      std::vector<Unit<SubmanifoldConv3d>> body;
      for (Index i = 0; i < depths[stage]; ++i) {
        const Index out = widths[stage];
        body.push_back(unit(
            SubmanifoldConv3d(levels_[stage], {.in = in, .out = out, .init = init({3, 3, 3}, out)}),
            out));
      }
      const Window3d& window = detail::second_windows[stage];
      const Index out = widths[stage + 1];
      stages_.push_back(
          {std::move(body), unit(SparseConv3d(levels_[stage], levels_[stage + 1],
                                              {in, out, window, init(window.kernel, out)}),
                                 out)});
    }
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Voxels& voxels) {
    levels_.front().activate(voxels.sites);
    Variable x = voxels.features;
    for (Stage& stage : stages_) {
      for (auto& unit : stage.body) x = unit(tape, x);
      x = stage.down(tape, x);
    }
    return densify(tape, x, levels_.back().sites());
  }

  /// The sites of the last pass, finest first.
  [[nodiscard]] const std::array<SparseLevel, 5>& levels() const { return levels_; }

  void visit(const Visitor& visitor) {
    for (Stage& stage : stages_) {
      for (auto& unit : stage.body) visitor("middle_conv", unit);
      visitor("middle_conv", stage.down);
    }
  }

 private:
  template <Module Conv>
  using Unit = Sequential<Conv, detail::SiteNorm<N>, Relu>;
  struct Stage {
    std::vector<Unit<SubmanifoldConv3d>> body;
    Unit<SparseConv3d> down;
  };

  std::array<SparseLevel, 5> levels_;
  std::vector<Stage> stages_;
};

/// A detector of one class in lidar scans.
///
///     Second<SyncBatchNorm> net;
///     Variable loss = anchor_loss(tape, net(tape, scans), targets);
template <Norm N>
class Second {
 public:
  explicit Second(const SecondOptions& options = {})
      : options_(options),
        encoder_(options),
        merge_(detail::second_unit(Conv2d({.in = width, .out = width}),
                                   detail::second_norm<N>(width, options), 0)),
        codes_(head(7)),
        classes_(head(1)),
        directions_(head(2)) {
    Index in = SparseEncoder<N>::channels * options.encoded_grid().depth;
    for (Index i = 0; i < 6; ++i) {
      neck_.push_back(
          detail::second_unit(Conv2d({.in = std::exchange(in, width), .out = width, .kernel = 3}),
                              detail::second_norm<N>(width, options), 1 + 3 * i));
    }
  }

  [[nodiscard]] const SecondOptions& options() const { return options_; }

  template <Backend B>
  AnchorMaps operator()(Tape<B>& tape, std::span<const PointCloud> scans) {
    return (*this)(tape, voxelize(tape.context(), scans, options_.voxels));
  }
  template <Backend B>
  AnchorMaps operator()(Tape<B>& tape, const Voxels& voxels) {
    Variable x = encoder_(tape, voxels);
    for (ConvUnit<N>& unit : neck_) x = unit(tape, x);
    x = merge_(tape, x);
    return {classes_(tape, x), codes_(tape, x), directions_(tape, x)};
  }

  void visit(const Visitor& visitor) {
    visitor("backbone", encoder_);
    for (ConvUnit<N>& unit : neck_) visitor("neck.blocks.0", unit);
    visitor("neck.deblocks.0", merge_);
    visitor("bbox_head.tasks.0.conv_box", codes_);
    visitor("bbox_head.tasks.0.conv_cls", classes_);
    visitor("bbox_head.tasks.0.conv_dir", directions_);
  }

 private:
  static constexpr Index width = 128;

  static Conv2d head(Index each) {
    return Conv2d({.in = width, .out = each * Anchors::per_cell, .bias = true});
  }

  SecondOptions options_;
  SparseEncoder<N> encoder_;
  std::vector<ConvUnit<N>> neck_;
  ConvUnit<N> merge_;
  Conv2d codes_;
  Conv2d classes_;
  Conv2d directions_;
};

/// The objects in a scan, best first. One with no point in range has none.
template <Backend B, Norm N>
std::vector<Detection> detect_objects(Context<B>& context, Second<N>& net, const PointCloud& scan,
                                      const DecodeOptions& options = {}) {
  VoxelOptions whole = net.options().voxels;
  whole.max_voxels = options.max_voxels.value_or(max_scan_points);
  const Voxels voxels = voxelize(context, std::span(&scan, 1), whole);
  if (voxels.sites.count() == 0) return {};
  Tape tape(context, inference);
  return decode_detections(context, net(tape, voxels), net.options().anchors(), options).front();
}

}  // namespace encoding
