// Turns any weights file, or a model on the hub, into a plain .safetensors or .pth file.

#include <exception>
#include <iostream>
#include <utility>

#include "encoding/io/export_weights.hpp"
#include "encoding/io/hub.hpp"
#include "encoding/io/read_weights.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) throw encoding::InputError("usage: convert_weights FILE_OR_HUB_NAME OUT");
  auto [state, metadata] = encoding::read_weights(encoding::fetch_weights(argv[1]));
  encoding::export_weights(argv[2], std::move(state), std::move(metadata));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return dynamic_cast<const encoding::InputError*>(&error) != nullptr ? 2 : 1;
}
