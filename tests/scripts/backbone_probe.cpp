// Lets check_backbones.py call the library: backbone_probe WEIGHTS FOLDER [OUTPUT_STRIDE...]
//
// It runs the weights, a file or a name on the hub, on the tensor of FOLDER/images.safetensors, and
// writes FOLDER/results.safetensors. A classifier is also exported to FOLDER/export.safetensors.

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "encoding/io.hpp"
#include "encoding/train/recognize_classifier.hpp"

namespace {

using namespace encoding;

StateDict without_prefix(StateDict state, const std::string& prefix) {
  for (NamedArray& array : state) {
    if (array.name.starts_with(prefix)) array.name.erase(0, prefix.size());
  }
  return state;
}

void probe(const std::vector<std::string>& arguments) {
  const std::filesystem::path file = fetch_weights(arguments.at(0));
  const std::filesystem::path folder = arguments.at(1);
  Weights weights = read_weights(file);
  const PretrainedBackbone found = recognize_backbone(file, weights);
  const StateDict bare = without_prefix(weights.state, "pretrained.");

  Context<Cpu> context;
  Tape tape(context, inference);
  const NamedArray input = read_safetensors(folder / "images.safetensors").state.at(0);
  const Shape shape{input.shape.at(0), input.shape.at(2), input.shape.at(3), input.shape.at(1)};
  const Tensor images = context.upload(shape, to_channels_last(input.values, shape));
  StateDict results;
  const auto note = [&](const std::string& name, const Variable& map) {
    if (!map) return;
    const Shape own = map.shape();
    results.push_back(
        {name, {own.batch, own.height, own.width, own.channels}, context.download(map.value())});
  };

  const ModelRegistry<Cpu> models = built_in_backbones<Cpu>();
  for (std::size_t i = 2; i < arguments.size(); ++i) {
    auto backbone = models.make_backbone({found.name, std::stol(arguments[i]), found.channels});
    load_state_dict(context, allocate(context, backbone), bare);
    const Features features = backbone(tape, images);
    note(arguments[i] + ".c0", features.stem);
    for (std::size_t map = 0; map < features.size(); ++map) {
      note(arguments[i] + ".c" + std::to_string(map + 1), features[map]);
    }
  }
  if (const BackboneOptions options = backbone_options(found.name);
      std::holds_alternative<Dinov2Options>(options)) {
    Dinov2 backbone(std::get<Dinov2Options>(options));
    load_state_dict(context, allocate(context, backbone), bare);
    note("hidden", backbone.last_hidden_state(tape, images));
  }
  if (find_array(bare, "fc.weight") != nullptr) {
    weights = read_weights(file);
    auto net = make_classifier(models, recognize_classifier(file, weights).card.spec);
    const Parameters parameters = allocate(context, net);
    load_state_dict(context, parameters, weights.state);
    note("logits", net(tape, images));
    StateDict exported = state_dict(context, parameters);
    to_original_classifier_names(exported);
    export_weights(folder / "export.safetensors", exported);
  }
  write_safetensors(folder / "results.safetensors", results);
  std::cout << found.name << '\n';
}

}  // namespace

int main(int count, char** arguments) {
  try {
    probe({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
