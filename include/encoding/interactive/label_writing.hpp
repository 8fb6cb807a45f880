#pragma once

// The inverse of a label reading: from classes to a mask file like the others of its data set.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_reading.hpp"

#include "encoding/interactive/list_editing.hpp"
#include "encoding/io/mask_file.hpp"

namespace encoding::detail {

/// How the masks of a data set store their classes.
struct MaskConvention {
  LabelReading reading;
  std::set<StoredLabel> labels;       ///< Those that occur.
  std::map<int, int> palette_colors;  ///< Of the indices that occur in masks with a palette.

  /// Whether some value or colour is read as the target.
  [[nodiscard]] bool can_store(std::uint16_t target) const {
    const auto gives = [&](const auto& rule) { return rule.second == target; };
    return std::ranges::any_of(reading.values, gives) || std::ranges::any_of(reading.colors, gives);
  }
};

/// Encodes one mask as a PNG of an example's kind: indexed, grey or RGB, of 8 or 16 bits.
class MaskEncoder {
 public:
  /// `example` is a mask file's content. Without one, the PNG is indexed, in PASCAL VOC's colours.
  MaskEncoder(const MaskConvention& convention, std::string_view example)
      : convention_(&convention) {
    if (example.empty()) {
      const auto& values = convention.reading.values;
      if (values.empty() || values.rbegin()->first < 256) palette_ = voc_palette();
      return;
    }
    StoredPixels pixels = decode_mask_pixels(example);
    palette_ = std::move(pixels.palette);
    is_rgb_ = pixels.raster.channels >= 3;
    is_deep_ = pixels.white > 255;
  }

  /// Where a pixel's class is as in the `earlier` mask, it keeps its stored label. So two labels
  /// that the reading merges stay apart in the file.
  [[nodiscard]] std::string encode(const Mask& targets, StoredMask earlier) && {
    legend_ = std::move(earlier.legend);
    std::vector<std::optional<std::uint16_t>> earlier_targets;
    for (const StoredLabel& label : legend_) earlier_targets.push_back(target_of(label));
    const bool has_earlier = earlier.codes.size == targets.size;
    Mask codes = has_earlier ? std::move(earlier.codes) : Mask(targets.size);
    std::map<std::uint16_t, std::uint16_t> code_of;
    for (std::size_t i = 0; i < codes.values.size(); ++i) {
      const std::uint16_t target = targets.values[i];
      if (has_earlier && earlier_targets[codes.values[i]] == target) continue;
      auto known = code_of.find(target);
      if (known == code_of.end()) known = code_of.emplace(target, code_for(target)).first;
      codes.values[i] = known->second;
    }
    return palette_.empty() ? encode_plain(codes) : encode_indexed(codes);
  }

 private:
  [[nodiscard]] std::optional<std::uint16_t> target_of(const StoredLabel& label) const {
    return convention_->reading.target(label);
  }

  std::uint16_t code_for(std::uint16_t target) {
    const auto label = palette_.empty() ? plain_label(target) : indexed_label(target);
    if (!label) {
      refuse("the masks of this data set have no value for ",
             target == ignored ? "unlabelled pixels" : text("class ", target),
             "; give one with `label_map`");
    }
    const Index code = std::ranges::find(legend_, *label) - legend_.begin();
    if (code == std::ssize(legend_)) legend_.push_back(*label);
    return static_cast<std::uint16_t>(code);
  }

  /// A label that the other masks use comes first, unless it may be a grey of their soft edges.
  [[nodiscard]] std::optional<StoredLabel> plain_label(std::uint16_t target) const {
    std::vector<StoredLabel> candidates;
    if (convention_->reading.threshold) candidates = {grey_label(0), grey_label(255)};
    for (const StoredLabel& label : convention_->labels)
      candidates.push_back(label.value < 0 ? label : grey_label(label.value));
    for (const auto& rule : convention_->reading.colors) {
      const int blue = rule.first & 255;
      candidates.push_back({rule.first == blue * 0x010101 ? blue : -1, rule.first});
    }
    for (const auto& rule : convention_->reading.values)
      candidates.push_back(grey_label(rule.first));
    const auto found = std::ranges::find_if(
        candidates, [&](const StoredLabel& label) { return target_of(label) == target; });
    return found == candidates.end() ? std::nullopt : std::optional(*found);
  }

  std::optional<StoredLabel> indexed_label(std::uint16_t target) {
    std::vector<int> indices;
    for (const StoredLabel& label : convention_->labels) indices.push_back(label.value);
    for (int step = 0; step < 256; ++step) indices.push_back((target + step) % 256);
    std::erase_if(indices, [](int index) { return index < 0 || index > 255; });
    for (const int index : indices) {
      const StoredLabel label{index, color_at(index)};
      if (target_of(label) == target) return enter(label);
    }
    // The reading goes by colours, and the palette lacks this one: it takes a spare index.
    const auto& colors = convention_->reading.colors;
    const auto rule =
        std::ranges::find_if(colors, [&](const auto& one) { return one.second == target; });
    const auto spare = std::ranges::find_if(indices, [&](int index) {
      return !convention_->palette_colors.contains(index) && !entered_.contains(index) &&
             std::ranges::count(convention_->labels, index, &StoredLabel::value) == 0;
    });
    if (rule == colors.end() || spare == indices.end()) return std::nullopt;
    return enter({*spare, rule->first});
  }

  /// Where the index is the label, training refuses a colour that has another index in another
  /// mask. Palettes that are padded with black would give such colours.
  [[nodiscard]] int color_at(int index) const {
    const int own = index < std::ssize(palette_) ? palette_[index].hex() : -1;
    std::vector<int> taken;
    for (const auto& rule : convention_->reading.colors) taken.push_back(rule.first);
    if (!taken.empty()) return own >= 0 ? own : free_color(index, taken).hex();
    const std::map<int, int>& known = convention_->palette_colors;
    if (const auto found = known.find(index); found != known.end()) return found->second;
    for (const auto& entry : known) taken.push_back(entry.second);
    for (const int other : entered_) taken.push_back(palette_[other].hex());
    return own >= 0 && std::ranges::count(taken, own) == 0 ? own : free_color(index, taken).hex();
  }

  StoredLabel enter(const StoredLabel& label) {
    palette_.resize(max_of<std::size_t>(palette_.size(), label.value + 1));
    if (label.color >= 0) palette_[label.value] = Color::from_hex(label.color);
    entered_.insert(label.value);
    return label;
  }

  std::string encode_indexed(const Mask& codes) {
    Image indices(codes.size);
    std::ranges::transform(codes.values, indices.values.begin(),
                           [&](std::uint16_t code) { return legend_[code].value; });
    palette_.resize(max_of<std::size_t>(palette_.size(), std::ranges::max(indices.values) + 1));
    return encode_png(indices, palette_);
  }

  [[nodiscard]] std::string encode_plain(const Mask& codes) const {
    const bool has_color = std::ranges::count(legend_, -1, &StoredLabel::value) > 0;
    const bool is_wide = std::ranges::count(legend_, -1, &StoredLabel::color) > 0;
    if (has_color || (is_rgb_ && !is_wide)) {
      Image colors(codes.size, 3);
      for (Index i = 0; i < codes.size.area(); ++i) {
        const Color color = Color::from_hex(legend_[codes.values[i]].color);
        std::ranges::copy(std::array{color.red, color.green, color.blue}, colors.at(0, i));
      }
      return encode_png(colors);
    }
    const auto encode_grey = [&](auto grey) {
      std::ranges::transform(codes.values, grey.values.begin(),
                             [&](std::uint16_t code) { return legend_[code].value; });
      return encode_png(grey);
    };
    return is_deep_ || is_wide ? encode_grey(Mask(codes.size)) : encode_grey(Image(codes.size));
  }

  const MaskConvention* convention_;
  Palette palette_;
  bool is_rgb_ = false;
  bool is_deep_ = false;
  std::vector<StoredLabel> legend_;
  std::set<int> entered_;  ///< The palette's indices that this mask has been given.
};

}  // namespace encoding::detail
