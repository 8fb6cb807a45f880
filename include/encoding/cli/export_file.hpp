#pragma once

#include <filesystem>
#include <iostream>
#include <memory>
#include <utility>

#include "encoding/cli/options.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/io/export_onnx.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding::detail::program {

/// The file that `export` writes, on the leading rank.
class ExportFile {
 public:
  /// Refuses an --out that names no format, or that the command may not replace.
  ExportFile(std::filesystem::path out, const WeightsSource& source, const CommandOptions& options)
      : out_(std::move(out)), json_(options.json) {
    if (const auto record = data_record_in(source.file, source.metadata)) {
      data_record_ = with_data_record({}, *record);
    }
    const std::filesystem::path format = out_.extension();
    require(is_onnx() || format == ".pth" || format == ".pt" || format == ".safetensors",
            "cannot tell a format from the name ", out_.string(),
            "; end it in .onnx, .pth or .safetensors");
    OutputOptions rule{"exports", options.overwrite, options.named_files};
    rule.inputs.push_back(source.file);
    outputs_ = std::make_shared<const Outputs>(rule);
    outputs_->check(out_);
  }

  [[nodiscard]] bool is_onnx() const { return out_.extension() == ".onnx"; }

  void write(StateDict state, const Metadata& metadata) const {
    outputs_->write(out_, [&](const std::filesystem::path& draft) {
      export_weights(draft, std::move(state), with_record(metadata));
    });
    announce();
  }

  void write(const Traceable& model, Index channels, const Metadata& metadata) const {
    outputs_->write(out_, [&](const std::filesystem::path& draft) {
      write_onnx(draft, model, {.channels = channels, .metadata = with_record(metadata)});
    });
    announce();
  }

 private:
  [[nodiscard]] Metadata with_record(Metadata metadata) const {
    metadata.insert(data_record_.begin(), data_record_.end());
    return metadata;
  }

  void announce() const {
    std::cerr << terminal_text("wrote " + out_.string() + '\n');
    if (json_) print_json({{"file", out_.string()}});
  }

  std::filesystem::path out_;
  bool json_;
  Metadata data_record_;  // that of the source, if it has one
  std::shared_ptr<const Outputs> outputs_;
};

}  // namespace encoding::detail::program
