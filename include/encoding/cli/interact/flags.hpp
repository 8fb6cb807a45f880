#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/cli/common_flags.hpp"
#include "encoding/cli/dataset_flags.hpp"
#include "encoding/cli/interact/options.hpp"

namespace encoding::detail::program::interact {

inline void add_model_flags(CLI::App& app, CommandOptions& command, FbrsChoice& options) {
  add_weights_flag(app, command);
  app.add_option("--backbone", options.backbone,
                 "A ResNet, ResNeXt or ResNeSt (default: the weights', else resnet34)")
      ->transform(one_of(backbone_names()));
  app.add_option("--output-stride", options.output_stride, "Default: the weights', else 8")
      ->check(CLI::IsMember({8, 16, 32}));
}

inline void add_data_flags(CLI::App& app, DataOptions& options) {
  std::vector<std::string> layouts = object_layouts();
  layouts.insert(layouts.begin(), "auto");
  add_dataset_flags(app, options, layouts, "The layout");
  app.get_option("--data-root")->default_str("");
  add_exif_flag(app, options.image);
  app.option_defaults()->group("Masks of the layout folder");
  add_mask_flags(app, options);
}

inline void add_clicking_flags(CLI::App& app, ClickingOptions& command) {
  add_model_flags(app, command, command.model);
  app.get_option("--weights")
      ->description("SAM or f-BRS: a file, or a name on the hub (default: facebook/sam-vit-base)");
  ClickPredictorOptions& options = command.clicking;
  app.option_defaults()->group("Prediction with f-BRS");
  add_choice<Refinement, Refinement>(app, "--mode", options.refinement,
                                     {{"nobrs", Refinement::none},
                                      {"f-brs-a", Refinement::fbrs_a},
                                      {"f-brs-b", Refinement::fbrs_b},
                                      {"f-brs-c", Refinement::fbrs_c},
                                      {"rgb-brs", Refinement::rgb},
                                      {"distmap-brs", Refinement::distance_maps}},
                                     "The refinement after each click")
      ->default_str("f-brs-b");
  app.add_flag("!--no-flip", options.flip, "Leave out the mirror image: half the time");
  app.add_option("--zoom-size", options.zoom.size,
                 "The longer side of the zoom; 0 for none (eval on DAVIS: 600)")
      ->check(within(0, 1e4))
      ->capture_default_str();
  app.add_option("--max-size", options.max_size,
                 "The most that a whole image's longer side may be; 0 for any")
      ->check(within(0, 1e6))
      ->capture_default_str();
  app.add_option("--network-clicks", options.network_clicks,
                 "How many clicks the network sees (default: the mode's)")
      ->check(within(1, 1e6));
  app.option_defaults()->group("Prediction");
  app.add_option("--threshold", options.threshold,
                 "The probability above which a pixel is the object's (default: 0.5; f-BRS 0.49)")
      ->check(within(0.001, 0.999));
  add_machine_flags(app, command);
}

/// Both kinds of click go into one list, in the order of the command line.
inline CLI::Option* add_click_flag(CLI::App& app, const std::string& name, bool positive,
                                   Clicks& clicks, const std::string& help) {
  const auto add = [&clicks, name, positive](const std::string& word) {
    const std::vector<std::string_view> parts = split(word, ",");
    const std::optional<double> x = parse_number<double>(parts.front());
    const std::optional<double> y = parse_number<double>(parts.back());
    if (parts.size() != 2 || !x || !y)
      throw CLI::ValidationError(name, "'" + word + "' is no point; write X,Y in pixels");
    clicks.push_back({*x, *y, positive});
  };
  return app.add_option_function<std::string>(name, add, help)
      ->type_name("X,Y")
      ->trigger_on_parse();
}

inline void add_box_flag(CLI::App& app, std::optional<PixelBox>& box) {
  const auto set = [&box](const std::string& word) {
    std::vector<Index> sides;
    for (const std::string_view part : split(word, ","))
      sides.push_back(std::clamp<Index>(parse_number(part).value_or(-1), -1, max_pixels));
    if (sides.size() != 4 || std::ranges::min(sides) < 0 || sides[2] < sides[0] ||
        sides[3] < sides[1]) {
      throw CLI::ValidationError(
          "--box", "'" + word + "' is no box; write LEFT,TOP,RIGHT,BOTTOM in whole pixels");
    }
    box = {sides[1], sides[0], {sides[3] - sides[1] + 1, sides[2] - sides[0] + 1}};
  };
  app.add_option_function<std::string>("--box", set, "SAM: the object's outermost pixels")
      ->type_name("L,T,R,B");
}

}  // namespace encoding::detail::program::interact
