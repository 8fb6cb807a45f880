#pragma once

// RapidJSON 1.1 adds to a null pointer to find that its stack is empty, and does not use the sum.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <algorithm>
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

/// Hears of each object and array, and of each string, number and `true` as its text. `false` and
/// `null` pass in silence, except in an array, where they hold a place.
template <class T>
concept JsonVisitor = requires(T& visitor, const JsonPath& path, std::string_view text) {
  visitor.enter(path);
  visitor.leave(path);
  visitor.scalar(path, text);
};

// NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these by name.
/// A file as RapidJSON reads it. A number's text stays in the buffer, to be parsed only if it is
/// wanted: with RapidJSON's own exact modes, COCO's annotations take twice as long to load.
class JsonInput {
 public:
  using Ch = char;

  explicit JsonInput(std::FILE* file) : file_(file) { refill(); }
  JsonInput(const JsonInput&) = delete;
  JsonInput& operator=(const JsonInput&) = delete;
  ~JsonInput() = default;

  [[nodiscard]] char Peek() const { return *next_; }
  __attribute__((always_inline)) char Take() {
    const char letter = *next_;
    if (next_ != end_ && ++next_ == end_) refill();
    return letter;
  }
  [[nodiscard]] std::size_t Tell() const { return bytes_read_ - (end_ - next_); }
  // Only parsing in place writes.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*letter*/) {}
  static std::size_t PutEnd(char* /*begin*/) { return 0; }

  /// The number that was just taken.
  [[nodiscard]] std::string_view last_number() const {
    const char* first = next_;
    while (first[-1] > ',' ? first[-1] != ':' && first[-1] != '[' : first[-1] == '+') --first;
    require(next_ - first < history, "the JSON has a number of over ", history - 1,
            " characters before byte ", Tell());
    return {first, next_};
  }
  void skip_byte_order_mark() {
    for (const char byte : utf8_mark) {
      if (Peek() != byte) return;
      *next_ = ' ';
      Take();
    }
  }

 private:
  static constexpr std::ptrdiff_t history = 1024;
  static constexpr std::size_t chunk = 1 << 16;

  /// The buffer is a zero, the end of the chunk before, a chunk and a zero.
  __attribute__((noinline)) void refill() {
    std::copy(end_ - history, end_, buffer_.data() + 1);
    next_ = buffer_.data() + 1 + history;
    const std::size_t count = std::fread(next_, 1, chunk, file_);
    end_ = next_ + count;
    *end_ = '\0';
    bytes_read_ += count;
  }

  std::FILE* file_;
  std::vector<char> buffer_ = std::vector<char>(history + chunk + 2);
  char* next_ = nullptr;
  char* end_ = &buffer_.back();
  std::size_t bytes_read_ = 0;
};

template <JsonVisitor Visitor>
class JsonEvents : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEvents<Visitor>> {
 public:
  JsonEvents(const JsonInput& input, Visitor& visitor) : input_(&input), visitor_(&visitor) {}

  // RapidJSON's own value of a long number may be off in its last bit, which can move a pixel.
  bool Default() {
    visitor_->scalar(path_, input_->last_number());
    return true;
  }
  bool Null() { return word("null"); }
  bool Bool(bool value) { return value ? String("true", 4, false) : word("false"); }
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
  bool word(std::string_view text) {
    if (!path_.empty() && path_.back().empty()) visitor_->scalar(path_, text);
    return true;
  }

  const JsonInput* input_;
  Visitor* visitor_;
  JsonPath path_;
};
// NOLINTEND(readability-identifier-naming)

template <JsonVisitor Visitor>
void stream_json(std::FILE* file, Visitor& visitor) {
  JsonInput stream(file);
  stream.skip_byte_order_mark();
  JsonEvents events(stream, visitor);
  constexpr unsigned flags = rapidjson::kParseNanAndInfFlag | rapidjson::kParseTrailingCommasFlag;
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
  if (std::fgetc(file.get()) >= 0xFE) {  // The byte order mark of UTF-16, as PowerShell writes.
    converted = decode_text(file_bytes(path)) + '\n';
    file.reset(::fmemopen(converted.data(), converted.size(), "r"));
  }
  if (!file || std::fseek(file.get(), 0, SEEK_SET) != 0) refuse_unreadable(path, errno);
  naming_file(path, [&] { stream_json(file.get(), visitor); });
}

}  // namespace encoding::detail
