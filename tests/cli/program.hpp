#pragma once

// Runs the built programs as a user would.

#include <doctest/doctest.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "encoding/io/png.hpp"
#include "encoding/io/safetensors.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// A small network on small crops.
inline const std::string tiny =
    "--model fcn --backbone resnet18 --output-stride 16 --base-size 40 --crop-size 32 ";
inline const std::string train = "$segment train --data-root data --threads 1 " + tiny;

struct Outcome {
  int code = 0;  ///< as a shell gives it
  std::string out;
  std::string err;
  long peak_kilobytes = 0;  ///< of a command that begins with `exec`

  [[nodiscard]] Json json() const { return Json::parse(out); }
};

/// A file of /proc, or nothing once the process is gone, be it in the middle of the reading.
inline std::string about_process(pid_t pid, const char* file) {
  std::ostringstream content;
  content << std::ifstream(detail::text("/proc/", pid, '/', file)).rdbuf();
  return content.str();
}

/// A shell command in the background. `$segment` and its like, `$make_shapes` and `$mpiexec` are
/// the programs.
class Child {
 public:
  Child(const fs::path& folder, const std::string& command) {
    const std::string script =
        "segment=$1/bin/encoding-segment classify=$1/bin/encoding-classify "
        "interact=$1/bin/encoding-interact detect3d=$1/bin/encoding-detect3d "
        "own_model=$1/examples/own_model make_shapes=$1/examples/make_shapes mpiexec=$2; IFS=; "
        "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 CUDA_VISIBLE_DEVICES= "
        "OMPI_MCA_rmaps_base_oversubscribe=1; "
        "cd $3; exec >$4/out 2>$4/err </dev/null; " +
        command;
    const std::vector<const char*> words{"sh",
                                         "-c",
                                         script.c_str(),
                                         "sh",
                                         ENCODING_BUILD_DIR,
                                         ENCODING_MPIEXEC,
                                         folder.c_str(),
                                         streams_.path().c_str(),
                                         nullptr};
    REQUIRE(::posix_spawn(&pid_, "/bin/sh", nullptr, nullptr,
                          const_cast<char* const*>(words.data()), environ) == 0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ == 0) return;
    signal(SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  /// Reaches the program only if the command begins with `exec`.
  void signal(int number) const { ::kill(pid_, number); }

  Outcome wait() {
    int status = 0;
    long peak = 0;
    // The usage that `wait4` gives would include this process's own peak.
    while (::waitpid(pid_, &status, WNOHANG) == 0) {
      const std::string facts = about_process(pid_, "status");
      const std::size_t line = facts.find("VmHWM:");
      if (line != std::string::npos) peak = std::stol(facts.substr(line + 6));
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    pid_ = 0;
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            content_of(streams_ / "out"), content_of(streams_ / "err"), peak};
  }

 private:
  Scratch streams_;
  pid_t pid_ = 0;
};

inline void check_says(const Outcome& outcome, std::initializer_list<std::string> words) {
  for (const std::string& word : words) {
    CHECK_MESSAGE(outcome.err.find(word) != std::string::npos, word, " is not in: ", outcome.err);
  }
}

/// A folder to run commands in.
class Workspace : public Scratch {
 public:
  struct Empty {};
  explicit Workspace(Empty /*tag*/) {}
  /// With a segmentation data set of four classes in `data`.
  /// `shapes` are the counts and the size that make_shapes takes.
  explicit Workspace(const std::string& shapes = "6 3 40") { run("$make_shapes data " + shapes); }

  Outcome expect(int code, const std::string& command,
                 std::initializer_list<std::string> words = {}) const {
    Outcome outcome = Child(path(), command).wait();
    REQUIRE_MESSAGE(outcome.code == code, command, "\n", outcome.err);
    check_says(outcome, words);
    return outcome;
  }
  Outcome run(const std::string& command, std::initializer_list<std::string> words = {}) const {
    return expect(0, command, words);
  }
  /// Exit 2, with these words, and nothing on standard output.
  void refused(const std::string& command, std::initializer_list<std::string> words) const {
    CHECK(expect(2, command, words).out.empty());
  }

  /// A run's whole log lines that have the key, without their times.
  [[nodiscard]] std::vector<Json> log(const std::string& run, const char* key = "epoch") const {
    std::istringstream lines(content_of(path() / run / "log.jsonl"));
    std::vector<Json> found;
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      Json json = Json::parse(line);
      json.erase("seconds");
      json.erase("data_seconds");
      if (json.contains(key)) found.push_back(json);
    }
    return found;
  }
  [[nodiscard]] std::vector<double> losses(const std::string& run) const {
    std::vector<double> all;
    for (const Json& line : log(run, "step")) all.push_back(line["loss"]);
    return all;
  }
  /// A run's config must give its first two steps again, from another folder.
  void check_config_repeats(const std::string& program, const std::string& folder) const {
    run("cd " + folder + "; " + program + " train --config config.toml --max-steps 2 --out again");
    std::vector<Json> steps = log(folder, "step");
    steps.resize(2);
    CHECK(log(folder + "/again", "step") == steps);
  }
  [[nodiscard]] bool report_shows(const std::string& run, const std::string& markup) const {
    return content_of(path() / run / "report.html").find(markup) != std::string::npos;
  }
  void wait_for_a_step(const std::string& run) const {
    for (int tries = 0; log(run).empty(); ++tries) {
      REQUIRE(tries < 60'000);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  [[nodiscard]] StateDict tensors(const std::string& file) const {
    return read_safetensors(path() / file).state;
  }

  /// Adds or replaces a sample whose mask has one value.
  void put(const std::string& name, Size size, std::uint16_t label) const {
    Image image(size, 3);
    for (std::size_t i = 0; i < image.values.size(); ++i) image.values[i] = i * i % 251;
    write_png(path() / "data/images" / name, image);
    write_png(path() / "data/masks" / name, Mask(size, 1, label), voc_palette());
  }
};

inline bool same(const NamedArray& a, const NamedArray& b) {
  return a.name == b.name && a.values == b.values;
}
inline bool same(const StateDict& a, const StateDict& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) { return same(x, y); });
}

/// A workspace with a finished run in `run`, which tests share and leave as it is.
inline const Workspace& trained() {
  static const Workspace space("6 5 40 3");
  if (!fs::exists(space / "run")) space.run(train + "--aux --epochs 3 --lr 0.01 --out run");
  return space;
}
/// Flags for its weights.
inline std::string trained_weights() {
  return " --threads 1 --weights '" + (trained() / "run/checkpoint.safetensors").string() + "' ";
}

}  // namespace encoding::testing
