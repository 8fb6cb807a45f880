#pragma once

#include <map>
#include <string>
#include <string_view>

#include "encoding/cli/segment/flags.hpp"

namespace encoding::detail::program::segment {

inline void add_loss_flags(CLI::App& app, SegmentationTask& options) {
  SegmentationLossOptions& loss = options.loss;
  CrossEntropyOptions& pixels = loss.cross_entropy;
  app.option_defaults()->group("Loss");
  const auto add = [&](const char* name, auto& target, double most, const char* help) {
    app.add_option(name, target, help)->check(within(0, most))->capture_default_str();
  };
  add("--aux-weight", loss.aux_weight, 1e6, "Of the auxiliary head's loss");
  add("--se-weight", loss.se_weight, 1e6, "Of the SE loss");
  add("--ce-weight", loss.cross_entropy_weight, 1e6, "Of the cross-entropy");
  add("--dice-weight", loss.dice_weight, 1e6, "Of the Dice loss");
  add("--lovasz-weight", loss.lovasz_weight, 1e6, "Of the Lovasz loss");
  add("--focal-gamma", pixels.focal_gamma, 100, "Makes the cross-entropy a focal loss; 2 is usual");
  add("--label-smoothing", pixels.label_smoothing, 1, "The share of a label that all classes get");
  add("--ohem-min-kept", pixels.ohem_min_kept, 1e9,
      "Train on hard pixels, at least so many an image");
  add("--ohem-threshold", pixels.ohem_threshold, 1, "The probability under which a pixel is hard");
  app.add_flag("--mean-over-all-pixels", pixels.mean_over_all_pixels,
               "Divide by ignored pixels too, as mmsegmentation does");
  const auto set_weights = [&options](const std::string& text) {
    if (text == "none") return;
    const std::map<std::string, ClassBalance> rules{
        {"median", ClassBalance::median}, {"log", ClassBalance::log}, {"mild", ClassBalance::mild}};
    if (rules.contains(text)) {
      options.class_balance = rules.at(text);
      return;
    }
    for (const std::string_view word : split(text, ",")) {
      const std::string number(trimmed(word));
      if (const std::string problem = at_least(0)(number); !problem.empty()) {
        throw CLI::ValidationError(
            "--class-weights", problem + suggestion(text, {"median", "log", "mild", "none"},
                                                    "; write 1,2.5,1, median, log, mild or none"));
      }
      options.class_weights.push_back(static_cast<float>(decimal_number(number).value()));
    }
  };
  app.add_option_function<std::string>("--class-weights", set_weights,
                                       "One for each class, as 1,2.5,1; median, log or mild, to "
                                       "compute them from the data; or none");
}

}  // namespace encoding::detail::program::segment
