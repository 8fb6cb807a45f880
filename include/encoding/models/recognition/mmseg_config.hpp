#pragma once

#include <cstddef>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/weights.hpp"

namespace encoding::detail {

/// The model's settings in the metadata of an mmsegmentation checkpoint. They are Python text,
/// which is searched and never run, or a dictionary.
class MmsegConfig {
 public:
  explicit MmsegConfig(const Metadata& metadata) : metadata_(&metadata) {
    for (const char* key : {"meta.config", "meta.cfg"}) {
      if (const auto found = metadata.find(key); found != metadata.end()) {
        text_ += compact(found->second);
      }
    }
  }

  /// The value in lower case and without spaces or quotes, a list as "(1,2)". Old checkpoints hold
  /// a configuration after those that it overrides, so the last value counts.
  [[nodiscard]] std::optional<std::string> setting(std::string_view section,
                                                   std::string_view key) const {
    for (const auto& [path, value] : *metadata_) {
      if (path.ends_with(text('.', section, '.', key))) return compact(value);
    }
    std::vector<std::string_view> sections = values_of(text_, section);
    if (sections.empty() && key == "align_corners") sections.emplace_back(text_);  // unambiguous
    for (; !sections.empty(); sections.pop_back()) {
      const std::vector<std::string_view> values = values_of(sections.back(), key);
      if (!values.empty()) return std::string(values.back());
    }
    return std::nullopt;
  }

  /// Empty unless the setting is a list of numbers.
  [[nodiscard]] std::vector<float> numbers(std::string_view section, std::string_view key) const {
    std::istringstream list(setting(section, key).value_or(""));
    std::vector<float> values;
    int separator = list.get();
    while (separator == (values.empty() ? '(' : ',') && list >> values.emplace_back()) {
      separator = list.get();
    }
    return separator == ')' ? values : std::vector<float>();
  }

 private:
  /// One spelling for Python's and JSON's ways to write a value. A comma ends each statement.
  static std::string compact(std::string_view source) {
    std::string result;
    bool in_comment = false;
    int depth = 0;
    for (const char letter : source) {
      in_comment = letter != '\n' && (in_comment || letter == '#');
      if (letter == '\n' && depth <= 0) result += ',';
      if (in_comment || std::string_view(" \t\r\n'\"").find(letter) != std::string_view::npos)
        continue;
      const std::size_t bracket = std::string_view("([{)]}").find(letter);
      if (bracket != std::string_view::npos) {
        depth += bracket < 3 ? 1 : -1;
        if (bracket >= 3 && result.ends_with(',')) result.pop_back();
        result += bracket < 3 ? '(' : ')';
      } else if (letter >= 'A' && letter <= 'Z') {
        result += static_cast<char>(letter - 'A' + 'a');
      } else {
        result += letter == ':' ? '=' : letter;
      }
    }
    return result;
  }

  /// What follows each `key=` in compact text.
  static std::vector<std::string_view> values_of(std::string_view source, std::string_view key) {
    const std::string lead = text(key, '=');
    std::vector<std::string_view> values;
    for (std::size_t at = source.find(lead); at != std::string_view::npos;
         at = source.find(lead, at)) {
      const bool whole_word = at == 0 || source[at - 1] == ',' || source[at - 1] == '(';
      const std::size_t first = at += lead.size();
      if (!whole_word) continue;
      for (int depth = 0; at < source.size(); ++at) {
        if (depth == 0 && (source[at] == ',' || source[at] == ')')) break;
        depth += static_cast<int>(source[at] == '(') - static_cast<int>(source[at] == ')');
      }
      values.push_back(source.substr(first, at - first));
    }
    return values;
  }

  const Metadata* metadata_;
  std::string text_;
};

}  // namespace encoding::detail
