#pragma once

#include <rapidjson/error/en.h>
#include <rapidjson/filereadstream.h>
#include <rapidjson/reader.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/text_lines.hpp"

// JSON as a stream of events, for annotation files whose tree would not fit in memory.
namespace encoding::detail {

inline constexpr std::uintmax_t max_json_bytes = std::uintmax_t{16} << 30;
inline constexpr std::size_t max_json_depth = 512;

/// The keys that lead to a value. An array's level has an empty one.
using JsonPath = std::vector<std::string>;

/// Hears of each object and array, and of each string and number as its text. Booleans and nulls
/// pass in silence.
template <class T>
concept JsonVisitor = requires(T& visitor, const JsonPath& path, std::string_view text) {
  visitor.enter(path);
  visitor.leave(path);
  visitor.scalar(path, text);
};

// NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these by name.
template <JsonVisitor Visitor>
class JsonEvents : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEvents<Visitor>> {
 public:
  explicit JsonEvents(Visitor& visitor) : visitor_(&visitor) {}

  // Numbers arrive here too, so that they are converted only where needed, and rounded exactly.
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    visitor_->scalar(path_, {text, length});
    return true;
  }
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    path_.back().assign(text, length);
    return true;
  }
  bool StartObject() {
    require(path_.size() < max_json_depth, "the JSON is nested ", path_.size() + 1,
            " deep, over the limit of ", max_json_depth);
    visitor_->enter(path_);
    path_.emplace_back();
    return true;
  }
  bool EndObject(rapidjson::SizeType /*count*/) {
    path_.pop_back();
    visitor_->leave(path_);
    return true;
  }
  bool StartArray() { return StartObject(); }
  bool EndArray(rapidjson::SizeType count) { return EndObject(count); }

 private:
  Visitor* visitor_;
  JsonPath path_;
};
// NOLINTEND(readability-identifier-naming)

template <JsonVisitor Visitor>
void stream_json(std::FILE* file, Visitor& visitor) {
  std::vector<char> buffer(1 << 16);
  rapidjson::FileReadStream stream(file, buffer.data(), buffer.size());
  for (const char byte : utf8_mark) {
    if (stream.Peek() == byte) stream.Take();
  }
  JsonEvents events(visitor);
  constexpr unsigned flags = rapidjson::kParseNumbersAsStringsFlag |
                             rapidjson::kParseNanAndInfFlag | rapidjson::kParseTrailingCommasFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<flags>(stream, events);
  if (!result.IsError()) return;
  if (stream.Peek() == '\0') {
    refuse("the JSON is cut off at byte ", stream.Tell(), "; copy or export it again");
  }
  refuse("the JSON is broken at byte ", result.Offset(), ": ",
         rapidjson::GetParseError_En(result.Code()));
}

template <JsonVisitor Visitor>
void stream_json(const std::filesystem::path& path, Visitor& visitor) {
  std::string converted;
  InputFile file = open_input(path);
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(path, unknown);
  require(unknown || size <= max_json_bytes, path.string(), ": it has ", size,
          " bytes, over the limit of 16 GiB for JSON; split it");
  const int first = std::fgetc(file.get());
  const int second = std::fgetc(file.get());
  if (first >= 0xFE || (first == 0) != (second == 0)) {  // UTF-16, as PowerShell writes.
    converted = decode_text(file_bytes(path)) + '\n';
    file.reset(::fmemopen(converted.data(), converted.size(), "r"));
  }
  if (!file || std::fseek(file.get(), 0, SEEK_SET) != 0) refuse_unreadable(path, errno);
  naming_file(path, [&] { stream_json(file.get(), visitor); });
}

}  // namespace encoding::detail
