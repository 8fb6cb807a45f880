#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "encoding/cli/interact/model.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/io/npy.hpp"
#include "encoding/io/outputs.hpp"

namespace encoding::detail::program::interact {

/// Each part is empty unless its file is asked for.
struct ObjectPrediction {
  Image mask{};
  std::vector<float> logits{};
};

inline ObjectPrediction predict_object(FbrsNetwork& network, const Image& image,
                                       const ClickPredictorOptions& clicking,
                                       const PredictMaskOptions& options) {
  ObjectPrediction result;
  if (!options.logits.empty()) {
    network.prepare({image.size, normalize(image, clicking.normalization), options.clicks});
    result.logits = network.forward({}, false);
  }
  if (options.out.empty()) return result;
  ClickPredictor predictor(network, image, clicking);
  for (const Click& click : options.clicks) result.mask = predictor.click(click);
  return result;
}

inline ObjectPrediction predict_object(SamEngine& sam, const Image& image,
                                       const ClickPredictorOptions& clicking,
                                       const PredictMaskOptions& options) {
  ObjectPrediction result;
  SamPredictor predictor(sam, image, clicking.threshold);
  if (!options.logits.empty()) result.logits = predictor.logits(options.clicks, options.box).values;
  if (options.out.empty()) return result;
  if (options.box) result.mask = predictor.box(*options.box);
  for (const Click& click : options.clicks) result.mask = predictor.click(click);
  return result;
}

inline void write_prediction(const ObjectPrediction& result, Size size,
                             const PredictMaskOptions& options, const Outputs& outputs,
                             const Rank& rank) {
  Json json = Json::object();
  if (!options.logits.empty()) {
    outputs.write(options.logits, [&](const std::filesystem::path& draft) {
      write_npy(draft, {size.height, size.width}, result.logits);
    });
    rank.say("wrote " + options.logits.string());
    json["logits"] = options.logits.string();
  }
  if (!options.out.empty()) {
    Mask mask(size);
    std::ranges::copy(result.mask.values, mask.values.begin());
    outputs.write(options.out, [&](const std::filesystem::path& draft) {
      write_png(draft, mask, voc_palette());
    });
    const Index pixels = std::ranges::count(mask.values, 1);
    rank.say(text("wrote ", options.out.string(), ": the object has ", pixels, " pixels"));
    json["file"] = options.out.string();
    json["pixels"] = pixels;
  }
  if (options.json) print_json(json);
}

/// Refuses an --out or --logits that the command may not write.
inline std::shared_ptr<const Outputs> checked_outputs(const PredictMaskOptions& options,
                                                      const std::filesystem::path& weights) {
  std::vector<std::filesystem::path> inputs = options.named_files;
  // --logits is among the flags that name a file, but nothing reads it.
  const auto logits = std::ranges::find_if(inputs, [&](const std::filesystem::path& file) {
    std::error_code absent;
    return equivalent(file, options.logits, absent);
  });
  if (logits != inputs.end()) inputs.erase(logits);
  inputs.insert(inputs.end(), {options.image, weights});
  auto outputs = std::make_shared<const Outputs>(
      OutputOptions{.kind = "predictions", .overwrite = options.overwrite, .inputs = inputs});
  for (const std::filesystem::path& file : {options.out, options.logits}) {
    if (!file.empty()) outputs->check(file);
  }
  require(options.out.empty() || options.logits.empty() ||
              weakly_canonical(absolute(options.out)) != weakly_canonical(absolute(options.logits)),
          "--out and --logits are both ", options.out.string(), "; give two names");
  return outputs;
}

inline void notice_idle_flags(const PredictMaskOptions& options, bool is_sam,
                              const Process& process) {
  if (options.out.empty()) {
    const std::string why = "it is for the mask of --out, and --logits are those of one plain pass";
    if (!is_sam) {
      notice_idle(options, process,
                  {"--mode", "--no-flip", "--zoom-size", "--max-size", "--network-clicks"}, why);
    }
    notice_idle(options, process, {"--threshold"}, why);
  } else if (options.clicks.size() == 1 && !is_sam) {
    notice_single_click(options, process);
  }
  if (process.ranks > 1)
    notice_idle(options, process, {"--ranks"}, "one rank predicts the picture");
}

inline Work predict_mask(const PredictMaskOptions& options, const ProgramProcess& process) {
  require(!options.out.empty() || !options.logits.empty(), "--out is required; see --help");
  require(options.out.empty() || lower_case(options.out.extension().string()) == ".png",
          "--out is ", options.out.string(), ", but the mask is a PNG; end the name with .png");
  require(options.box || std::ranges::count(options.clicks, true, &Click::positive) > 0,
          "--click is required, or for SAM --box; see --help");
  const TrainedModel model = required_model(options, process);
  require(model.is_sam() || !options.box, "--box is for SAM, and ", options.weights,
          " holds f-BRS; give --click, or leave --weights out");
  const WeightsSource& source = model.source();
  const auto outputs = checked_outputs(options, source.file);
  const DataRecord record = data_record_in(source.file, source.metadata).value_or(DataRecord());
  const auto image =
      std::make_shared<const Image>(read_image(options.image, record.applied_to(options.reading)));
  naming_file(options.image, [&] {
    for (const Click& click : options.clicks) require_click_inside(click, image->size);
    if (options.box) require_box_inside(*options.box, image->size);
  });
  notice_idle_flags(options, model.is_sam(), process);
  return [&options, image, model, outputs](const DeviceRank& rank) {
    // Both results are computed before either is written, so a failure replaces neither file.
    const auto run = [&](const auto& network) {
      if (!rank.leads) return;
      naming_large_image(options.image, model.is_sam(), [&] {
        write_prediction(predict_object(*network, *image, model.clicking(), options), image->size,
                         options, *outputs, rank);
      });
    };
    if (model.is_sam()) {
      run(model.load_sam(rank));
    } else {
      run(model.load(rank));
    }
  };
}

}  // namespace encoding::detail::program::interact
