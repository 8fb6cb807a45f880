#pragma once

// encoding-classify: its commands and their flags.

#include <utility>

#include "encoding/cli/classify/eval.hpp"
#include "encoding/cli/classify/export.hpp"
#include "encoding/cli/classify/flags.hpp"
#include "encoding/cli/classify/predict.hpp"
#include "encoding/cli/classify/train.hpp"
#include "encoding/cli/command_line.hpp"
#include "encoding/cli/training_flags.hpp"

namespace encoding::detail::program::classify {

class Program {
 public:
  explicit Program(ProgramBackends backends)
      : line_(
            "encoding-classify", "Trains and runs image classifiers.",
            "Examples:\n"
            "  encoding-classify predict --weights timm/resnet50.a1_in1k photo.jpg\n"
            "  encoding-classify train --data-root data --weights timm/resnet18.a1_in1k --out run\n"
            "  encoding-classify eval --weights run/model_best.safetensors --data-root data\n"
            "  encoding-classify train --help",
            std::move(backends)) {
    add_train();
    add_eval();
    add_predict();
    add_export();
  }

  int run(int count, char** arguments) { return line_.run(count, arguments); }

 private:
  void add_train() {
    CLI::App& command = line_.add_command(
        "train", "Train a classifier, or resume or fine-tune one",
        "Examples:\n"
        "  encoding-classify train --data-root data --weights timm/resnet18.a1_in1k --out run\n"
        "  encoding-classify train --resume run/checkpoint.safetensors\n"
        "  encoding-classify train --dataset imagenet --data-root data --model resnest50 \\\n"
        "      --epochs 270 --batch-size 64 --lr 0.025 --warmup-epochs 5 --label-smoothing 0.1 \\\n"
        "      --mixup 0.2 --no-bn-wd --last-gamma --rand-aug --out run");
    train_.training = with_defaults({}, ClassificationPlan::defaults({}));
    add_data_flags(command, train_.task.data);
    add_model_flags(command, train_, train_.task.model);
    add_start_flags(command, train_);
    add_run_flags(command, train_);
    command
        .add_option("--test-batch-size", train_.task.val_batch_size,
                    "Of validation (default: --batch-size)")
        ->check(within(1, 1e6));
    add_schedule_flags(command, train_);
    add_optimizer_flags(command, train_.training);
    add_recipe_flags(command, train_);
    add_training_machine_flags(command, train_);
    command.get_option("--out")->description(
        "The run's folder (default: runs/DATASET/MODEL/CHECKNAME)");
    command.get_option("--batch-size")
        ->default_str("")
        ->description("Images on each rank (default: 128; own data: 16)");
    command.get_option("--epochs")->description("Default: 120; own data: 50");
    command.get_option("--lr")->description(
        "Is multiplied by the ranks (default: 0.1; own data: 0.01 for 16 images)");
    add_train_dist_flags(command, modes_);
    command.callback([this, &command] { run_train(command); });
  }

  void run_train(CLI::App& command) {
    carry_flags_over(command, train_);
    settle_dataset(command, train_.task.data);
    if (command.count("--batch-size") == 0) train_.training.batch_size.reset();
    if (!modes_.any()) {
      line_.start(command, train_, train);
      return;
    }
    if (!train_.training.resume.empty()) train_.weights = train_.training.resume;
    const CommandOptions& common = train_;
    if (modes_.export_name.empty()) {
      eval_ = {common, train_.task.model, train_.task.data};
      eval_.batch_size = train_.task.val_batch_size.value_or(eval_.batch_size);
      line_.start(command, eval_, eval);
    } else {
      export_ = {common, train_.task.model, modes_.export_name + ".pth"};
      line_.start(command, export_, export_model);
    }
  }

  void add_eval() {
    CLI::App& command = line_.add_command(
        "eval", "Score weights on a split of a data set: top-1 and top-5",
        "Examples:\n"
        "  encoding-classify eval --weights run/model_best.safetensors --data-root data --json\n"
        "  encoding-classify eval --weights resnest101.pth --dataset imagenet --crop-size 256");
    add_split_flag(command, eval_.split);
    command.add_option("--batch-size,--test-batch-size", eval_.batch_size, "Images on each rank")
        ->check(within(1, 1e6))
        ->capture_default_str();
    add_data_flags(command, eval_.data);
    add_model_flags(command, eval_, eval_.model);
    command.add_option("--resume", eval_.weights)
        ->type_name("PATH")
        ->group("")
        ->configurable(false);
    add_machine_flags(command, eval_);
    command.callback([this, &command] {
      settle_dataset(command, eval_.data);
      line_.start(command, eval_, eval);
    });
  }

  void add_predict() {
    CLI::App& command = line_.add_command(
        "predict", "Print the likeliest classes of each image",
        "Examples:\n"
        "  encoding-classify predict --weights timm/resnet50.a1_in1k --classes names.txt "
        "photo.jpg\n"
        "  encoding-classify predict --weights run/model_best.safetensors photos --top 1 --json");
    add_images_argument(command, predict_.inputs, predict_.skip_bad);
    command.add_option("--top", predict_.top, "How many classes")
        ->check(within(1, 1e6))
        ->capture_default_str();
    add_path_flag(command, "--classes", predict_.classes,
                  "Class names, one a line (default: the weights', else their numbers)");
    command.add_option("--batch-size", predict_.batch_size, "Images in one pass")
        ->check(within(1, 1e6))
        ->capture_default_str();
    add_image_flags(command, predict_.image);
    add_model_flags(command, predict_, predict_.model);
    add_machine_flags(command, predict_);
    line_.start_on_call(command, predict_, predict);
  }

  void add_export() {
    CLI::App& command = line_.add_export_command(export_.out);
    add_overwrite_flag(command, export_.overwrite);
    add_onnx_flags(command, export_.onnx);
    add_model_flags(command, export_, export_.model);
    add_machine_flags(command, export_);
    line_.start_on_call(command, export_, export_model);
  }

  CommandLine line_;
  TrainOptions train_;
  EvalOptions eval_;
  PredictOptions predict_;
  ExportOptions export_;
  TrainDistModes modes_;
};

}  // namespace encoding::detail::program::classify
