#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/io/outputs.hpp"
#include "encoding/io/weights/run_flags.hpp"
#include "encoding/train/folder_lock.hpp"
#include "encoding/train/run_backup.hpp"
#include "encoding/train/run_log.hpp"
#include "encoding/train/saved_weights.hpp"

namespace encoding {

struct RunFolderOptions {
  std::filesystem::path path{};
  std::filesystem::path resumed_from{};  ///< the checkpoint, if the run resumes
  /// Whether another run's files, or later steps of this one, may be replaced.
  bool overwrite = false;
  /// Files that the run never replaces, such as the weights that it starts from, and folders that
  /// it never writes into, such as those of its data set.
  std::vector<std::filesystem::path> inputs{};
};

/// The files of one run, held against other runs for as long as this object lives. Nothing in the
/// folder changes before the first line is logged, and weights that are there stay until their
/// replacement is whole. The paths follow a folder that is renamed, and throw if it is deleted.
class RunFolder {
 public:
  static constexpr const char* checkpoint_name = "checkpoint.safetensors";
  static constexpr const char* best_name = "model_best.safetensors";
  static constexpr const char* report_name = "report.html";
  /// The version of the log's keys, which each of its lines has as `format`.
  static constexpr int log_format = detail::log_format;

  /// Refuses a folder with another run's weights, or with later steps of this one. A run that
  /// resumes in its own folder loses the lines that it logged after its checkpoint, since it will
  /// log them again. A run with no identity gets one.
  RunFolder(const RunFolderOptions& options, const RunState& run)
      : inputs_(spared_inputs(options)),
        lock_(options.path),
        identity_(run.identity.empty() ? new_identity() : run.identity),
        step_(run.step) {
    backup().settle(checkpoint_mark());  // A run that was replacing this one has been killed.
    const detail::SavedWeights last(checkpoint());
    const detail::SavedWeights kept(best());
    continues_ = is_own(last, path(), options, run) ||
                 (!last.identity && is_own(kept, path(), options, run));
    if (continues_) {
      const Index reached =
          max_of(last.step.value_or(0), kept.identity == run.identity ? kept.step.value_or(0) : 0);
      replaces_ = reached > run.step;
      detail::require(options.overwrite || !replaces_, path().string(), " has reached step ",
                      reached, ", but ", options.resumed_from.string(), " is of step ", run.step,
                      "; continue with `resume` ", detail::shell_word(checkpoint().native()),
                      ", give another `out`, or go back with `overwrite`");
      earlier_log_ = detail::read_log_until(log(), run);
      has_checkpoint_ = !replaces_ && last.step == run.step;
    } else {
      replaces_ = last.exists || kept.exists;
      detail::require(options.overwrite || !replaces_, path().string(),
                      " holds another run; continue that with `resume` ",
                      detail::shell_word(checkpoint().native()),
                      ", give another `out`, or replace it with `overwrite`");
      if (!options.overwrite) require_no_strangers();
    }
    best_is_stale_ = kept.exists;
    if (!options.resumed_from.empty()) find_best(options, run);
  }
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder() {
    if (!replaces_ || !log_) return;
    log_.reset();
    try {
      backup().settle(checkpoint_mark());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run settles it.
    }
  }

  [[nodiscard]] std::filesystem::path path() const { return lock_.place(); }
  [[nodiscard]] std::filesystem::path checkpoint() const { return path() / checkpoint_name; }
  [[nodiscard]] std::filesystem::path best() const { return path() / best_name; }
  [[nodiscard]] std::filesystem::path log() const { return path() / log_name; }
  [[nodiscard]] std::filesystem::path report() const { return path() / report_name; }
  [[nodiscard]] std::filesystem::path config() const { return path() / "config.toml"; }
  /// The report's tables and pictures, kept for a run that resumes.
  [[nodiscard]] std::filesystem::path validation() const { return path() / ".validation.json"; }

  [[nodiscard]] const std::string& identity() const { return identity_; }
  /// Whether the run goes on from where its own files in this folder stand.
  [[nodiscard]] bool continues() const { return continues_ && !replaces_; }
  /// Whether the folder's checkpoint is the one that the run last saved or resumed.
  [[nodiscard]] bool has_checkpoint() const { return has_checkpoint_ && exists(checkpoint()); }
  /// Whether the run's best weights are in the folder, or will be with the next checkpoint.
  [[nodiscard]] bool has_best() const { return has_best_; }
  [[nodiscard]] std::optional<Index> best_step() const { return best_step_; }
  /// The steps that the log had when the run resumed, and their time.
  [[nodiscard]] Index logged_steps() const { return earlier_log_.steps; }
  [[nodiscard]] double logged_seconds() const { return earlier_log_.seconds; }

  /// Makes the log ready for the run's next line. Whatever writes calls this first.
  void begin() {
    if (log_) return;
    if (replaces_) {
      backup().make({log(), report(), config(), validation()}, checkpoint_mark());
    } else if (!continues_ && is_regular_file(log()) && file_size(log()) > 0) {
      keep_copy(log());  // Its run ended before its first checkpoint.
    }
    log_.reset(std::fopen(log().c_str(), "ae"));
    check(log_ && ::ftruncate(::fileno(log_.get()), static_cast<off_t>(earlier_log_.bytes)) == 0);
    std::error_code absent;
    if (!continues_) remove(validation(), absent);
  }

  /// Adds an object to the log.
  void append(nlohmann::ordered_json line) {
    begin();
    static_cast<void>(path());  // A deleted log would take lines in silence.
    line["format"] = log_format;
    check(std::fputs((detail::json_text(line) + '\n').c_str(), log_.get()) >= 0 &&
          std::fflush(log_.get()) == 0);
  }

  /// The log reaches the disk first, so that it never lacks a step that the checkpoint has.
  void save(LazyCheckpoint content) {
    begin();
    check(::fsync(::fileno(log_.get())) == 0 || errno == EINVAL);
    if (content.run) {
      content.run->identity = identity_;
      step_ = content.run->step;
    }
    write_checkpoint(checkpoint(), content);
    has_checkpoint_ = true;
    if (std::exchange(replaces_, false)) backup().discard();
    if (!best_to_carry_.empty()) {
      Weights weights = read_safetensors(best_to_carry_);
      write_safetensors(best(), weights.state, stamped(std::move(weights.metadata)));
      best_to_carry_.clear();
      best_is_stale_ = false;
    }
    if (best_is_stale_) save_best(std::move(content.weights), std::move(content.metadata));
  }

  /// The weights of the latest checkpoint's step. People share this file, so it does not get the
  /// run's flags, which hold their paths.
  void save_best(LazyStateDict weights, Metadata metadata) {
    metadata.erase(detail::flags_key);
    best_step_ = step_;
    write_checkpoint(best(), {std::move(weights), stamped(std::move(metadata))});
    best_to_carry_.clear();
    best_is_stale_ = false;
    has_best_ = true;
  }

  /// A copy is kept of an earlier file that someone has written or edited. One that is an input of
  /// the run stays in its place, and the content goes to config.used.toml.
  void save_config(const std::string& content) const {
    const auto has_content = [&](const std::filesystem::path& file) {
      return is_regular_file(file) && detail::file_bytes(file) == content;
    };
    if (has_content(config())) return;
    const std::filesystem::path file =
        inputs_.holds(config()) ? path() / "config.used.toml" : config();
    if (is_regular_file(file) && !detail::OutputLedger().lists("configs", file)) keep_copy(file);
    Outputs({.kind = "configs", .overwrite = true}).write(file, [&](const auto& draft) {
      write_file(draft, content);
    });
  }

 private:
  static constexpr const char* log_name = "log.jsonl";

  static detail::ProtectedInputs spared_inputs(const RunFolderOptions& options) {
    detail::ProtectedInputs inputs(options.inputs);
    for (const char* const name : {checkpoint_name, best_name, log_name, report_name}) {
      inputs.require_spared(options.path / name);
    }
    return inputs;
  }

  static std::string new_identity() {
    std::random_device chance;
    return detail::text(std::hex, chance(), chance());
  }

  /// In format 1, all runs made through the library have the same empty identity. There, only the
  /// files beside the checkpoint are known to be the run's.
  static bool is_own(const detail::SavedWeights& file, const std::filesystem::path& folder,
                     const RunFolderOptions& options, const RunState& run) {
    if (options.resumed_from.empty() || file.identity != run.identity) return false;
    return !run.identity.empty() ||
           equivalent(folder, absolute(options.resumed_from).parent_path());
  }

  /// A log or a report that no run wrote is someone's own.
  void require_no_strangers() const {
    for (const auto& [file, sign] :
         {std::pair(log(), R"("format":)"), std::pair(report(), "figure,.card,pre{")}) {
      const std::string content = is_regular_file(file) ? detail::file_bytes(file) : "";
      detail::require(content.empty() || content.find(sign) != std::string::npos, file.string(),
                      " exists, and no run wrote it; give another `out`, or replace it with "
                      "`overwrite`");
    }
  }

  /// Looks in this folder, and then beside the checkpoint, for the best weights up to its step.
  void find_best(const RunFolderOptions& options, const RunState& run) {
    for (const std::filesystem::path& folder :
         {path(), absolute(options.resumed_from).parent_path()}) {
      const detail::SavedWeights found(folder / best_name);
      if (!is_own(found, folder, options, run)) continue;
      const Index latest = detail::SavedWeights(folder / checkpoint_name).step.value_or(run.step);
      if (found.step.value_or(latest) > run.step) continue;
      const bool is_here = equivalent(folder, path());
      if (!is_here && !run.best_score) continue;
      has_best_ = true;
      best_is_stale_ = false;
      best_step_ = found.step ? found.step : best_step_by_log(folder, run);
      if (!is_here || !found.step) best_to_carry_ = folder / best_name;
      return;
    }
  }

  static std::optional<Index> best_step_by_log(const std::filesystem::path& folder,
                                               const RunState& run) {
    const std::vector<Index> steps = detail::read_log_until(folder / log_name, run).validations;
    if (!run.best_score || std::ssize(steps) <= run.validations_since_best) return std::nullopt;
    return steps.rbegin()[run.validations_since_best];
  }

  [[nodiscard]] Metadata stamped(Metadata metadata) const {
    metadata[detail::identity_key] = identity_;
    if (best_step_) metadata[detail::step_key] = detail::text(*best_step_);
    return metadata;
  }

  [[nodiscard]] detail::RunBackup backup() const { return detail::RunBackup(path()); }
  [[nodiscard]] std::string checkpoint_mark() const {
    return detail::SavedWeights(checkpoint()).checksum;
  }

  void check(bool succeeded) const {
    if (succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    throw Error(detail::text("cannot write ", log().string(), ": ", cause));
  }

  /// Keeps a copy of a file as NAME.1.EXTENSION, or under the next number that is free.
  static void keep_copy(const std::filesystem::path& file) {
    for (int number = 1;; ++number) {
      std::filesystem::path copy = file;
      copy.replace_extension(std::to_string(number) + file.extension().string());
      if (copy_file(file, copy, std::filesystem::copy_options::skip_existing)) return;
    }
  }

  detail::ProtectedInputs inputs_;
  detail::FolderLock lock_;
  std::string identity_;
  Index step_;  // of the latest checkpoint
  bool continues_ = false;
  bool replaces_ = false;  // until the first checkpoint has taken the place of other weights
  bool has_checkpoint_ = false;
  bool has_best_ = false;
  bool best_is_stale_ = false;  // the folder's best model is another run's, or of a later step
  std::filesystem::path best_to_carry_;
  std::optional<Index> best_step_;
  detail::LogSoFar earlier_log_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> log_{nullptr, std::fclose};
};

}  // namespace encoding
