#pragma once

// The flags of `export` that shape an ONNX file.

#include "encoding/cli/flag_kinds.hpp"

namespace encoding::detail::program {

struct OnnxChoice {
  Size input_size{};  ///< empty for any
  bool with_preprocessing = false;
};

inline void add_onnx_flags(CLI::App& command, OnnxChoice& choice) {
  add_size_flag(
      command, "--input-size", choice.input_size,
      "ONNX: take one image of this size, as OpenCV 4 needs (default: any batch and size)")
      ->default_str("");
  command.add_flag("--with-preprocessing", choice.with_preprocessing,
                   "ONNX: take 8-bit pixels, and give the classes that predict gives");
}

}  // namespace encoding::detail::program
