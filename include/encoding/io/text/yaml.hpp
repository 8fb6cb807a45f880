#pragma once

// YAML files of settings, through libyaml.

#include <yaml.h>

#include <cstddef>
#include <map>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/text_lines.hpp"

namespace encoding::detail {

inline constexpr std::size_t max_yaml_depth = 64;

/// A setting's value: one text, or those of a list or a mapping. Only a mapping's have keys.
struct YamlItem {
  std::string key;
  std::string value;
};
using YamlSettings = std::map<std::string, std::vector<YamlItem>>;

/// libyaml's events, one at a time. Its own loader has no limit on nesting, and takes quadratic
/// time over deep input.
class YamlEvents {
 public:
  explicit YamlEvents(std::string_view bytes) : text_(decode_text(bytes)) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()),
                                 text_.size());
  }
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;
  ~YamlEvents() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  const yaml_event_t& next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      refuse("the YAML is broken at line ", parser_.problem_mark.line + 1, ": ",
             parser_.problem != nullptr ? parser_.problem : "it cannot be read", "; correct it");
    }
    return event_;
  }

 private:
  std::string text_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

/// The settings of a file whose top is a mapping; none for any other file. All values stay text.
/// Aliases, and whatever is nested deeper, come as empty texts.
inline YamlSettings parse_yaml_settings(std::string_view bytes) {
  struct Level {
    bool is_mapping = false;
    bool has_key = false;
    std::string key{};
  };
  YamlEvents events(bytes);
  YamlSettings settings;
  std::vector<Level> open;
  const auto add = [&](std::string value, bool is_nested) {
    if (open.empty()) return;
    Level& level = open.back();
    if (level.is_mapping && !std::exchange(level.has_key, !level.has_key)) {
      level.key = std::move(value);
    } else if (open[0].is_mapping && open.size() == 2 && open[0].has_key) {
      settings[open[0].key].push_back({level.key, std::move(value)});
    } else if (open[0].is_mapping && open.size() == 1 && !is_nested && !value.empty()) {
      settings[level.key] = {{"", std::move(value)}};
    }
  };
  for (;;) {
    const yaml_event_t& event = events.next();
    const bool is_mapping = event.type == YAML_MAPPING_START_EVENT;
    if (event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT) break;
    if (is_mapping || event.type == YAML_SEQUENCE_START_EVENT) {
      require(open.size() < max_yaml_depth, "the YAML is nested over the limit of ",
              max_yaml_depth);
      if (open.size() == 1) settings.erase(open[0].key);  // The later of two settings counts.
      open.push_back({is_mapping});
    } else if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT) {
      open.pop_back();
      add("", true);
    } else if (event.type == YAML_SCALAR_EVENT) {
      const auto& scalar = event.data.scalar;
      add(composed(trimmed({reinterpret_cast<const char*>(scalar.value), scalar.length})), false);
    } else if (event.type == YAML_ALIAS_EVENT) {
      add("", false);
    }
  }
  return settings;
}

}  // namespace encoding::detail
