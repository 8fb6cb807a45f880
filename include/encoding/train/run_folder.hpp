#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <system_error>
#include <utility>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/train/checkpoint.hpp"
#include "encoding/train/run_flags.hpp"

namespace encoding {
namespace detail {

/// 0 if the line of a log has no such number.
inline double logged_number(const nlohmann::ordered_json& line, const char* key) {
  const auto found = line.find(key);
  return found != line.end() && found->is_number() ? found->get<double>() : 0;
}

}  // namespace detail

struct RunFolderOptions {
  std::filesystem::path path;
  std::filesystem::path resumed_from;  ///< the checkpoint, if the run resumes
  bool overwrite = false;              ///< whether another run's files may be replaced
};

/// The files of one run, held against other runs for as long as this object lives.
class RunFolder {
 public:
  static constexpr const char* checkpoint_name = "checkpoint.safetensors";
  static constexpr const char* best_name = "model_best.safetensors";
  static constexpr const char* report_name = "report.html";
  /// The version of the log's keys, which each of its lines has as `format`.
  static constexpr int log_format = 1;

  /// Refuses a folder with another run's weights. A run that resumes in its own folder loses the
  /// lines that it logged after its checkpoint, since it will log them again.
  RunFolder(const RunFolderOptions& options, const RunState& run)
      : path_(options.path), identity_(run.identity) {
    namespace fs = std::filesystem;
    std::error_code error;
    fs::create_directories(path_, error);
    detail::require(!error, "cannot make the folder ", path_.string(), ": ", error.message(),
                    "; give another --out");
    lock();
    const bool has_weights = fs::exists(checkpoint()) || fs::exists(best());
    const bool resumes = !options.resumed_from.empty();
    if (resumes && (is_own(checkpoint()) || is_own(best()))) {
      check(::ftruncate(::fileno(log_.get()), measure_log(run)) == 0);
      return;
    }
    detail::require(options.overwrite || !has_weights, path_.string(),
                    " holds another run; continue that with --resume ", checkpoint().string(),
                    ", give another --out, or replace it with --overwrite");
    fs::remove(checkpoint());
    fs::remove(best());
    fs::remove(validation(), error);
    if (!options.overwrite && fs::file_size(log()) > 0) keep_copy(log());  // It has no checkpoint.
    check(::ftruncate(::fileno(log_.get()), 0) == 0);
    const fs::path earlier_best = options.resumed_from.parent_path() / best().filename();
    if (resumes && run.best_score && is_own(earlier_best)) {
      const Weights weights = read_safetensors(earlier_best);
      write_safetensors(best(), weights.state, weights.metadata);
    }
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path checkpoint() const { return path_ / checkpoint_name; }
  [[nodiscard]] std::filesystem::path best() const { return path_ / best_name; }
  [[nodiscard]] std::filesystem::path log() const { return path_ / "log.jsonl"; }
  [[nodiscard]] std::filesystem::path report() const { return path_ / report_name; }
  [[nodiscard]] std::filesystem::path config() const { return path_ / "config.toml"; }
  /// The report's tables and pictures, kept for a run that resumes.
  [[nodiscard]] std::filesystem::path validation() const { return path_ / ".validation.json"; }
  /// The steps that the log had when the run resumed, and their time.
  [[nodiscard]] Index logged_steps() const { return logged_steps_; }
  [[nodiscard]] double logged_seconds() const { return logged_seconds_; }

  /// Adds an object to the log.
  void append(nlohmann::ordered_json line) {
    line["format"] = log_format;
    check(std::fputs((detail::json_text(line) + '\n').c_str(), log_.get()) >= 0 &&
          std::fflush(log_.get()) == 0);
  }

  /// The log reaches the disk first, so that it never lacks a step that the checkpoint has.
  void save(LazyCheckpoint content) {
    check(::fsync(::fileno(log_.get())) == 0 || errno == EINVAL);
    write_checkpoint(checkpoint(), std::move(content));
  }
  void save_best(LazyStateDict weights, Metadata metadata) const {
    metadata.erase(detail::flags_key);
    metadata[detail::identity_key] = identity_;
    write_checkpoint(best(), {std::move(weights), std::move(metadata)});
  }
  /// An earlier file with another first line is someone's own, and a copy of it is kept.
  void save_config(const std::string& content) const {
    if (is_regular_file(config()) &&
        !detail::file_bytes(config()).starts_with(content.substr(0, content.find('\n')))) {
      keep_copy(config());
    }
    write_file(config(), content);
  }

 private:
  void check(bool succeeded) const {
    if (succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    throw Error(detail::text("cannot write ", log().string(), ": ", cause));
  }

  // The system drops the lock however the process ends. Some file systems have none to give.
  void lock() {
    log_.reset(std::fopen(log().c_str(), "ae"));
    check(log_ != nullptr);
    const bool taken = ::flock(::fileno(log_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EAGAIN;
    detail::require(!taken, "another run is writing to ", path_.string(), "; give another --out");
  }

  [[nodiscard]] bool is_own(const std::filesystem::path& file) const {
    try {
      const auto owner = detail::peek_metadata(file).extract(detail::identity_key);
      return owner && owner.mapped() == identity_;
    } catch (const InputError&) {
      return false;
    }
  }

  /// The length of the whole lines that the run had logged when it stood at `run`.
  [[nodiscard]] off_t measure_log(const RunState& run) {
    std::ifstream file(log(), std::ios::binary);
    off_t length = 0;
    Index step = 0;
    for (std::string line; std::getline(file, line) && !file.eof();) {
      const auto json = nlohmann::ordered_json::parse(line, nullptr, /*allow_exceptions=*/false);
      const double format = detail::logged_number(json, "format");
      detail::require(format <= log_format, log().string(), " has format version ", format,
                      ", but this program writes version ", log_format,
                      "; use a newer Encoding, or give another --out");
      const bool is_step = json.contains("step") && json["step"].is_number();
      if (is_step) {
        step = json["step"];
      } else if (step == run.step && run.validation_due) {
        break;
      }
      if (step > run.step) break;
      length += std::ssize(line) + 1;
      logged_steps_ += is_step ? 1 : 0;
      logged_seconds_ += detail::logged_number(json, "seconds");
    }
    return length;
  }

  /// As NAME.1.EXTENSION, or the next number that is free.
  static void keep_copy(const std::filesystem::path& file) {
    for (int number = 1;; ++number) {
      std::filesystem::path copy = file;
      copy.replace_extension(std::to_string(number) + file.extension().string());
      if (copy_file(file, copy, std::filesystem::copy_options::skip_existing)) return;
    }
  }

  std::filesystem::path path_;
  std::string identity_;
  Index logged_steps_ = 0;
  double logged_seconds_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> log_{nullptr, std::fclose};
};

}  // namespace encoding
