#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/detection/anchor_maps.hpp"
#include "encoding/detection/kernels/anchor_loss.hpp"
#include "encoding/detection/ops/sparse_sites.hpp"
#include "encoding/ops/pixel_loss.hpp"

namespace encoding {

struct AnchorLossOptions {
  float alpha = 0.25F;  ///< the focal loss's weight of positives; background has the rest
  float box_weight = 2;
  float direction_weight = 0.2F;
};

namespace detail {

/// A batch's targets on the back end.
struct UploadedTargets {
  Tensor roles;
  Tensor first_positives;
  Tensor positives;
};

template <Backend B>
UploadedTargets upload_targets(Context<B>& context, std::span<const AnchorTargets> frames,
                               Index anchors) {
  std::vector<std::int32_t> roles;
  std::vector<std::int32_t> firsts{0};
  std::vector<AnchorTargets::Positive> positives;
  for (const AnchorTargets& frame : frames) {
    const auto is_known = [count = std::ssize(frame.positives)](std::int32_t role) {
      return role >= AnchorTargets::ignored && role < count;
    };
    require(std::ssize(frame.roles) == anchors && std::ranges::all_of(frame.roles, is_known),
            "anchor_loss: the targets of frame ", firsts.size() - 1, " must give each of ", anchors,
            " anchors a role, as Anchors::targets does");
    roles.insert(roles.end(), frame.roles.begin(), frame.roles.end());
    positives.insert(positives.end(), frame.positives.begin(), frame.positives.end());
    firsts.push_back(static_cast<std::int32_t>(positives.size()));
  }
  return {upload_records(context, std::span<const std::int32_t>(roles)),
          upload_records(context, std::span<const std::int32_t>(firsts)),
          upload_records(context, std::span<const AnchorTargets::Positive>(positives))};
}

}  // namespace detail

/// SECOND's loss: focal for the classes, smooth L1 for the positives' boxes and cross-entropy for
/// their directions. Each frame's sum is divided by its positives, and the frames of all ranks are
/// averaged.
template <Backend B>
Variable anchor_loss(Tape<B>& tape, const AnchorMaps& maps, std::span<const AnchorTargets> targets,
                     const AnchorLossOptions& options = {}) {
  static_assert(Anchors::per_cell == detail::AnchorLoss::per_cell &&
                AnchorTargets::background == -1);
  Context<B>& context = tape.context();
  detail::check_anchor_maps("anchor_loss", maps);
  const Shape shape = maps.classes.shape();
  detail::require(shape.batch == std::ssize(targets), "anchor_loss: the maps have ", shape.batch,
                  " frames, but the targets ", targets.size());
  const Index anchors = shape.size().area() * Anchors::per_cell;
  const detail::UploadedTargets wanted = detail::upload_targets(context, targets, anchors);
  const Tensor terms = context.empty({.width = shape.count(), .channels = 2});
  const std::array<Tensor, 3> slopes{context.empty(shape), context.zeros(maps.codes.shape()),
                                     context.zeros(maps.directions.shape())};
  tape.backend().for_each(
      shape.count(),
      detail::AnchorLoss{maps.classes.source(), maps.codes.source(), maps.directions.source(),
                         wanted.roles.data<std::int32_t>(),
                         wanted.first_positives.data<std::int32_t>(), wanted.positives.data(),
                         anchors, options.alpha, options.box_weight, options.direction_weight,
                         terms.mutable_data(), slopes[0].mutable_data(), slopes[1].mutable_data(),
                         slopes[2].mutable_data()});
  const detail::GlobalMean mean(tape, terms);
  if (!tape.tracks(maps.classes, maps.codes, maps.directions)) return mean.constant();
  const std::array<GradientSlot, 3> inputs{tape.slot(maps.classes), tape.slot(maps.codes),
                                           tape.slot(maps.directions)};
  return mean.record(tape, [mean, slopes, inputs](Tape<B>& pass, const Tensor& d_loss) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      pass.backend().map(slopes[i].shape(),
                         detail::MeanLossGradient{slopes[i].source(), mean.totals.data(),
                                                  d_loss.data(), pass.gradient(inputs[i])});
    }
  });
}

}  // namespace encoding
