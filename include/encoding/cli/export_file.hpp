#pragma once

#include <filesystem>
#include <iostream>
#include <memory>
#include <utility>

#include "encoding/cli/onnx_flags.hpp"
#include "encoding/cli/options.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/io/export_onnx.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/train/export_with_preprocessing.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding::detail::program {

/// The file that `export` writes, on the leading rank.
class ExportFile {
 public:
  /// Refuses an --out that names no format, or that the command may not replace.
  ExportFile(std::filesystem::path out, const WeightsSource& source, const CommandOptions& options,
             const OnnxChoice& onnx)
      : out_(std::move(out)), onnx_(onnx), json_(options.json) {
    if (const auto record = data_record_in(source.file, source.metadata)) {
      data_record_ = with_data_record({}, *record);
    }
    const std::filesystem::path format = out_.extension();
    require(is_onnx() || format == ".pth" || format == ".pt" || format == ".safetensors",
            "cannot tell a format from the name ", out_.string(),
            "; end it in .onnx, .pth or .safetensors");
    require(is_onnx() || (onnx.input_size == Size{} && !onnx.with_preprocessing),
            onnx.with_preprocessing ? "--with-preprocessing" : "--input-size",
            " is for an ONNX file, and ", out_.string(),
            " is none; drop it, or end --out in .onnx");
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

  template <PictureCard Card>
  void write(const Traceable& model, const Card& card) const {
    const OnnxOptions options{.channels = card.spec.in_channels,
                              .metadata = with_record(to_metadata(card)),
                              .input_size = onnx_.input_size};
    outputs_->write(out_, [&](const std::filesystem::path& draft) {
      if (onnx_.with_preprocessing) {
        write_onnx_with_preprocessing(draft, model, card, options);
      } else {
        write_onnx(draft, model, options);
      }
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
  OnnxChoice onnx_;
  bool json_;
  Metadata data_record_;  // that of the source, if it has one
  std::shared_ptr<const Outputs> outputs_;
};

}  // namespace encoding::detail::program
