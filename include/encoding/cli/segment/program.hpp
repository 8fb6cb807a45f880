#pragma once

// encoding-segment: its commands and their flags.

#include <utility>

#include "encoding/cli/segment/check.hpp"
#include "encoding/cli/segment/eval.hpp"
#include "encoding/cli/segment/export.hpp"
#include "encoding/cli/segment/loss_flags.hpp"
#include "encoding/cli/segment/predict.hpp"
#include "encoding/cli/segment/recipe/follow.hpp"
#include "encoding/cli/segment/train.hpp"
#include "encoding/cli/training_flags.hpp"

namespace encoding::detail::program::segment {

class Program {
 public:
  explicit Program(ProgramBackends backends)
      : line_("encoding-segment", "Trains and runs semantic segmentation networks.",
              "Examples:\n"
              "  encoding-segment check --data-root data\n"
              "  encoding-segment train --data-root data --out run\n"
              "  encoding-segment eval --weights run/model_best.safetensors --data-root data\n"
              "  encoding-segment predict --weights run/model_best.safetensors photos --out "
              "predictions\n"
              "  encoding-segment train --help",
              std::move(backends)) {
    add_train();
    add_eval();
    add_predict();
    add_export();
    add_check_command(line_);
  }

  int run(int count, char** arguments) { return line_.run(count, arguments); }

 private:
  void add_train() {
    CLI::App& command = line_.add_command(
        "train", "Train a network, or resume or fine-tune one",
        "On own data, with no model named, a recipe chooses the defaults and prints them.\n\n"
        "Examples:\n"
        "  encoding-segment train --data-root data --minutes 5 --out run\n"
        "  encoding-segment train --data-root data --model deeplab --backbone resnet18 \\\n"
        "      --pretrained imagenet --batch-size 8 --out run\n"
        "  encoding-segment train --resume run/checkpoint.safetensors\n"
        "  mpirun -n 3 encoding-segment train --dataset coco --data-root data \\\n"
        "      --model deeplab --backbone resnest50 --aux --out run");
    train_.training = with_defaults({});
    add_data_flags(command, train_.task.data);
    add_model_flags(command, train_, train_.task.model, line_.catalog());
    add_switch(command, "--recipe,!--no-recipe", train_.recipe,
               "Choose all that is not given from the data (default: on own data, with no model or "
               "weights named, or with unet)");
    add_start_flags(command, train_);
    add_feature_cache_flags(command, train_);
    add_run_flags(command, train_);
    command
        .add_option("--val-samples", train_.task.val_samples,
                    "Validate on only so many pictures, evenly spaced")
        ->check(at_least(1));
    command.add_flag("--val-whole", train_.task.val_whole,
                     "Validate a benchmark on whole images, as own data always is");
    add_choice<BestBy, BestBy>(
        command, "--best-by", train_.task.best_by,
        {{"accuracy-and-miou", BestBy::accuracy_and_miou}, {"class-iou", BestBy::class_iou}},
        "The score that chooses the best weights; class-iou leaves the background out");
    add_schedule_flags(command, train_);
    add_time_flags(command, train_.training);
    add_optimizer_flags(command, train_.training);
    add_loss_flags(command, train_.task);
    add_augment_flags(command, train_.task.augment);
    add_training_machine_flags(command, train_);
    add_train_dist_flags(command, modes_);
    command.add_flag("--test-val");
    for (const char* const name : {"--test-batch-size", "--test-folder"}) command.add_option(name);
    command.callback([this, &command] { run_train(command); });
  }

  void run_train(CLI::App& command) {
    carry_flags_over(command, train_);
    settle_dataset(command, train_.task.model, train_.task.data);
    if (!train_.task.model.zoo.empty()) {
      const ZooEntry entry = zoo_entry(train_.task.model.zoo);
      if (command.count("--base-size") == 0) train_.task.augment.base_size = entry.base_size;
      if (command.count("--crop-size") == 0)
        train_.task.augment.crop = {entry.crop_size, entry.crop_size};
    }
    if (!modes_.any()) {
      line_.start(command, train_, [&](TrainOptions& options, const ProgramProcess& process) {
        follow_recipe(command, options, line_.configured(), process);
        require_flags_of_pipeline(command, options.task.augment);
        return train(options, process);
      });
      return;
    }
    if (!train_.training.resume.empty()) train_.weights = train_.training.resume;
    const CommandOptions& common = train_;
    if (modes_.export_name.empty()) {
      eval_ = {
          common, train_.task.model, train_.task.data, "val", {.crop = train_.task.augment.crop},
          true};
      line_.start(command, eval_, eval);
    } else {
      export_ = {common, train_.task.model, modes_.export_name + ".pth"};
      line_.start(command, export_, export_model);
    }
  }

  void add_eval() {
    CLI::App& command = line_.add_command(
        "eval", "Score weights on a split of a data set",
        "Examples:\n"
        "  encoding-segment eval --weights run/model_best.safetensors --data-root data --json\n"
        "  encoding-segment eval --weights deeplab.pth --model deeplab --backbone resnest50 \\\n"
        "      --dataset ade20k --data-root data --multi-scale");
    add_split_flag(command, eval_.split);
    command.add_flag("--confusion", eval_.confusion, "Print the confusion matrix too");
    add_path_flag(command, "--out", eval_.out, "Write masks here, with the benchmark's own ids");
    add_overwrite_flag(command, eval_.overwrite);
    add_data_flags(command, eval_.data);
    add_model_flags(command, eval_, eval_.model, line_.catalog());
    command.add_option("--resume", eval_.weights)
        ->type_name("PATH")
        ->group("")
        ->configurable(false);
    add_protocol_flags(command, eval_.protocol);
    CLI::Option* const crop = command.add_flag("--center-crop", eval_.center_crop,
                                               "Score centre crops, as train does on a benchmark");
    for (const char* const other :
         {"--scales", "--flip", "--multi-scale", "--tile", "--native-size", "--out"}) {
      crop->excludes(other);
    }
    command.option_defaults()->group("Norm statistics");
    command.add_flag("--acc-bn", eval_.accumulate_norms,
                     "First average them over training batches");
    command.add_option("--acc-bn-batches", eval_.norm_batches, "How many")
        ->check(within(1, 1e6))
        ->capture_default_str();
    command.add_option("--batch-size", eval_.batch_size, "Of those batches, on each rank")
        ->check(within(1, 1e6))
        ->capture_default_str();
    command.add_option("--train-split", eval_.train_split, "Their split")->capture_default_str();
    add_machine_flags(command, eval_);
    command.callback([this, &command] {
      settle_dataset(command, eval_.model, eval_.data);
      line_.start(command, eval_, eval);
    });
  }

  void add_predict() {
    CLI::App& command = line_.add_command(
        "predict", "Write a mask for each image",
        "Examples:\n"
        "  encoding-segment predict --weights run/model_best.safetensors photos --out predictions\n"
        "  encoding-segment predict --weights run/model_best.safetensors aerial.tif \\\n"
        "      --tile 1024 --overlay --out predictions");
    add_images_argument(command, predict_.inputs, predict_.skip_bad);
    add_path_flag(command, "--out", predict_.out,
                  "The folder for NAME.png, or for a GeoTIFF, NAME.tif")
        ->required();
    add_overwrite_flag(command, predict_.overwrite);
    command.add_flag("--logits", predict_.logits, "Add NAME.npy: classes x height x width");
    command.add_flag("--overlay", predict_.overlay, "Add NAME.overlay.png, to look at");
    command.add_flag("--confidence", predict_.confidence,
                     "Add NAME.confidence.png: the class's probability, with 255 for 1");
    command.add_flag("--polygons", predict_.polygons,
                     "Add polygons.json: each object's outline, class and area, as COCO JSON; for "
                     "a GeoTIFF, also NAME.geojson");
    command.add_flag("--submission", predict_.submission, "Write the benchmark's ids, not classes");
    add_band_flags(command, predict_.image);
    add_model_flags(command, predict_, predict_.model, line_.catalog());
    add_protocol_flags(command, predict_.protocol);
    command.get_option("--scales")->allow_extra_args(false);
    add_machine_flags(command, predict_);
    line_.start_on_call(command, predict_, predict);
  }

  void add_export() {
    CLI::App& command = line_.add_export_command(export_.out);
    add_overwrite_flag(command, export_.overwrite);
    add_onnx_flags(command, export_.onnx);
    add_model_flags(command, export_, export_.model, line_.catalog());
    add_machine_flags(command, export_);
    line_.start_on_call(command, export_, export_model);
  }

  CommandLine line_;
  TrainOptions train_;
  EvalOptions eval_;
  PredictFilesOptions predict_;
  ExportOptions export_;
  TrainDistModes modes_;
};

}  // namespace encoding::detail::program::segment
