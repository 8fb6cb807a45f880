#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "encoding/io/weights/hub_model.hpp"
#include "encoding/io/weights/hub_options.hpp"
#include "encoding/io/weights/url_secrets.hpp"

namespace encoding {
namespace detail {

/// Whether the user more likely means a file, perhaps mistyped, than that model on the hub.
inline bool means_a_file(const std::filesystem::path& path, const HubName& name) {
  constexpr std::array<std::string_view, 9> endings{".safetensors", ".pth", ".pt",  ".th",  ".tar",
                                                    ".ckpt",        ".bin", ".zip", ".json"};
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::path(name.model).parent_path(), ignored) ||
         std::ranges::count(endings, lower_case(path.extension().native())) > 0;
}

}  // namespace detail

/// The path of the weights that a user names: a file, or a model on the Hugging Face hub, such as
/// "timm/resnet50.a1_in1k". That is downloaded once for each commit, with the config that
/// `read_hub_config` reads. "@REVISION" after it names a branch, a tag or a commit, and the prefix
/// "hf-hub:" rules out a file.
inline std::filesystem::path fetch_weights(const std::string& name,
                                           const HubOptions& options = {}) {
  constexpr std::string_view prefix = "hf-hub:";
  detail::require(name.find("://") == std::string::npos, detail::without_secrets(name),
                  " is a URL; download the file and give its path, or give a name on the hub");
  const bool is_marked = name.starts_with(prefix);
  const std::optional<detail::HubName> model =
      detail::parse_hub_name(std::string_view(name).substr(is_marked ? prefix.size() : 0));
  if (!is_marked && (!model || detail::means_a_file(name, *model))) return name;
  detail::require(model.has_value(), name,
                  " is no model's name; write hf-hub:OWNER/NAME or hf-hub:OWNER/NAME@REVISION");
  return detail::HubModel(*model, options).fetch();
}

}  // namespace encoding
