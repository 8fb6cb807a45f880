#pragma once

// What the page says of one object.

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "encoding/cli/output.hpp"
#include "encoding/interactive/click_checks.hpp"

namespace encoding::detail::program::interact {

struct ObjectPrompt {
  Clicks clicks{};
  std::optional<PixelBox> box{};
  std::optional<PixelBox> view{};  ///< What was visible when the object was begun.
};

/// Refuses what does not lie in a picture of that size.
inline ObjectPrompt parse_prompt(const std::string& body, Size picture) {
  ObjectPrompt prompt;
  try {
    const Json json = Json::parse(body);
    for (const Json& click : json.value("clicks", Json::array())) {
      prompt.clicks.push_back({click.at("x").get<double>(), click.at("y").get<double>(),
                               click.at("positive").get<bool>()});
      require_click_inside(prompt.clicks.back(), picture);
    }
    const auto box = [&](const char* name) -> std::optional<PixelBox> {
      if (json.value(name, Json()).is_null()) return std::nullopt;
      const auto [left, top, right, bottom] = json[name].get<std::array<std::int32_t, 4>>();
      const PixelBox own{top, left, {Index{bottom} - top + 1, Index{right} - left + 1}};
      require_box_inside(own, picture);
      return own;
    };
    prompt.box = box("box");
    prompt.view = box("view");
  } catch (const Json::exception& error) {
    refuse("a prompt is {clicks: [{x, y, positive}], box, view}: ", error.what());
  }
  require(prompt.clicks.size() <= 1000, "an object takes at most 1000 clicks");
  return prompt;
}

}  // namespace encoding::detail::program::interact
