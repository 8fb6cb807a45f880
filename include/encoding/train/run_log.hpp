#pragma once

// Reading a run's log.jsonl.

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/io/file_bytes.hpp"
#include "encoding/train/run_state.hpp"

namespace encoding::detail {

inline constexpr int log_format = 1;

/// 0 if the line of a log has no such number.
inline double logged_number(const nlohmann::ordered_json& line, const char* key) {
  const auto found = line.find(key);
  return found != line.end() && found->is_number() ? found->get<double>() : 0;
}

/// The whole lines that a run had logged at some step.
struct LogSoFar {
  std::size_t bytes = 0;
  Index steps = 0;
  double seconds = 0;
  std::vector<Index> validations;  ///< the step of each
};

/// The log is cut to what this finds, so a read that fails must throw, and not come back short.
inline LogSoFar read_log_until(const std::filesystem::path& file, const RunState& run) {
  LogSoFar found;
  if (!exists(file)) return found;
  std::istringstream lines(file_bytes(file));
  Index step = 0;
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const auto json = nlohmann::ordered_json::parse(line, nullptr, /*allow_exceptions=*/false);
    const double format = logged_number(json, "format");
    require(format <= log_format, file.string(), " has format version ", format,
            ", but this program writes version ", log_format,
            "; use a newer Encoding, or give another `out`");
    const bool is_step = json.contains("step") && json["step"].is_number();
    if (is_step) {
      step = json["step"];
    } else if (step == run.step && run.validation_due) {
      break;
    }
    if (step > run.step) break;
    if (!is_step && json.is_object()) found.validations.push_back(step);
    found.bytes += line.size() + 1;
    found.steps += is_step ? 1 : 0;
    found.seconds += logged_number(json, "seconds");
  }
  return found;
}

}  // namespace encoding::detail
