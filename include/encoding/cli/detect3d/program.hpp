#pragma once

// encoding-detect3d: its commands and their flags.

#include <utility>

#include "encoding/cli/command_line.hpp"
#include "encoding/cli/detect3d/eval.hpp"
#include "encoding/cli/detect3d/flags.hpp"
#include "encoding/cli/detect3d/predict.hpp"
#include "encoding/cli/detect3d/train.hpp"
#include "encoding/cli/training_flags.hpp"

namespace encoding::detail::program::detect3d {

class Program {
 public:
  explicit Program(ProgramBackends backends)
      : line_("encoding-detect3d",
              "Finds cars in lidar scans with SECOND, and scores them as KITTI does.",
              "Examples:\n"
              "  encoding-detect3d train --data-root kitti --out run\n"
              "  encoding-detect3d eval --weights run/model_best.safetensors --data-root kitti\n"
              "  encoding-detect3d predict --weights run/model_best.safetensors scan.bin --out "
              "results\n"
              "  encoding-detect3d train --help",
              std::move(backends)) {
    // The voxels differ in every batch, so no CUDA graph would run twice.
    train_.machine.graphs = eval_.machine.graphs = predict_.machine.graphs = false;
    add_train();
    add_eval();
    add_predict();
  }

  int run(int count, char** arguments) { return line_.run(count, arguments); }

 private:
  void add_train() {
    CLI::App& command = line_.add_command(
        "train", "Train SECOND to find cars, or resume or fine-tune it",
        "Examples:\n"
        "  encoding-detect3d train --data-root kitti --ranks 8 --out run\n"
        "  encoding-detect3d train --data-root kitti --train-split trainval --no-val --out run\n"
        "  encoding-detect3d train --resume run/checkpoint.safetensors");
    train_.training = with_defaults({}, DetectionPlan::defaults());
    add_data_flags(command, train_.task.data);
    command.add_flag("!--no-augment", train_.task.augment, "Train on the scans as they are");
    add_model_flags(command, train_, train_.task.model, train_.task.max_voxels,
                    "In a training scan (default: the weights', else 20000)");
    add_start_flags(command, train_);
    add_run_flags(command, train_);
    command.add_option("--val-split", train_.task.val_split, "The split to validate on")
        ->capture_default_str();
    add_schedule_flags(command, train_);
    add_optimizer_flags(command, train_.training);
    command
        .add_option("--bn-momentum", train_.task.norm_momentum,
                    "A batch's share in the running statistics, from step 10 / this on")
        ->check(within(0, 1))
        ->capture_default_str();
    add_machine_flags(command, train_);
    remove_flags(command,
                 {"--pretrained", "--lr-scheduler", "--lr-step", "--min-lr", "--warmup-epochs",
                  "--warmup-steps", "--optimizer", "--momentum", "--no-graphs"});
    command.get_option("--out")->description(
        "The run's folder (default: runs/kitti/second/CHECKNAME)");
    command.get_option("--batch-size")->description("Scans on each rank");
    command.get_option("--epochs")->description("Default: 60");
    command.get_option("--lr")->description(
        "The cycle's peak; it is multiplied by the ranks (default: 0.003 on any number)");
    command.get_option("--weight-decay")->description("AdamW's (default: 0.01)");
    command.get_option("--clip-norm")->default_str("35");
    line_.start_on_call(command, train_, train);
  }

  void add_eval() {
    CLI::App& command = line_.add_command(
        "eval", "Score weights, or result files, as KITTI's benchmark does",
        "Examples:\n"
        "  encoding-detect3d eval --weights run/model_best.safetensors --data-root kitti\n"
        "  encoding-detect3d eval --results results --data-root kitti --split val --json");
    add_split_flag(command, eval_.split);
    CLI::Option* const results = add_path_flag(command, "--results", eval_.results,
                                               "Score this folder's ID.txt, with no model");
    add_path_flag(command, "--out", eval_.out, "Write the model's result files here")
        ->excludes(results);
    add_overwrite_flag(command, eval_.overwrite);
    add_data_flags(command, eval_.data);
    command.get_option("--data-root")->required();
    add_model_flags(command, eval_, eval_.model);
    for (const char* const name : {"--weights", "--range", "--max-voxels", "--min-score", "--nms",
                                   "--nms-iou", "--max-boxes"}) {
      results->excludes(name);
    }
    add_machine_flags(command, eval_);
    remove_flags(command, {"--no-graphs"});
    line_.start_on_call(command, eval_, eval);
  }

  void add_predict() {
    CLI::App& command = line_.add_command(
        "predict", "Write a result file and a bird's-eye picture for each scan",
        "Examples:\n"
        "  encoding-detect3d predict --weights FILE kitti/training/velodyne/000008.bin --out "
        "results\n"
        "  encoding-detect3d predict --weights FILE --data-root kitti --split test --out results");
    command.add_option("scans", predict_.scans, "NAME.bin or NAME.npy files, or folders of them")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add_path_flag(command, "--out", predict_.out, "The folder for NAME.txt and NAME.png")
        ->required();
    add_overwrite_flag(command, predict_.overwrite);
    command.add_flag("!--no-pictures", predict_.pictures, "Write only the result files");
    add_data_flags(command, predict_.data);
    command.add_option("--split", predict_.split, "The split of --data-root")
        ->needs("--data-root")
        ->capture_default_str();
    add_path_flag(command, "--calib", predict_.calibration,
                  "One calibration for all scans: a file, or a raw recording's folder with "
                  "calib_cam_to_cam.txt (default: where KITTI has each one's)");
    add_size_flag(command, "--image-size", predict_.image_size,
                  "The camera's, for a scan with no image in KITTI's layout");
    add_model_flags(command, predict_, predict_.model);
    command.get_option("--weights")->required();
    add_machine_flags(command, predict_);
    remove_flags(command, {"--no-graphs"});
    line_.start_on_call(command, predict_, predict);
  }

  CommandLine line_;
  TrainOptions train_;
  EvalOptions eval_;
  PredictOptions predict_;
};

}  // namespace encoding::detail::program::detect3d
