#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/interact/annotate/cutter.hpp"
#include "encoding/interactive/sam/predictor.hpp"
#include "encoding/interactive/sam/region.hpp"

namespace encoding::detail::program::interact {

/// SAM's decoder on the server's thread, with its encoder in the background.
class SamCutter final : public ObjectCutter {
 public:
  SamCutter(std::unique_ptr<SamEngine> decoder, std::unique_ptr<BackgroundEncoder> encoder,
            double threshold)
      : decoder_(std::move(decoder)), encoder_(std::move(encoder)), threshold_(threshold) {}

  [[nodiscard]] std::string name() const override { return "sam"; }

  void open(const OpenPicture& picture, std::vector<EncodingJob> ahead) override {
    picture_ = picture;
    history_.reset();
    ahead.insert(ahead.begin(), job_for(whole()));
    encoder_->plan(std::move(ahead));
  }
  void look_at(const PixelBox& view) override { encoder_->hurry(job_for(region_of(view))); }

  [[nodiscard]] Image cut(const ObjectPrompt& prompt) override {
    require(prompt.box || !prompt.clicks.empty(), "an object needs a click or a box");
    const PixelBox region = region_of(prompt);
    const Image part = cut_within(region, prompt);
    Image mask(picture_.image->size);
    for (Index y = 0; y < region.size.height; ++y)
      std::copy_n(part.at(y), region.size.width, mask.at(region.top + y, region.left));
    return mask;
  }

  [[nodiscard]] EncodingProgress progress() const override { return encoder_->progress(); }

 private:
  [[nodiscard]] PixelBox whole() const { return {.size = picture_.image->size}; }
  [[nodiscard]] PixelBox region_of(const PixelBox& view) const {
    return region_for_view(whole().size, view, decoder_->spec().input_side() / 2);
  }
  /// That of the view, unless the user has since marked something beyond it.
  [[nodiscard]] PixelBox region_of(const ObjectPrompt& prompt) const {
    const PixelBox view = prompt.view.value_or(whole());
    const PixelBox region = region_of(view);
    PixelBox wider = view;
    const auto include = [&](Index y, Index x) {
      if (box_with_pixel(region, y, x) != region) wider = box_with_pixel(wider, y, x);
    };
    for (const Click& click : prompt.clicks)
      include(static_cast<Index>(click.y), static_cast<Index>(click.x));
    if (const std::optional<PixelBox>& box = prompt.box) {
      include(box->top, box->left);
      include(box->bottom() - 1, box->right() - 1);
    }
    if (wider == view) return region;
    wider = box_with_pixel(wider, region.top, region.left);
    return region_of(box_with_pixel(wider, region.bottom() - 1, region.right() - 1));
  }

  [[nodiscard]] EncodingJob job_for(const PixelBox& region) const {
    const auto load = [image = picture_.image, region] { return region.cut(*image); };
    if (region == whole()) return {picture_.id, picture_.stamp, load};
    return {"", text(picture_.stamp, ' ', region.left, ' ', region.top, ' ', region.size), load};
  }

  Image cut_within(const PixelBox& region, ObjectPrompt prompt) {
    for (Click& click : prompt.clicks) {
      click.x -= static_cast<double>(region.left);
      click.y -= static_cast<double>(region.top);
    }
    if (std::optional<PixelBox>& box = prompt.box)
      box = {box->top - region.top, box->left - region.left, box->size};
    if (!history_ || region != region_ || prompt.box != box_) {
      history_.reset();
      SamPredictor predictor(*decoder_, region.size, *encoder_->embedding(job_for(region)),
                             threshold_);
      if (prompt.box) mask_of_box_ = predictor.box(*prompt.box);
      history_.emplace(std::move(predictor));
      region_ = region;
      box_ = prompt.box;
    }
    return prompt.clicks.empty() ? mask_of_box_ : history_->mask_after(prompt.clicks);
  }

  std::unique_ptr<SamEngine> decoder_;
  std::unique_ptr<BackgroundEncoder> encoder_;
  double threshold_;
  OpenPicture picture_;
  std::optional<ClickHistory<SamPredictor>> history_;  // for the three below
  PixelBox region_;
  std::optional<PixelBox> box_;
  Image mask_of_box_;
};

}  // namespace encoding::detail::program::interact
