#pragma once

// encoding-interact: its commands and their flags.

#include <array>
#include <vector>

#include "encoding/cli/command_line.hpp"
#include "encoding/cli/interact/annotate.hpp"
#include "encoding/cli/interact/backend.hpp"
#include "encoding/cli/interact/eval.hpp"
#include "encoding/cli/interact/flags.hpp"
#include "encoding/cli/interact/predict.hpp"
#include "encoding/cli/interact/train.hpp"
#include "encoding/cli/training_flags.hpp"

namespace encoding::detail::program::interact {

class Program {
 public:
  explicit Program(const std::vector<cli::InteractBackend>& backends)
      : line_(
            "encoding-interact",
            "Labels pictures, and cuts objects out of them from a few clicks, with SAM or f-BRS.",
            "Examples:\n"
            "  encoding-interact annotate photos --add-classes cat,dog\n"
            "  encoding-interact predict cat.jpg --click 210,140 --negative 30,40 --out mask.png\n"
            "  encoding-interact eval --data-root GrabCut\n"
            "  encoding-interact train --data-root coco --pretrained timm/resnet18.a1_in1k --out "
            "run",
            {backends.begin(), backends.end()}) {
    for (const cli::InteractBackend& backend : backends) {
      for (ClickingOptions* options :
           std::array<ClickingOptions*, 3>{&eval_, &predict_, &annotate_})
        (backend.is_gpu() ? options->on_gpu : options->on_cpu) = backend.makers;
    }
    add_train();
    add_eval();
    add_predict();
    add_annotate();
  }

  int run(int count, char** arguments) { return line_.run(count, arguments); }

 private:
  void add_train() {
    CLI::App& command = line_.add_command(
        "train", "Train an f-BRS network, or resume or fine-tune one",
        "Examples:\n"
        "  encoding-interact train --data-root sbd --pretrained resnet34.safetensors --out run\n"
        "  encoding-interact train --data-root data --weights resnet34_dh128_sbd.pth \\\n"
        "      --batch-size 8 --epochs 20 --out run\n"
        "  encoding-interact train --resume run/checkpoint.safetensors");
    train_.training = with_defaults({}, ClickPlan::defaults());
    add_data_flags(command, train_.task.data);
    add_path_flag(command, "--scores", train_.task.scores,
                  "Lines of NAME SCORE: images with low scores are drawn more often")
        ->group("Data");
    add_model_flags(command, train_, train_.task.model);
    command
        .add_option("--width", train_.task.model.width,
                    "The decoder's channels (default: the weights', else 128)")
        ->check(within(2, 4096));
    add_start_flags(command, train_);
    add_run_flags(command, train_);
    add_schedule_flags(command, train_);
    add_optimizer_flags(command, train_.training);
    command.option_defaults()->group("Augmentation");
    add_size_flag(command, "--crop-size", train_.task.crop, "Of the training crops");
    command
        .add_option_function<std::vector<double>>(
            "--scale-range",
            [this](const std::vector<double>& range) {
              train_.task.scale_range = {range.front(), range.back()};
            },
            "The least and the most factor on an image's size")
        ->expected(2)
        ->check(within(0.001, 100))
        ->default_str("0.75 1.25");
    command
        .add_option("--max-clicks", train_.task.sampler.max_clicks,
                    "Of each sign, on a training sample")
        ->check(within(1, 1000))
        ->capture_default_str();
    add_training_machine_flags(command, train_);
    command.get_option("--out")->description(
        "The run's folder (default: runs/DATASET/fbrs/CHECKNAME)");
    command.get_option("--epochs")->description("Default: 120");
    command.get_option("--lr")->description(
        "The backbone's rate; is multiplied by the ranks (default: 5e-5, on any ranks)");
    command.get_option("--lr-step")
        ->description("step: epochs between drops to a tenth (default: 5/6 of the run)");
    command.get_option("--weight-decay")->description("Default: 0");
    line_.start_on_call(command, train_, train);
  }

  void add_eval() {
    CLI::App& command = line_.add_command(
        "eval", "Count the clicks that a simulated user needs",
        "Examples:\n"
        "  encoding-interact eval --data-root GrabCut --json\n"
        "  encoding-interact eval --weights resnet34_dh128_sbd.pth --dataset berkeley \\\n"
        "      --data-root Berkeley --mode rgb-brs");
    add_split_flag(command, eval_.split);
    command.add_option("--max-clicks", eval_.clicker.max_clicks, "On one object")
        ->check(within(1, 1000))
        ->capture_default_str();
    command
        .add_option("--stop-iou", eval_.clicker.stop_iou,
                    "Where an object is done; 1 gives the whole curve")
        ->check(within(0.9, 1))
        ->capture_default_str();
    add_data_flags(command, eval_.data);
    add_clicking_flags(command, eval_);
    command.callback([this, &command] {
      eval_.has_zoom_size = command.count("--zoom-size") > 0;
      line_.start(command, eval_, eval);
    });
  }

  void add_predict() {
    CLI::App& command = line_.add_command(
        "predict", "Write the mask of the object that some clicks or a box mean",
        "Examples:\n"
        "  encoding-interact predict cat.jpg --box 120,60,400,380 --out mask.png\n"
        "  encoding-interact predict --weights run/model_best.safetensors cat.jpg \\\n"
        "      --click 210,140 --negative 30,40 --click 250,300 --out mask.png");
    add_path_flag(command, "image", predict_.image, "The picture")->required();
    add_click_flag(command, "--click", true, predict_.clicks,
                   "A point on the object; it may repeat");
    add_click_flag(command, "--negative", false, predict_.clicks,
                   "A point off the object; it may repeat");
    add_box_flag(command, predict_.box);
    add_path_flag(command, "--out", predict_.out, "A palette PNG, with 1 on the object");
    add_path_flag(command, "--logits", predict_.logits,
                  "An .npy file, height x width, of one pass with no zoom, flip or refinement");
    add_overwrite_flag(command, predict_.overwrite);
    add_exif_flag(command, predict_.reading);
    add_clicking_flags(command, predict_);
    command.callback([this, &command] { run_alone(command, predict_, predict_mask); });
  }

  void add_annotate() {
    CLI::App& command =
        line_.add_command("annotate", "Label a folder of pictures on a local page",
                          "Example:\n"
                          "  encoding-interact annotate photos --add-classes cat,dog\n"
                          "  encoding-segment train --data-root photos --out run");
    annotate_.clicking.max_size = 800;
    add_path_flag(command, "folder", annotate_.data.root, "The pictures; the masks go there too")
        ->required();
    command
        .add_option("--add-classes", annotate_.added_classes,
                    "Names for the class list, as cat,dog")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    command.add_option("--port", annotate_.port, "On 127.0.0.1; 0 for any free one")
        ->check(within(0, 65535))
        ->capture_default_str();
    command.add_flag("!--no-proposals", annotate_.proposals, "Learn nothing from the saved masks");
    command
        .add_option("--proposal-backbone", annotate_.proposal_backbone,
                    "The DINOv2 that proposals build on: a file, or a name on the hub")
        ->type_name("PATH")
        ->capture_default_str();
    command
        .add_option("--cache-gigabytes", annotate_.cache_gigabytes,
                    "The most that encoded pictures take on disk")
        ->check(within(0, 1e6))
        ->capture_default_str();
    annotate_.data.progress = DataProgress();
    add_exif_flag(command, annotate_.data.image);
    command.option_defaults()->group("Masks, as for encoding-segment");
    add_mask_flags(command, annotate_.data);
    add_clicking_flags(command, annotate_);
    command.add_flag("--no-model", annotate_.no_model, "Only draw: load and download nothing")
        ->group("Model")
        ->excludes("--weights", "--proposal-backbone");
    command.callback([this, &command] { run_alone(command, annotate_, annotate); });
  }

  /// One picture at a time has no use for more ranks.
  template <class Options>
  void run_alone(const CLI::App& command, Options& options,
                 Work (*prepare)(const Options&, const ProgramProcess&)) {
    if (!options.machine.ranks) options.machine.ranks = 1;
    line_.start(command, options, prepare);
  }

  CommandLine line_;
  TrainOptions train_;
  EvalOptions eval_;
  PredictMaskOptions predict_;
  AnnotateOptions annotate_;
};

}  // namespace encoding::detail::program::interact
