#pragma once

// The files that show a run to people: its report, its events for TensorBoard and its config.

#include <algorithm>
#include <chrono>
#include <ctime>
#include <exception>
#include <filesystem>
#include <functional>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/report/run_report.hpp"
#include "encoding/train/run_folder.hpp"
#include "encoding/train/tensorboard.hpp"

namespace encoding::detail {

/// Curves and events follow from the log and are made anew when a run resumes, so they too have
/// each step once. A file that cannot be written gives one notice, and the run goes on.
class RunMonitor {
 public:
  RunMonitor(const RunFolder& folder, const std::filesystem::path& resumed_from,
             const RunState& state, const RunDescription& description, Progress& progress)
      : folder_(&folder),
        progress_(&progress),
        list_names_(description.list_names),
        identity_(folder.identity()),
        report_(description),
        step_(state.step) {
    describe(description);
    const double start = now() - folder.logged_seconds();
    attempt(events_name, [&] { open_events(start); });
    if (resumed_from.empty()) return;
    attempt("its earlier curves", [&] { replay_log(start); });
    attempt("its last validation", [&] { recall_validation(resumed_from, state.step); });
  }

  void describe(const RunDescription& description) {
    report_.describe(description);
    if (description.config.empty()) return;
    attempt("its config", [&] { folder_->save_config(description.config); });
  }

  /// Takes each line that the log gets.
  void add(const nlohmann::ordered_json& line) {
    record(line, now());
    use_events([&] { events_->flush(); });
  }
  void show_validation(const std::string& summary, const std::string& markup) {
    keep_validation(step_, summary, markup);
  }

  [[nodiscard]] bool report_is_due() const { return report_watch_.seconds() >= 30; }
  void write_report(const std::string& status) {
    attempt("an up-to-date report", [&] {
      const std::time_t time = std::time(nullptr);
      std::tm date{};
      ::localtime_r(&time, &date);
      write_file(folder_->report(),
                 report_.html(text(status, " (", std::put_time(&date, "%F %T %Z"), ')')));
    });
    report_watch_ = {};
  }

 private:
  static constexpr const char* events_name = "events for TensorBoard";

  static double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
  }

  bool attempt(const std::string& what, const std::function<void()>& action) {
    try {
      action();
      return true;
    } catch (const std::exception& error) {
      if (noticed_.insert(what).second) {
        progress_->note(text("notice: the run goes on without ", what, ": ", error.what()));
      }
      return false;
    }
  }
  /// A reader stops at half a record, so nothing is written after a failure.
  void use_events(const std::function<void()>& action) {
    if (events_ && !attempt(events_name, action)) events_.reset();
  }

  // A TensorBoard that is open keeps its place in its file. A resumed run writes the same file
  // again, with records of the same lengths, so that the reader goes on from there.
  void open_events(double start) {
    std::vector<std::filesystem::path> earlier = event_files(folder_->path());
    std::ranges::sort(earlier);
    const std::filesystem::path file =
        folder_->continues() && !earlier.empty()
            ? earlier.back()
            : folder_->path() / text(events_prefix, decimals(now(), 6), events_suffix);
    for (const std::filesystem::path& other : earlier) {
      if (other != file) remove(other);
    }
    events_.emplace(file, start);
  }

  /// The log has no dates, so its steps are taken to have run without a pause until now.
  void replay_log(double time) {
    std::istringstream log(file_bytes(folder_->log()));
    step_ -= folder_->logged_steps();
    for (std::string words; std::getline(log, words);) {
      const auto line = nlohmann::ordered_json::parse(words, nullptr, /*allow_exceptions=*/false);
      if (!line.is_object()) continue;
      time += logged_number(line, "seconds");
      record(line, time);
    }
    use_events([&] { events_->flush(); });
  }

  void keep_validation(Index step, const std::string& summary, const std::string& markup) {
    report_.show_validation(step, summary, markup);
    attempt("a copy of its validation", [&] {
      write_file(folder_->validation(), json_text({{"format", RunFolder::log_format},
                                                   {"run_id", identity_},
                                                   {"step", step},
                                                   {"summary", summary},
                                                   {"html", markup}}));
    });
  }

  /// From beside the checkpoint, or else from this folder: if it is this run's, and not past
  /// `step`.
  void recall_validation(const std::filesystem::path& checkpoint, Index step) {
    const std::filesystem::path own = folder_->validation();
    for (const std::filesystem::path& file : {checkpoint.parent_path() / own.filename(), own}) {
      if (!is_regular_file(file)) continue;
      const auto kept =
          nlohmann::ordered_json::parse(file_bytes(file), nullptr, /*allow_exceptions=*/false);
      if (logged_number(kept, "format") == RunFolder::log_format &&
          kept.at("run_id") == identity_ && kept.at("step").get<Index>() <= step) {
        keep_validation(kept.at("step"), kept.at("summary"), kept.at("html"));
        return;
      }
    }
    std::filesystem::remove(own);
  }

  void record(const nlohmann::ordered_json& line, double time) {
    std::vector<LoggedValue> values;
    collect(line, {}, values);
    const bool is_step = line.contains("step") && line["step"].is_number();
    if (is_step) {
      step_ = line["step"];
      report_.add_step(step_, values);
    } else {
      report_.add_validation(step_, values);
    }
    std::vector<EventFile::Scalar> scalars;
    for (const auto& [key, part, value] : values) {
      scalars.push_back(
          {(is_step ? "train/" : "val/") + key + (part.empty() ? "" : "/") + part, value});
    }
    use_events([&] { events_->add(step_, time, scalars); });
  }

  /// Integers are counts, and not scores.
  void collect(const nlohmann::ordered_json& node, const LoggedValue& place,
               std::vector<LoggedValue>& values) const {
    if (node.is_number_float()) {
      values.push_back({place.key, place.part, node.get<double>()});
    } else if (node.is_object()) {
      for (const auto& item : node.items()) {
        collect(item.value(), {place.key + (place.key.empty() ? "" : "/") + item.key()}, values);
      }
    } else if (node.is_array()) {
      const bool is_named = node.size() == list_names_.size();
      for (std::size_t i = 0; i < node.size(); ++i) {
        collect(node[i], {place.key, place.part + (is_named ? list_names_[i] : text(i))}, values);
      }
    }
  }

  const RunFolder* folder_;
  Progress* progress_;
  std::vector<std::string> list_names_;
  std::string identity_;
  RunReport report_;
  Index step_;
  std::optional<EventFile> events_;
  std::set<std::string> noticed_;
  Stopwatch report_watch_;
};

}  // namespace encoding::detail
