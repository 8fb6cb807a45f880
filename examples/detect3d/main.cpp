// encoding-detect3d: the command line, and which command it runs.

#include <bit>
#include <optional>
#include <string>

#include "common/command_line.hpp"
#include "common/flags.hpp"
#include "common/numbers.hpp"
#include "detect3d/commands.hpp"
#include "encoding/detection/detector_card.hpp"
#include "encoding/io/text_lines.hpp"

namespace detect3d {
namespace {

PointRange parse_range(const std::string& text) {
  const auto parts = detail::split(text, ",");
  detail::RangeBounds bounds{};
  try {
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      detail::require(parts.size() == bounds.size(), "it must be six numbers");
      const std::optional<double> number = decimal_number(parts[i]);
      detail::require(number.has_value(), "'", parts[i], "' is no decimal number");
      bounds[i] = static_cast<float>(*number);
    }
    const auto range = std::bit_cast<PointRange>(bounds);
    static_cast<void>(SecondOptions{{range}}.encoded_grid());
    return range;
  } catch (const InputError& error) {
    throw CLI::ValidationError("--range", "'" + text + "': " + error.what());
  }
}

void add_data_flags(CLI::App& app, DataOptions& data) {
  app.option_defaults()->group("Data");
  add_path_flag(app, "--data-root", data.root, "KITTI's folder, with training/ and ImageSets/");
  app.add_option("--point-dims", data.point_dimensions,
                 "The values of a point in a .bin scan (default: the weights', else 4)")
      ->check(within(3, 64));
  app.add_option("--reflectance-scale", data.reflectance_scale,
                 "Divides the reflectance (default: the weights', else 1 or 255 by the values)")
      ->check(within(1e-6, 1e12));
}

void add_model_flags(CLI::App& app, CommandOptions& options, ModelOptions& model,
                     std::optional<Index>& max_voxels, const std::string& voxels_help) {
  add_weights_flag(app, options);
  app.add_option_function<std::string>(
         "--range", [&model](const std::string& text) { model.range = parse_range(text); },
         "Low, then high x,y,z in metres (default: the weights', else 0,-40,-3,70.4,40,1)")
      ->type_name("X,Y,Z,X,Y,Z");
  app.add_option("--max-voxels", max_voxels, voxels_help)->check(within(1, 1e8));
  DecodeOptions& decode = model.decode;
  app.option_defaults()->group("Boxes");
  app.add_option("--min-score", decode.min_score, "The least that a box must have")
      ->check(within(0, 1))
      ->capture_default_str();
  add_choice<std::optional<ScoreDecay>, std::optional<ScoreDecay>>(
      app, "--nms", decode.soft_nms,
      {{"greedy", std::nullopt},
       {"linear", ScoreDecay::linear},
       {"gaussian", ScoreDecay::gaussian}},
      "Drop boxes that meet a better one, or lower their scores by soft-NMS")
      ->default_str("greedy");
  app.add_option("--nms-iou", decode.nms_threshold, "Where greedy and linear suppression begin")
      ->check(within(0, 1))
      ->capture_default_str();
  app.add_option("--max-boxes", decode.max_boxes, "In a scan")
      ->check(within(1, 1000))
      ->capture_default_str();
}

/// For the commands that only detect.
void add_model_flags(CLI::App& app, CommandOptions& options, ModelOptions& model) {
  add_model_flags(app, options, model, model.decode.max_voxels,
                  "Use only a scan's first voxels (default: all)");
}

/// Takes out the shared flags that mean nothing here.
void remove_flags(CLI::App& app, std::initializer_list<const char*> names) {
  for (const char* const name : names) app.remove_option(app.get_option(name));
}

class Program {
 public:
  Program() {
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
    train_.batch_size = 4;
    train_.val_epochs = 5;
    train_.learning = {.adamw = true, .beta2 = 0.99F, .head_rate = 1, .clip_norm = 35};
    add_data_flags(command, train_.data);
    command.add_flag("!--no-augment", train_.augment, "Train on the scans as they are");
    add_model_flags(command, train_, train_.model, train_.max_voxels,
                    "In a training scan (default: the weights', else 20000)");
    add_start_flags(command, train_);
    add_run_flags(command, train_);
    command.add_option("--val-split", train_.val_split, "The split to validate on")
        ->capture_default_str();
    add_schedule_flags(command, train_);
    add_optimizer_flags(command, train_.learning);
    command
        .add_option("--bn-momentum", train_.norm_momentum,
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
                  "One calibration for all scans (default: each one's ../calib/NAME.txt)");
    add_size_flag(command, "--image-size", predict_.image_size,
                  "The camera's, for a scan with no ../image_2/NAME.png");
    add_model_flags(command, predict_, predict_.model);
    command.get_option("--weights")->required();
    add_machine_flags(command, predict_);
    remove_flags(command, {"--no-graphs"});
    line_.start_on_call(command, predict_, predict);
  }

  CommandLine line_{
      "encoding-detect3d", "Finds cars in lidar scans with SECOND, and scores them as KITTI does.",
      "Examples:\n"
      "  encoding-detect3d train --data-root kitti --out run\n"
      "  encoding-detect3d eval --weights run/model_best.safetensors --data-root kitti\n"
      "  encoding-detect3d predict --weights run/model_best.safetensors scan.bin --out results\n"
      "  encoding-detect3d train --help"};
  TrainOptions train_;
  EvalOptions eval_;
  PredictOptions predict_;
};

}  // namespace
}  // namespace detect3d

int main(int count, char** arguments) { return detect3d::Program().run(count, arguments); }
