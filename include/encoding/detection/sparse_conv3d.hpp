#pragma once

// Sparse convolutions as modules. Their variables hold only the features, so norms, activations
// and combinators work on them as they are. The sites are in the `SparseLevel` that a layer is on.
//
//     SparseLevel fine, coarse;
//     Sequential net{SubmanifoldConv3d(fine, {.in = 4, .out = 16}), SyncBatchNorm(16), Relu{},
//                    SparseConv3d(fine, coarse, {.in = 16, .out = 32})};
//     fine.activate(voxels.sites);
//     Variable features = net(tape, voxels.features);
//     Variable map = densify(tape, features, coarse.sites());

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/autograd/per_owner.hpp"
#include "encoding/detection/ops/sparse_convolution.hpp"
#include "encoding/nn/concepts.hpp"

namespace encoding {

/// The active sites of one resolution in the current pass, and their index pairs. Copies share
/// them. Each thread has its own, so that several can predict with one network.
class SparseLevel {
 public:
  /// Sets the active sites for the next pass. Earlier passes keep what their gradients need.
  void activate(SparseSites sites) const { state() = {std::move(sites), {}}; }

  [[nodiscard]] const SparseSites& sites() const {
    detail::require(static_cast<bool>(state().sites.indices),
                    "a sparse layer's level has no sites; call its activate(sites) first, "
                    "on the thread that runs the pass");
    return state().sites;
  }

  /// Each site's neighbours under a kernel. They are found once for each kernel size, and shared by
  /// the layers.
  template <Backend B>
  [[nodiscard]] IndexPairs neighbours(Context<B>& context, const Extent3d& kernel) const {
    for (const auto& [known, pairs] : state().neighbours) {
      if (known == kernel) return pairs;
    }
    return state()
        .neighbours.emplace_back(kernel, submanifold_pairs(context, sites(), kernel))
        .second;
  }

 private:
  struct State {
    SparseSites sites;
    std::vector<std::pair<Extent3d, IndexPairs>> neighbours;
  };

  [[nodiscard]] State& state() const { return states_->of(detail::CacheOwner::of_this_thread()); }

  std::shared_ptr<detail::PerOwner<State>> states_ = std::make_shared<detail::PerOwner<State>>();
};

struct SubmanifoldConv3dOptions {
  Index in = 0;
  Index out = 0;
  Extent3d kernel{3, 3, 3};
  std::optional<Init> init{};  ///< by default `Init::fan_in`
};

struct SparseConv3dOptions {
  Index in = 0;
  Index out = 0;
  Window3d window{};
  std::optional<Init> init{};  ///< by default `Init::fan_in`
};

namespace detail {

/// A sparse convolution's weights, in the layout of spconv 1.
inline Parameter sparse_weight(const Extent3d& kernel, Index in, Index out,
                               const std::optional<Init>& init) {
  return {{kernel.depth, kernel.height, kernel.width, in, out},
          Role::weight,
          init.value_or(Init::fan_in(kernel.volume() * in))};
}

}  // namespace detail

/// A convolution whose outputs are at its inputs' sites.
class SubmanifoldConv3d {
 public:
  SubmanifoldConv3d(SparseLevel level, const SubmanifoldConv3dOptions& options)
      : level_(std::move(level)),
        kernel_(options.kernel),
        weight_(detail::sparse_weight(options.kernel, options.in, options.out, options.init)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return sparse_conv3d(tape, x, weight_, level_.neighbours(tape.context(), kernel_));
  }
  void visit(const Visitor& visitor) { visitor("weight", weight_); }

 private:
  SparseLevel level_;
  Extent3d kernel_;
  Parameter weight_;
};

/// A convolution with an output wherever a tap lands on an input. It activates `output` with those.
class SparseConv3d {
 public:
  SparseConv3d(SparseLevel input, SparseLevel output, const SparseConv3dOptions& options)
      : input_(std::move(input)),
        output_(std::move(output)),
        window_(options.window),
        weight_(detail::sparse_weight(window_.kernel, options.in, options.out, options.init)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    const IndexPairs pairs = strided_pairs(tape.context(), input_.sites(), window_);
    output_.activate(pairs.outputs);
    return sparse_conv3d(tape, x, weight_, pairs);
  }
  void visit(const Visitor& visitor) { visitor("weight", weight_); }

 private:
  SparseLevel input_;
  SparseLevel output_;
  Window3d window_;
  Parameter weight_;
};

}  // namespace encoding
