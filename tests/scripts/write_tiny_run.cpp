// Usage: write_tiny_run FOLDER
//
// Writes a run that is paused after step 5 into FOLDER/paused, and an unbroken one into
// FOLDER/whole. Built with a release's headers, it gives the files that later ones must read.

#include "train/tiny_run.hpp"

int main(int count, char** arguments) {
  using encoding::testing::TinyRun;
  if (count != 2) return 2;
  for (const bool pauses : {true, false}) {
    auto options =
        TinyRun::options(std::filesystem::path(arguments[1]) / (pauses ? "paused" : "whole"));
    options.max_steps = pauses ? 5 : 0;
    TinyRun task;
    encoding::run_training(task, {}, options);
  }
  return 0;
}
