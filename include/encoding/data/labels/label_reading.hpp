#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/sample.hpp"
#include "encoding/io/mask_file.hpp"
#include "encoding/io/text_lines.hpp"

namespace encoding::detail {

/// A label's grey value, or its colour's brightest channel. Negative if it has neither.
inline int brightness(const StoredLabel& label) {
  if (label.value > 255 || label.color < 0) return label.value;
  return std::max({label.color >> 16, label.color >> 8 & 255, label.color & 255});
}

/// The mask in greys, as a threshold sees it. The thousands of colours that JPEG compression makes
/// become at most 256 labels, and do no harm any more.
inline StoredMask in_greys(StoredMask mask) {
  std::map<StoredLabel, std::uint16_t> codes;
  std::vector<std::uint16_t> new_codes;
  StoredMask greys{.codes = std::move(mask.codes), .orientation = mask.orientation};
  for (const StoredLabel& label : mask.legend) {
    const StoredLabel grey = brightness(label) < 0 ? label : grey_label(brightness(label));
    const auto [known, fresh] = codes.try_emplace(grey, static_cast<std::uint16_t>(codes.size()));
    if (fresh) greys.legend.push_back(grey);
    new_codes.push_back(known->second);
  }
  for (std::uint16_t& code : greys.codes.values) code = new_codes[code];
  return greys;
}

/// How the labels that masks store become targets. One reading serves a whole data set.
struct LabelReading {
  Index classes = 0;
  std::map<int, std::uint16_t> values{};
  std::map<int, std::uint16_t> colors{};
  bool ignores_others = false;
  /// Labels of at least this brightness count as 255 and others as 0, unless they are ignored.
  std::optional<int> threshold{};

  /// The values from `first` on are the classes in order.
  static LabelReading counting_from(int first, Index classes) {
    LabelReading reading{classes};
    for (int i = 0; i < classes; ++i) reading.values[first + i] = static_cast<std::uint16_t>(i);
    return reading;
  }

  /// The class of a stored value or colour; none if this rule does not cover it.
  [[nodiscard]] std::optional<std::uint16_t> target(StoredLabel label) const {
    if (threshold && brightness(label) >= 0) {
      const auto own = values.find(brightness(label));
      if (own != values.end() && own->second == ignored) return ignored;
      label = grey_label(brightness(label) >= *threshold ? 255 : 0);
    }
    if (const auto found = colors.find(label.color); found != colors.end()) return found->second;
    if (const auto found = values.find(label.value); found != values.end()) return found->second;
    return ignores_others && label.value >= 0 ? std::optional(ignored) : std::nullopt;
  }

  friend bool operator==(const LabelReading&, const LabelReading&) = default;
};

/// The rule as text for weights to record, such as "classes=11 0..10=0..10 11=ignore 128,0,0=3".
inline std::string to_text(const LabelReading& reading) {
  const auto name = [](int target) { return target == ignored ? "ignore" : text(target); };
  std::string result = text("classes=", reading.classes);
  for (auto next = reading.values.begin(); next != reading.values.end();) {
    const auto [value, target] = *next++;
    int more = 0;
    for (; next != reading.values.end() && next->first == value + more + 1 &&
           next->second == target + more + 1 && next->second != ignored;
         ++next) {
      ++more;
    }
    result += more == 0 ? text(' ', value, '=', name(target))
                        : text(' ', value, "..", value + more, '=', target, "..", target + more);
  }
  for (const auto& [color, target] : reading.colors) {
    result += text(' ', Color::from_hex(color), '=', name(target));
  }
  if (reading.threshold) result += text(" threshold=", *reading.threshold);
  return reading.ignores_others ? result + " others=ignore" : result;
}

/// The colour that three numbers spell, as 0xRRGGBB.
inline std::optional<int> parse_color(const std::vector<std::string_view>& parts) {
  if (parts.size() != 3) return std::nullopt;
  int color = 0;
  for (const std::string_view part : parts) {
    const auto level = parse_number<std::uint8_t>(part);
    if (!level) return std::nullopt;
    color = color << 8 | *level;
  }
  return color;
}

/// The inverse of `to_text`.
inline LabelReading reading_from_text(std::string_view description) {
  const auto check = [&](bool condition) {
    require(condition, "the recorded label reading '", description, "' is damaged");
  };
  const auto number = [&](std::string_view digits) -> int {
    const auto value = parse_number<std::uint16_t>(digits);
    check(value.has_value());
    return value.value_or(0);
  };
  LabelReading reading;
  for (const std::string_view rule : split(description, " ")) {
    const auto sides = split(rule, "=");
    check(sides.size() == 2);
    if (sides[0] == "classes") {
      check(reading.classes == 0);
      reading.classes = number(sides[1]);
    } else if (sides[0] == "threshold") {
      reading.threshold = number(sides[1]);
    } else if (rule == "others=ignore") {
      reading.ignores_others = true;
    } else {
      const bool ignore = sides[1] == "ignore";
      int target = ignore ? ignored : number(split(sides[1], ".").front());
      const auto next_target = [&] {
        check(ignore || target < reading.classes);
        return static_cast<std::uint16_t>(ignore ? target : target++);
      };
      if (const auto color = parse_color(split(sides[0], ","))) {
        reading.colors[*color] = next_target();
        continue;
      }
      const auto ends = split(sides[0], ".");
      for (int value = number(ends.front()), last = number(ends.back()); value <= last; ++value) {
        reading.values[value] = next_target();
      }
    }
  }
  return reading;
}

}  // namespace encoding::detail
