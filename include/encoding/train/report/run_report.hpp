#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "encoding/train/report/chart.hpp"
#include "encoding/train/report/page.hpp"

namespace encoding {

/// What a run's folder says of it.
struct RunDescription {
  std::string title = "Training run";
  std::string summary{};  ///< a line under the title
  std::string config{};   ///< the content of config.toml, if there is to be one
  /// The names of the places in a validation's lists of scores, such as easy, moderate and hard.
  std::vector<std::string> list_names{};
};

namespace detail {

/// A number of the log that is worth a curve.
struct LoggedValue {
  std::string key;     ///< with its parents', as in car/3d/ap40
  std::string part{};  ///< its place, if the key has a list
  double value = 0;
};

/// The content of report.html.
class RunReport {
 public:
  explicit RunReport(RunDescription description) : description_(std::move(description)) {}

  void describe(RunDescription description) { description_ = std::move(description); }

  void add_step(Index step, const std::vector<LoggedValue>& values) {
    last_step_ = step;
    for (const auto& [key, part, value] : values) {
      if (key == "loss") loss_[""].add(step, value);
      if (key == "lr") rate_[""].add(step, value);
      if (key == "seconds") time_["all"].add(step, value);
      if (key == "data_seconds") time_["for data"].add(step, value);
    }
  }

  void add_validation(Index step, const std::vector<LoggedValue>& values) {
    last_step_ = step;
    for (const LoggedValue& each : values) {
      const auto curves = std::ranges::count(values, each.key, &LoggedValue::key);
      if (std::cmp_greater(curves, Chart::most_curves)) continue;
      auto chart = std::ranges::find(scores_, each.key, &KeyedChart::first);
      if (chart == scores_.end()) chart = scores_.emplace(chart, each.key, Chart());
      chart->second[each.part].add(step, each.value);
    }
  }

  /// `markup` joins the page as it is.
  void show_validation(Index step, const std::string& summary, const std::string& markup) {
    validation_ = text("<section><h2>Validation after step ", step, "</h2><p>",
                       escape_html(summary), "</p>\n", markup, "</section>\n");
  }

  [[nodiscard]] std::string html(const std::string& status) const {
    std::string body = "<p>" + escape_html(status) + "</p><p class=faint>" +
                       escape_html(description_.summary) + "</p>\n<div class=cards>" +
                       loss_.html("Training loss", last_step_);
    for (const auto& [key, chart] : scores_) body += chart.html(title_of(key), last_step_);
    body += rate_.html("Learning rate", last_step_) + time_.html("Seconds a step", last_step_) +
            "</div>\n" + validation_;
    if (!description_.config.empty()) {
      body += "<details><summary>config.toml</summary><pre>" + escape_html(description_.config) +
              "</pre></details>\n";
    }
    return report_page(description_.title, body);
  }

 private:
  using KeyedChart = std::pair<std::string, Chart>;

  static std::string title_of(const std::string& key) {
    static const std::map<std::string, std::string> titles{
        {"iou", "IoU"},
        {"miou", "mIoU"},
        {"class_iou", "IoU without the background"},
        {"pix_acc", "Pixel accuracy"},
        {"top1", "Top-1"},
        {"top5", "Top-5"},
        {"val_loss", "Validation loss"}};
    return titles.contains(key) ? titles.at(key) : key;
  }

  RunDescription description_;
  Index last_step_ = 0;
  Chart loss_;
  Chart rate_;
  Chart time_;
  std::vector<KeyedChart> scores_;
  std::string validation_;
};

}  // namespace detail
}  // namespace encoding
